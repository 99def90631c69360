"""Defines the last stage of both lip models, which brings the lips to rest in a pause."""

import torch
from torch import Tensor
from torch.nn import functional as F

from training.lips.data.ground_truth import CONTROLS
from training.lips.networks.outputs import VOICE, linear_step, to_lips

CONFIDENCE = CONTROLS + 2  # This is the column of the voice's confidence.
COLUMNS = (CONFIDENCE, 1, 1)  # The outputs are what `to_lips` returns, that confidence, and stress.
VOICE_CHANCES = (0.5, 0.9)  # At these probabilities of a voice, the lips start to move and move fully.
# Lips part before a phrase, and a breath is not a pause. So the lips also start to move, and move fully, when
# GATE_SHARES of the steps within GATE_STEPS have a voice.
GATE_STEPS = 20
GATE_SHARES = (0.05, 0.25)


def ungated(raw: Tensor, gain: Tensor, offset: Tensor) -> Tensor:
    """Converts raw outputs [steps, OUTPUTS] to the gate's input [steps, sum(COLUMNS)]."""
    voice, stress = raw[:, VOICE:].sigmoid().split(1, 1)
    return torch.cat([to_lips(raw, gain, offset), linear_step(voice, *VOICE_CHANCES), stress], 1)


def gate(outputs: Tensor, context: Tensor, shares: tuple[float, float] = GATE_SHARES) -> Tensor:
    """Scales the controls by how surely someone is talking. `context` has 2 * GATE_STEPS more steps."""
    controls, voice_confidence, stress = outputs.split(COLUMNS, 1)
    share = F.avg_pool1d(context[None, None, :, CONFIDENCE], 2 * GATE_STEPS + 1, 1)[0].T
    talking = torch.maximum(voice_confidence, linear_step(share, *shares))
    return torch.cat([controls * talking, talking, stress], 1)


def half_step_later(outputs: Tensor) -> Tensor:
    """Resamples the outputs half a step later, since a frame stays on the screen after its time.

    The result is one step shorter.
    """
    return (outputs[:-1] + outputs[1:]) / 2
