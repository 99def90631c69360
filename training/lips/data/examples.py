"""Computes a frozen model's features of augmented windows once, so that small networks train quickly."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from talkface.pipelines.motion.lips.offline import WINDOW_STEPS
from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES
from training.lips.data.dataset import AudioCrops, AudioDataset, Augmenter, bernoulli

BATCH_SIZE = 40


@dataclass
class Examples:
    features: Tensor  # [count, WINDOW_STEPS, k]
    crops: list[AudioCrops]

    @classmethod
    def draw(
        cls,
        dataset: AudioDataset,
        augmenter: Augmenter,
        extract: Callable[[Tensor, AudioCrops], Tensor],
        count: int,
        clean_share: float = 0,
        voiceless_share: float = 0,
    ) -> Self:
        """Draws windows for `extract`. `clean_share` of the voices are changed only in speed."""
        features, batches = [], []
        for done in range(0, count, BATCH_SIZE):
            augmented, crops = augmenter.draw(dataset, min(BATCH_SIZE, count - done), voiceless_share)
            # Crops without a voice are always augmented, since plain silence would teach little.
            clean = bernoulli(len(augmented), clean_share) & (crops.stop > 0)
            sound = torch.where(clean, crops.sound(dataset), augmented)
            features.append(extract(sound[:, : WINDOW_STEPS * HOP_SAMPLES], crops).bfloat16())
            batches.append(crops)
        return cls(torch.cat(features), batches)

    @property
    def recordings(self) -> Tensor:
        """The recording that each example comes from."""
        return torch.cat([crops.recordings for crops in self.crops])

    def labels(self, labels: Tensor) -> Tensor:
        """Returns the dataset's `labels` [steps, k] at the examples' steps, as [count, WINDOW_STEPS, k]."""
        return torch.cat([window_labels(crops, labels) for crops in self.crops])


def window_labels(crops: AudioCrops, labels: Tensor) -> Tensor:
    return crops.labels(labels, torch.arange(WINDOW_STEPS) * HOP_SAMPLES)


class CropSampler:
    """Draws short crops of examples, each of which has an allowed step in its middle."""

    def __init__(self, allowed: Tensor, steps: int) -> None:
        """`allowed` is a mask [examples, WINDOW_STEPS]."""
        self._starts, self._steps = allowed[:, steps // 2 : -steps // 2].nonzero(), steps

    def __call__(self, count: int) -> tuple[Tensor, Tensor]:
        """Returns an index that selects [count, steps] from any tensor [examples, WINDOW_STEPS, ...]."""
        example, start = self._starts[torch.randint(len(self._starts), (count,))].split(1, 1)
        return example, start + torch.arange(self._steps)
