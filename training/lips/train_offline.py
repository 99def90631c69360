"""Trains the offline lip model: `python -m training.lips.train_offline WORK`."""

import argparse
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.lips.offline import WINDOW_STEPS
from training.lips.data.dataset import VOICELESS_SHARE
from training.lips.data.examples import CropSampler, Examples
from training.lips.data.ground_truth import held_out_by_model
from training.lips.data.training_data import TrainingData
from training.lips.networks import outputs
from training.lips.networks.features import Standardizer, join_window_centres, windows
from training.lips.networks.head import FeatureNoise, make_head
from training.lips.networks.offline import DILATIONS, FEATURES, LAYERS, MODEL, OfflineLipNetwork
from training.lips.networks.whisper import download
from training.lips.optimization import fit, half_precision, use_gpu_if_present
from training.lips.quantization import dequantize_int8, quantize_int8

EXAMPLE_COUNT = 12000  # The features of this many windows are computed once, before training.
CLIPS_SHARE = 0.15  # This share of the examples comes from the clips.
CLEAN_SHARE = 0.5  # This share of the examples with a voice is not augmented.
CROP_STEPS = 64
BATCH_SIZE = 96
UPDATES = 4000
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 0.2
NOISE = FeatureNoise(shift=0.2, channels_dropped=0.2, steps_dropped=0.05)


def untrained_network(data: TrainingData) -> OfflineLipNetwork:
    """Returns a network whose Whisper layers are rounded as they will be in the bundled file."""
    network = OfflineLipNetwork()
    dequantized = dequantize_int8(quantize_int8(download(MODEL, max(LAYERS))))
    network.whisper.load_state_dict(dequantized)
    network.standardise = Standardizer.fitted(network.encode, data.calibration_audio())
    return network


def make_examples(network: OfflineLipNetwork, data: TrainingData) -> Examples:
    """Computes the features of random windows once, so that the head trains without running Whisper."""
    dataset = data.sampling_dataset(data.allowed_people(set()), CLIPS_SHARE)
    return Examples.draw(
        dataset,
        data.augmenter,
        lambda sound, _: network.features(sound),
        EXAMPLE_COUNT,
        CLEAN_SHARE,
        VOICELESS_SHARE,
    )


def train_head(examples: Examples, data: TrainingData, labels: Tensor, held_out: set[str]) -> nn.Module:
    """Trains a new head on the examples, without those of the held-out people.

    `labels` has the lips and the gestures of each step of the dataset.
    """
    target = outputs.targets(examples.labels(torch.column_stack([labels, data.amplitude])))
    allowed = data.sampling_dataset(data.allowed_people(held_out), CLIPS_SHARE).sampling_weights > 0
    sample = CropSampler(allowed[examples.recordings, None].expand(-1, WINDOW_STEPS), CROP_STEPS)
    head = make_head(FEATURES, DILATIONS, outputs.OUTPUTS)

    def loss() -> Tensor:
        crops = sample(BATCH_SIZE)
        with half_precision(target):
            output = head(NOISE.added_to(examples.features[crops]))
        return outputs.loss(output.float(), target[crops])

    fit(dict.fromkeys(head.parameters(), LEARNING_RATE), loss, UPDATES, WEIGHT_DECAY)
    return head


@torch.no_grad()
def recording_features(network: OfflineLipNetwork, samples: Floats) -> Tensor:
    """Returns the features [steps, FEATURES] of a whole recording."""
    recording = torch.tensor(samples)
    return join_window_centres(
        torch.cat([network.features(batch) for batch, _ in windows(recording)]), recording
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="gets offline/final.safetensors, and one for each fold")
    work = parser.parse_args().work
    use_gpu_if_present()
    data, teacher_labels = TrainingData(work), np.load(work / "teacher_labels.npz")
    gestures = outputs.gestures(torch.tensor(np.load(work / "visemes.npy")).float())
    network = untrained_network(data)
    examples = make_examples(network, data)
    clip_features = {clip: recording_features(network, clip.samples) for clip in data.natural_clips(set())}
    (work / "offline").mkdir(exist_ok=True)
    for name, held_out in held_out_by_model(data.clips, folds=len(teacher_labels) - 1).items():
        lips = data.blend_with_ground_truth(torch.tensor(teacher_labels[name]))
        network.head = train_head(
            examples, data, torch.column_stack([lips, gestures]), held_out
        ).requires_grad_(False)
        training_clips = data.natural_clips(held_out)
        predicted = (network.head(clip_features[clip][None])[0] for clip in training_clips)
        network.gain[:], network.offset[:] = outputs.fit_gain_and_offset(training_clips, predicted)
        save_file(quantize_int8(network.state_dict()), work / f"offline/{name}.safetensors")


if __name__ == "__main__":
    main()
