"""Trains the teacher, which labels all the audio: `python -m training.lips.train_teacher WORK`.

The teacher is an ensemble of small networks, trained on the clips. Most read the features of Whisper and
wav2vec2, which are too large to bundle. One reads only the visemes, so it treats a sound alike in
every language.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from training.lips.data.examples import CropSampler, Examples
from training.lips.data.ground_truth import CLOSURE, WIDTH, held_out_by_model
from training.lips.data.training_data import TrainingData
from training.lips.data.visemes import VISEMES
from training.lips.networks.head import FeatureNoise, make_head
from training.lips.networks.large_models import (
    augmented_examples,
    dataset_features,
    large_models,
    select_layers,
)
from training.lips.networks.outputs import LIPS
from training.lips.optimization import fit, half_precision, lip_loss, use_gpu_if_present, viseme_loss

# Each member reads some layers of the large models, given by their indices. With so little speech each member
# overfits in its own way, so the teacher is their mean, and each choice of layers is trained three times.
MEMBERS = ((0, 2, 3, 4), (0, 1, 3, 4), (1, 2, 3, 4), (0, 1, 2, 3)) * 3
PHONETIC_SHARE = 0.25  # This share of the width comes from the member that reads only the visemes.
VISEME_SCALE = 3  # This brings their probabilities to about the scale of a feature.
DILATIONS = (1, 2, 4, 1)
EXAMPLE_COUNT = 2000  # The features of this many windows are computed once, before training.
CROP_STEPS = 48
BATCH_SIZE = 24
UPDATES = 1100
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 1.5
MEAN_ERROR_DISCOUNT = 0.6  # `lip_loss` ignores this share of each crop's mean error.
NOISE = FeatureNoise(shift=0.7, channels_dropped=0.62, steps_dropped=0.42)
NO_NOISE = FeatureNoise(0, 0, 0)
MAX_MIXUP_SHARE = 0.5  # Mixup blends up to this share of another crop into a crop.
UNMIXED_SHARE = 0.25  # This share of the crops has no mixup.
CLOSURE_WEIGHT = 2  # A missed p, b or m shows more than a needless one.
VISEME_WEIGHT = (
    1.5  # Each member also predicts the visemes, which keeps it from learning the speakers' voices.
)


@dataclass
class Teacher:
    members: list[nn.Module]
    phonetic_member: nn.Module

    @classmethod
    def train(cls, examples: Examples, labels: Tensor, allowed_people: Tensor) -> "Teacher":
        """Trains on the examples of the allowed people. `labels` has their lips and then their visemes."""
        sample = CropSampler(
            labels[..., 0].isfinite() & allowed_people[examples.recordings, None], CROP_STEPS
        )
        members = [
            train_member(select_layers(examples.features, layers), labels, sample, NOISE)
            for layers in MEMBERS
        ]
        visemes = labels[..., LIPS.stop :].nan_to_num() * VISEME_SCALE
        return cls(members, train_member(visemes, labels, sample, NO_NOISE))

    @torch.no_grad()
    def __call__(self, features: Tensor, visemes: Tensor) -> Tensor:
        """Returns the standardized controls and the probability of a closure, as [steps, CONTROLS + 1]."""
        with half_precision(features):
            outputs = [
                member(select_layers(features, layers)[None]) for member, layers in zip(self.members, MEMBERS)
            ]
            phonetic = self.phonetic_member(visemes[None] * VISEME_SCALE)[0].float()
        lips = torch.cat(outputs).float().mean(0)[:, LIPS]
        lips[:, WIDTH] = torch.lerp(lips[:, WIDTH], phonetic[:, WIDTH], PHONETIC_SHARE)
        # The clips have only English p, b and m, and the recognizer has heard those of other languages.
        lips[:, CLOSURE] = torch.maximum(lips[:, CLOSURE].sigmoid(), visemes[:, VISEMES.index("p")])
        return lips


def train_member(inputs: Tensor, labels: Tensor, sample: CropSampler, noise: FeatureNoise) -> nn.Module:
    """Trains one member of the ensemble on `inputs` [examples, WINDOW_STEPS, k]."""
    member = make_head(inputs.shape[2], DILATIONS, labels.shape[2])

    def loss() -> Tensor:
        crops = sample(BATCH_SIZE)
        x, y = inputs[crops], labels[crops]
        share = (
            torch.rand(BATCH_SIZE, 1, 1) * MAX_MIXUP_SHARE * (torch.rand(BATCH_SIZE, 1, 1) > UNMIXED_SHARE)
        )
        x, y = torch.lerp(x, x.roll(1, 0), share.to(x)), torch.lerp(y, y.roll(1, 0).nan_to_num(), share)
        with half_precision(x):
            output = member(noise.added_to(x)).float()
        error = lip_loss(output[..., LIPS], y[..., LIPS], MEAN_ERROR_DISCOUNT, closure_weight=CLOSURE_WEIGHT)
        return error + VISEME_WEIGHT * viseme_loss(output[..., LIPS.stop :], y[..., LIPS.stop :])

    fit(dict.fromkeys(member.parameters(), LEARNING_RATE), loss, UPDATES, WEIGHT_DECAY)
    return member


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="holds the corpus and the labels; gets teacher_labels.npz")
    parser.add_argument("--folds", type=int, default=0, help="one more teacher for each, to cross-validate")
    arguments = parser.parse_args()
    use_gpu_if_present()
    data, visemes = (
        TrainingData(arguments.work),
        torch.tensor(np.load(arguments.work / "visemes.npy")).float(),
    )
    extractor = large_models(data.calibration_audio())
    features = dataset_features(data, extractor)
    examples = augmented_examples(
        data, extractor, data.sampling_dataset(data.allowed_people(set()), 1), EXAMPLE_COUNT
    )
    labels = examples.labels(torch.column_stack([data.ground_truth, visemes[: len(data.ground_truth)]]))
    lips = {
        name: Teacher.train(examples, labels, data.allowed_people(people))(features, visemes)
        .half()
        .cpu()
        .numpy()
        for name, people in held_out_by_model(data.clips, arguments.folds).items()
    }
    np.savez(arguments.work / "teacher_labels.npz", allow_pickle=False, **lips)


if __name__ == "__main__":
    main()
