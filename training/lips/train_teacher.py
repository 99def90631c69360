"""Trains the teacher, which labels all the audio: `python -m training.lips.train_teacher WORK`.

The teacher is an ensemble of small networks on Whisper's and wav2vec2's features, trained on the clips. It is
too large to bundle.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from talkface.pipelines.motion.lips.offline import WINDOW_STEPS
from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES
from training.lips.data import forced_alignment
from training.lips.data.audio import AUDIBLE_LEVEL
from training.lips.data.ground_truth import CONTROLS, held_out_by_model
from training.lips.data.training_data import TrainingData
from training.lips.networks.features import FeatureExtractor, join_window_centres, wav2vec2, windows
from training.lips.networks.head import FeatureNoise, make_head
from training.lips.networks.whisper import WhisperEncoder, download
from training.lips.optimization import fit, half_precision, lip_loss

WHISPER = "openai/whisper-small"
# Later layers than these know more of the words and less of the lips.
WHISPER_LAYERS = (5, 6, 7)
WAV2VEC2_LAYERS = (4, 5)
# Each member of the ensemble reads one layer of each model, given by its index among the five above. With so
# little speech each member overfits in its own way, so the teacher is their mean.
MEMBERS = ((0, 3), (1, 3), (1, 4), (2, 3))
LAYER_WIDTH = 768
FEATURES = 2 * LAYER_WIDTH
DILATIONS = (1, 2, 4, 1)
EXAMPLE_COUNT = 900  # The features of this many windows are computed once, before training.
FEATURE_BATCH_SIZE = 4
CROP_STEPS = 48
BATCH_SIZE = 24
UPDATES = 1100
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 2
MEAN_ERROR_DISCOUNT = 0.4  # `lip_loss` ignores this share of each crop's mean error.
NOISE = FeatureNoise(shift=0.7, channels_dropped=0.62, steps_dropped=0.42)
MAX_MIXUP_SHARE = 0.5  # Mixup blends up to this share of another crop into a crop.
UNMIXED_SHARE = 0.25  # This share of the crops has no mixup.
CLOSURE_WEIGHT = 2  # A missed p, b or m shows more than a needless one.


@dataclass
class TeacherExamples:
    """Holds the large models' features of augmented crops of the clips, with their labels."""

    features: Tensor  # [count, WINDOW_STEPS, layers * LAYER_WIDTH]
    labels: Tensor  # [count, WINDOW_STEPS, CONTROLS + 1]
    people: Tensor  # [count]


def select_layers(features: Tensor, layers: tuple[int, int]) -> Tensor:
    """Returns the features of the two layers that one member of the ensemble reads."""
    return torch.cat([features.split(LAYER_WIDTH, 2)[layer] for layer in layers], 2)


class Teacher(nn.ModuleList):
    """Averages the members of the ensemble."""

    def forward(self, features: Tensor) -> Tensor:
        """Maps features [batch, steps, k] to the standardized controls and the probability of a closure."""
        with half_precision(features):
            outputs = [member(select_layers(features, layers)) for member, layers in zip(self, MEMBERS)]
        mean = torch.stack(outputs).float().mean(0)
        return torch.cat([mean[..., :CONTROLS], mean[..., CONTROLS:].sigmoid()], 2)


def train_member(
    examples: TeacherExamples, layers: tuple[int, int], allowed_people: Tensor, updates: int
) -> nn.Module:
    """Trains one member of the ensemble on the examples of the allowed people."""
    member = make_head(FEATURES, DILATIONS, CONTROLS + 1)
    labelled = (
        examples.labels[:, CROP_STEPS // 2 : -CROP_STEPS // 2, 0].isfinite()
        & allowed_people[examples.people, None]
    )
    # Each row of `starts` is an example and the first step of a crop whose middle has a label.
    starts = labelled.nonzero()

    def loss() -> Tensor:
        example, start = starts[torch.randint(len(starts), (BATCH_SIZE,))].split(1, 1)
        steps = start + torch.arange(CROP_STEPS)
        x, y = select_layers(examples.features[example, steps], layers), examples.labels[example, steps]
        mixup_share = (
            torch.rand(BATCH_SIZE, 1, 1) * MAX_MIXUP_SHARE * (torch.rand(BATCH_SIZE, 1, 1) > UNMIXED_SHARE)
        )
        x, y = (
            torch.lerp(x, x.roll(1, 0), mixup_share.bfloat16()),
            torch.lerp(y, y.roll(1, 0).nan_to_num(), mixup_share),
        )
        with half_precision(x):
            output = member(NOISE.added_to(x))
        return lip_loss(output.float(), y, MEAN_ERROR_DISCOUNT, closure_weight=CLOSURE_WEIGHT)

    fit(dict.fromkeys(member.parameters(), LEARNING_RATE), loss, updates, WEIGHT_DECAY)
    return member


def make_examples(data: TrainingData, features: FeatureExtractor) -> TeacherExamples:
    """Computes the features and labels of random augmented windows of the clips."""
    dataset, batches = data.sampling_dataset(data.allowed_people(set()), 1), []
    labels = torch.column_stack([data.ground_truth, data.amplitude[: len(data.ground_truth)]])
    for _ in range(EXAMPLE_COUNT // FEATURE_BATCH_SIZE):
        sound, crops = data.augmenter.draw(dataset, FEATURE_BATCH_SIZE)
        targets = crops.labels(labels, torch.arange(WINDOW_STEPS) * HOP_SAMPLES)
        extracted = features(sound[:, : WINDOW_STEPS * HOP_SAMPLES], targets[..., -1] > AUDIBLE_LEVEL)
        batches.append((extracted, targets[..., :-1], crops.recordings))
    return TeacherExamples(*map(torch.cat, zip(*batches)))


def large_models(calibration_audio: Tensor) -> FeatureExtractor:
    """Returns the extractor of the Whisper and wav2vec2 layers that the teacher reads."""
    whisper = WhisperEncoder.from_state(download(WHISPER, max(WHISPER_LAYERS)))
    return FeatureExtractor(
        {whisper: WHISPER_LAYERS, wav2vec2(forced_alignment.MODEL, max(WAV2VEC2_LAYERS)): WAV2VEC2_LAYERS},
        calibration_audio,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="holds the corpus and the labels; gets teacher_labels.npz")
    parser.add_argument("--folds", type=int, default=0, help="one more teacher for each, to cross-validate")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    data = TrainingData(arguments.work)
    features = large_models(data.calibration_audio())
    examples = make_examples(data, features)
    teachers = {
        name: Teacher(
            train_member(examples, layers, data.allowed_people(people), UPDATES) for layers in MEMBERS
        )
        for name, people in held_out_by_model(data.clips, arguments.folds).items()
    }
    with torch.no_grad():
        extracted = (features(*batch) for batch in windows(data.dataset.samples))
        teacher_labels = zip(
            *([teacher(batch).half() for teacher in teachers.values()] for batch in extracted)
        )
    lips = [
        join_window_centres(torch.cat(batches), data.dataset.samples).numpy() for batches in teacher_labels
    ]
    np.savez(arguments.work / "teacher_labels.npz", allow_pickle=False, **dict(zip(teachers, lips)))


if __name__ == "__main__":
    main()
