"""What large speech models make of a tape, in overlapping windows."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from talkface.pipelines.motion.lips.offline import MARGIN_STEPS, STRIDE_STEPS, WINDOW_STEPS
from talkface.pipelines.motion.lips.prediction import HOP
from training.lips.data.audio import AUDIBLE

PRIOR_STEPS = 25  # of speech, before a window's own mean counts as much as everyone's
WAV2VEC2_CENTRE = 200  # samples from the start of one of its steps to the middle

Encoder = Callable[[Tensor], list[Tensor]]  # [batch, steps * HOP] -> each layer's [batch, steps, width]


def wav2vec2(model: str, layers: int) -> Encoder:
    """Its first layers, with their steps at the same moments as Whisper's."""
    from transformers import Wav2Vec2Model

    network = Wav2Vec2Model.from_pretrained(model, num_hidden_layers=layers).bfloat16().requires_grad_(False)

    def encode(samples: Tensor) -> list[Tensor]:
        centred = F.pad(samples, (WAV2VEC2_CENTRE, 0)).bfloat16()
        return list(network(centred, output_hidden_states=True).hidden_states[1:])

    return encode


def windows(samples: Tensor, batch: int = 4) -> Iterator[tuple[Tensor, Tensor]]:
    """Batches of samples [batch, WINDOW_STEPS * HOP], and of which steps are audible. See `join_middles`."""
    steps = F.pad(samples.view(-1, HOP), (0, 0, MARGIN_STEPS, WINDOW_STEPS - MARGIN_STEPS - 1))
    for some in steps.unfold(0, WINDOW_STEPS, STRIDE_STEPS).mT.split(batch):
        yield some.flatten(1), some.std(2) > AUDIBLE


def join_middles(values: Tensor, samples: Tensor) -> Tensor:
    """[windows, WINDOW_STEPS, k] -> [steps, k]."""
    return values[:, MARGIN_STEPS:-MARGIN_STEPS].flatten(0, 1)[: len(samples) // HOP]


class Standardiser(nn.Module):
    """Gives each feature a unit spread, and removes what is constant in a window's voice and microphone."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.centre, self.spread = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))

    @classmethod
    def fitted(cls, encode: Callable[[Tensor], Tensor], typical: Tensor) -> "Standardiser":
        """`typical` holds samples of several voices."""
        some = torch.cat([encode(samples)[audible] for samples, audible in windows(typical)])
        made = cls(some.shape[1])
        made.centre[:], made.spread[:] = some.mean(0), some.std(0)
        return made

    def forward(self, features: Tensor, audible: Tensor) -> Tensor:
        x, weights = (features - self.centre) / self.spread, audible[:, None].float()
        return x - weights @ x / (weights.sum(2, keepdim=True) + PRIOR_STEPS)


def side_by_side(states: list[Tensor], layers: tuple[int, ...]) -> Tensor:
    """`layers` count from 1."""
    return torch.cat([states[layer - 1] for layer in layers], 2).float()


class Features:
    """Some layers of some models, standardised."""

    def __init__(self, layers: dict[Encoder, tuple[int, ...]], typical: Tensor) -> None:
        self._layers = layers
        self._standardise = Standardiser.fitted(self._raw, typical)

    def __call__(self, samples: Tensor, audible: Tensor) -> Tensor:
        return self._standardise(self._raw(samples), audible).bfloat16()

    def _raw(self, samples: Tensor) -> Tensor:
        return torch.cat(
            [side_by_side(encode(samples), layers) for encode, layers in self._layers.items()], 2
        )
