"""Trains the offline lip model on the CPU: `python -m training.lips.train_offline WORK`."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.lips.offline import WINDOW_STEPS
from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES
from training.lips.data.dataset import VOICELESS_SHARE, AudioCrops, bernoulli
from training.lips.data.ground_truth import held_out_by_model
from training.lips.data.training_data import TrainingData
from training.lips.networks import outputs
from training.lips.networks.features import Standardizer, join_window_centres, windows
from training.lips.networks.head import FeatureNoise, make_head
from training.lips.networks.offline import DILATIONS, FEATURES, LAYERS, MODEL, OfflineLipNetwork
from training.lips.networks.whisper import download
from training.lips.optimization import fit, half_precision
from training.lips.quantization import dequantize_int8, quantize_int8

EXAMPLE_COUNT = 2400  # The features of this many windows are computed once, before training.
FEATURE_BATCH_SIZE = 4
CLIPS_SHARE = 0.3  # This share of the examples comes from the clips.
CLEAN_SHARE = 0.5  # This share of the examples with a voice is not augmented.
CROP_STEPS = 64
BATCH_SIZE = 24
UPDATES = 2200
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 0.5
NOISE = FeatureNoise(shift=0.3, channels_dropped=0.4, steps_dropped=0.15)


@dataclass
class OfflineExamples:
    """Holds Whisper's features of windows of the dataset, many of which are augmented."""

    features: Tensor  # [count, WINDOW_STEPS, FEATURES]
    crops: list[AudioCrops]

    def labels(self, labels: Tensor) -> Tensor:
        return torch.cat(
            [crops.labels(labels, torch.arange(WINDOW_STEPS) * HOP_SAMPLES) for crops in self.crops]
        )


def untrained_network(data: TrainingData) -> OfflineLipNetwork:
    """Returns a network whose Whisper layers are rounded as they will be in the bundled file."""
    network = OfflineLipNetwork()
    dequantized = dequantize_int8(quantize_int8(download(MODEL, max(LAYERS))))
    network.whisper.load_state_dict(dequantized)
    network.standardise = Standardizer.fitted(network.encode, data.calibration_audio())
    return network


def make_examples(network: OfflineLipNetwork, data: TrainingData) -> OfflineExamples:
    """Computes the features of random windows once, so that the head trains without running Whisper."""
    dataset = data.sampling_dataset(data.allowed_people(set()), CLIPS_SHARE)
    examples = OfflineExamples(torch.empty(EXAMPLE_COUNT, WINDOW_STEPS, FEATURES, dtype=torch.bfloat16), [])
    for features in examples.features.split(FEATURE_BATCH_SIZE):
        augmented, crops = data.augmenter.draw(dataset, len(features), VOICELESS_SHARE)
        # Crops without a voice are always augmented, since plain silence would teach little.
        clean = bernoulli(len(features), CLEAN_SHARE) & (crops.stop > 0)
        sound = torch.where(clean, crops.sound(dataset), augmented)
        features[:] = network.features(sound[:, : WINDOW_STEPS * HOP_SAMPLES])
        examples.crops.append(crops)
    return examples


def train_head(
    examples: OfflineExamples, data: TrainingData, teacher_labels: Tensor, held_out: set[str]
) -> nn.Module:
    """Trains a new head on the examples, without those of the held-out people."""
    labels = examples.labels(
        torch.column_stack([data.blend_with_ground_truth(teacher_labels), data.amplitude])
    )
    target = outputs.targets(labels[..., :-1], labels[..., -1])
    recordings = torch.cat([crops.recordings for crops in examples.crops])
    sampling_weights = data.sampling_dataset(data.allowed_people(held_out), CLIPS_SHARE).sampling_weights
    allowed = sampling_weights[recordings].nonzero()
    head = make_head(FEATURES, DILATIONS, outputs.OUTPUTS)

    def loss() -> Tensor:
        example = allowed[torch.randint(len(allowed), (BATCH_SIZE,))]
        steps = torch.randint(WINDOW_STEPS - CROP_STEPS + 1, (BATCH_SIZE, 1)) + torch.arange(CROP_STEPS)
        features = NOISE.added_to(examples.features[example, steps])
        with half_precision(features):
            output = head(features)
        return outputs.loss(output.float(), target[example, steps])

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
    torch.manual_seed(0)
    data, teacher_labels = TrainingData(work), np.load(work / "teacher_labels.npz")
    network = untrained_network(data)
    examples = make_examples(network, data)
    clip_features = {clip: recording_features(network, clip.samples) for clip in data.natural_clips(set())}
    (work / "offline").mkdir(exist_ok=True)
    for name, held_out in held_out_by_model(data.clips, folds=len(teacher_labels) - 1).items():
        network.head = train_head(
            examples, data, torch.tensor(teacher_labels[name]), held_out
        ).requires_grad_(False)
        training_clips = data.natural_clips(held_out)
        predicted = (network.head(clip_features[clip][None])[0] for clip in training_clips)
        network.gain[:], network.offset[:] = outputs.fit_gain_and_offset(training_clips, predicted)
        save_file(quantize_int8(network.state_dict()), work / f"offline/{name}.safetensors")


if __name__ == "__main__":
    main()
