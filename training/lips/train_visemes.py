"""Labels all the audio with visemes: `python -m training.lips.train_visemes WORK`.

The speech whose text is known, in a dozen languages, is aligned with its visemes. A recognizer learns
from that, and then labels the rest. It uses no clip, so every fold can share its labels.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from training.lips.data.audio import AUDIBLE_LEVEL
from training.lips.data.examples import CropSampler, Examples
from training.lips.data.training_data import TrainingData
from training.lips.data.viseme_alignment import align
from training.lips.data.visemes import VISEMES
from training.lips.networks.features import FeatureExtractor
from training.lips.networks.head import FeatureNoise, make_head
from training.lips.networks.large_models import (
    augmented_examples,
    dataset_features,
    large_models,
    select_layers,
)
from training.lips.optimization import fit, half_precision, use_gpu_if_present, viseme_loss

ALIGNMENT_LAYERS = (0, 3)  # These earlier layers say most exactly when a sound is heard.
DILATIONS = (1, 2, 4, 1)
EXAMPLE_COUNT = 4000
CROP_STEPS = 64
BATCH_SIZE = 64
UPDATES = 3000
LEARNING_RATE = 1e-3
WEIGHT_DECAY = 0.5
NOISE = FeatureNoise(shift=0.4, channels_dropped=0.4, steps_dropped=0.1)


def train_recognizer(examples: Examples, aligned: Tensor) -> nn.Module:
    """Trains a network to give the logits of the visemes."""
    labels = examples.labels(aligned)
    recognizer = make_head(examples.features.shape[2], DILATIONS, len(VISEMES))
    sample = CropSampler(labels[..., 0].isfinite(), CROP_STEPS)

    def loss() -> Tensor:
        crops = sample(BATCH_SIZE)
        with half_precision(labels):
            logits = recognizer(NOISE.added_to(examples.features[crops]))
        return viseme_loss(logits.float(), labels[crops])

    fit(dict.fromkeys(recognizer.parameters(), LEARNING_RATE), loss, UPDATES, WEIGHT_DECAY)
    return recognizer.requires_grad_(False)


def label_visemes(data: TrainingData, extractor: FeatureExtractor, features: Tensor) -> Tensor:
    """Returns the probabilities [steps, visemes] of the whole dataset, whose `features` are given."""
    aligned = align(
        data.transcripts, select_layers(features, ALIGNMENT_LAYERS), data.amplitude > AUDIBLE_LEVEL
    )
    known = torch.stack([aligned[start:stop, 0].isfinite().sum() for start, stop in data.dataset.spans])
    dataset = replace(
        data.dataset, sampling_weights=known.sqrt()
    )  # A long recording counts only a little more.
    recognizer = train_recognizer(augmented_examples(data, extractor, dataset, EXAMPLE_COUNT), aligned)
    with half_precision(features):
        return recognizer(features[None])[0].float().softmax(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="holds the corpus and the labels; gets visemes.npy")
    work = parser.parse_args().work
    use_gpu_if_present()
    data = TrainingData(work)
    extractor = large_models(data.calibration_audio())
    visemes = label_visemes(data, extractor, dataset_features(data, extractor))
    np.save(work / "visemes.npy", visemes.half().cpu().numpy())


if __name__ == "__main__":
    main()
