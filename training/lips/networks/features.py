"""Extracts the features of pretrained speech models from long audio, in overlapping windows."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from talkface.pipelines.motion.lips.offline import MARGIN_STEPS, STRIDE_STEPS, WINDOW_STEPS
from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES
from training.lips.data.audio import AUDIBLE_LEVEL

PRIOR_STEPS = 25  # With this much speech, a window's own mean counts as much as the global mean.
WAV2VEC2_CENTRE = 200  # There are this many samples from the start of one of its steps to the middle.

# An encoder maps samples [batch, steps * HOP] to the features [batch, steps, width] of each layer.
SpeechEncoder = Callable[[Tensor], list[Tensor]]


def wav2vec2(model: str, layers: int) -> SpeechEncoder:
    """Returns an encoder of wav2vec2's first layers, whose steps fall at the same times as Whisper's."""
    from transformers import Wav2Vec2Model

    network = Wav2Vec2Model.from_pretrained(model, num_hidden_layers=layers).bfloat16().requires_grad_(False)

    def encode(samples: Tensor) -> list[Tensor]:
        centred = F.pad(samples, (WAV2VEC2_CENTRE, 0)).bfloat16()
        return list(network(centred, output_hidden_states=True).hidden_states[1:])

    return encode


def windows(samples: Tensor, batch: int = 4) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields batches of overlapping windows [batch, WINDOW_STEPS * HOP], with masks of the audible steps.

    `join_window_centres` joins the results again.
    """
    steps = F.pad(samples.view(-1, HOP_SAMPLES), (0, 0, MARGIN_STEPS, WINDOW_STEPS - MARGIN_STEPS - 1))
    for batch_steps in steps.unfold(0, WINDOW_STEPS, STRIDE_STEPS).mT.split(batch):
        yield batch_steps.flatten(1), batch_steps.std(2) > AUDIBLE_LEVEL


def join_window_centres(values: Tensor, samples: Tensor) -> Tensor:
    """Joins values [windows, WINDOW_STEPS, k] into [steps, k], without the windows' margins."""
    return values[:, MARGIN_STEPS:-MARGIN_STEPS].flatten(0, 1)[: len(samples) // HOP_SAMPLES]


class Standardizer(nn.Module):
    """Gives each feature a unit spread, and removes what is constant in a window's voice and microphone."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.centre, self.spread = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))

    @classmethod
    def fitted(cls, encode: Callable[[Tensor], Tensor], calibration_audio: Tensor) -> "Standardizer":
        """Measures each feature on `calibration_audio`, which should hold several voices."""
        features = torch.cat([encode(samples)[audible] for samples, audible in windows(calibration_audio)])
        standardizer = cls(features.shape[1])
        standardizer.centre[:], standardizer.spread[:] = features.mean(0), features.std(0)
        return standardizer

    def forward(self, features: Tensor, audible: Tensor) -> Tensor:
        x, weights = (features - self.centre) / self.spread, audible[:, None].float()
        return x - weights @ x / (weights.sum(2, keepdim=True) + PRIOR_STEPS)


def concatenate_layers(states: list[Tensor], layers: tuple[int, ...]) -> Tensor:
    """Concatenates the features of these layers, which are numbered from 1."""
    return torch.cat([states[layer - 1] for layer in layers], 2).float()


class FeatureExtractor:
    """Extracts and standardizes the features of chosen layers of one or more encoders."""

    def __init__(self, layers: dict[SpeechEncoder, tuple[int, ...]], calibration_audio: Tensor) -> None:
        self._layers = layers
        self._standardize = Standardizer.fitted(self._raw, calibration_audio)

    def __call__(self, samples: Tensor, audible: Tensor) -> Tensor:
        return self._standardize(self._raw(samples), audible).bfloat16()

    def _raw(self, samples: Tensor) -> Tensor:
        return torch.cat(
            [concatenate_layers(encode(samples), layers) for encode, layers in self._layers.items()], 2
        )
