"""Defines the offline lip model, which maps a window of audio to the motion of the lips.

It is the first layers of Whisper's encoder, frozen, under a small head. Those layers draw on the whole
window, and lose much of what they know of the lips when they are restricted to a stream.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES
from training.lips.data.audio import AUDIBLE_LEVEL
from training.lips.data.ground_truth import CONTROLS
from training.lips.networks.features import Standardizer, concatenate_layers
from training.lips.networks.gate import GATE_STEPS, gate, half_step_later, ungated
from training.lips.networks.head import make_head
from training.lips.networks.outputs import MIN_LEVEL, OUTPUTS
from training.lips.networks.whisper import WhisperEncoder

MODEL = "openai/whisper-base"
WIDTH = 512
LAYERS = (2, 3, 4)  # The head reads these layers, which are numbered from 1.
FEATURES = WIDTH * len(LAYERS)
DILATIONS = (1, 2, 4, 8, 16, 1)  # The head has a block for each of these, in steps.


class OfflineLipNetwork(nn.Module):
    """Predicts the lips for a window of audio. Its attributes' names are those of the saved weights."""

    def __init__(self) -> None:
        super().__init__()
        self.whisper, self.standardise = WhisperEncoder(WIDTH, max(LAYERS)), Standardizer(FEATURES)
        self.head = make_head(FEATURES, DILATIONS, OUTPUTS)
        # Regression shrinks motion towards its mean; these restore the real range.
        self.gain, self.offset = nn.Buffer(torch.ones(CONTROLS)), nn.Buffer(torch.zeros(CONTROLS))

    def encode(self, samples: Tensor) -> Tensor:
        return concatenate_layers(self.whisper(samples), LAYERS)

    def features(self, samples: Tensor) -> Tensor:
        """Maps samples [batch, steps * HOP] at any level to features [batch, steps, FEATURES]."""
        samples = samples - samples.mean(1, True)
        amplitude = samples.unflatten(1, (-1, HOP_SAMPLES)).std(2)
        # Weighting by amplitude gives the voice's level, however much silence surrounds it.
        level = amplitude.square().sum(1, True) / amplitude.sum(1, True).clamp(min=MIN_LEVEL)
        level = level.clamp(min=MIN_LEVEL)
        return self.standardise(self.encode(samples / level), amplitude > AUDIBLE_LEVEL * level)

    def forward(self, samples: Tensor) -> Tensor:
        """Maps samples [steps * HOP] to [steps, 10]: the lips, talking and stress."""
        raw = self.head(self.features(samples[None]))[0]
        outputs = ungated(raw, self.gain, self.offset)
        outputs = gate(outputs, F.pad(outputs, (0, 0, GATE_STEPS, GATE_STEPS)))
        return half_step_later(torch.cat([outputs, outputs[-1:]]))
