"""Extracts the features that the viseme recognizer and the teacher read, from models too large to bundle."""

import torch
from torch import Tensor

from training.lips.data import forced_alignment
from training.lips.data.audio import AUDIBLE_LEVEL
from training.lips.data.dataset import AudioCrops, AudioDataset
from training.lips.data.examples import BATCH_SIZE, Examples, window_labels
from training.lips.data.training_data import TrainingData
from training.lips.networks.features import FeatureExtractor, join_window_centres, wav2vec2, windows
from training.lips.networks.whisper import WhisperEncoder, download

WHISPER = "openai/whisper-small"
# Later layers than these know more of the words and less of the lips.
WHISPER_LAYERS = (5, 6, 7)
WAV2VEC2_LAYERS = (4, 5)
LAYER_WIDTH = 768


def large_models(calibration_audio: Tensor) -> FeatureExtractor:
    """Returns the extractor of those layers of Whisper and wav2vec2."""
    whisper = WhisperEncoder.from_state(download(WHISPER, max(WHISPER_LAYERS)))
    return FeatureExtractor(
        {whisper: WHISPER_LAYERS, wav2vec2(forced_alignment.MODEL, max(WAV2VEC2_LAYERS)): WAV2VEC2_LAYERS},
        calibration_audio,
    )


def select_layers(features: Tensor, layers: tuple[int, ...]) -> Tensor:
    """Returns the features of some layers, which are given by their indices among the extractor's."""
    return torch.cat([features.split(LAYER_WIDTH, -1)[layer] for layer in layers], -1)


def dataset_features(data: TrainingData, extractor: FeatureExtractor) -> Tensor:
    """Returns the features [steps, k] of all the audio, as it is."""
    batches = [extractor(*batch) for batch in windows(data.dataset.samples, BATCH_SIZE)]
    return join_window_centres(torch.cat(batches), data.dataset.samples)


def augmented_examples(
    data: TrainingData, extractor: FeatureExtractor, dataset: AudioDataset, count: int
) -> Examples:
    """Returns the features of augmented windows, drawn by the weights of `dataset`."""

    def extract(sound: Tensor, crops: AudioCrops) -> Tensor:
        return extractor(sound, window_labels(crops, data.amplitude[:, None])[..., 0] > AUDIBLE_LEVEL)

    return Examples.draw(dataset, data.augmenter, extract, count)
