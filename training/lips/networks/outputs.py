"""What the reader and the listener both predict, how it is scored, and how it becomes the lips' controls."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional as F

from training.lips.data.audio import AUDIBLE
from training.lips.data.ground_truth import CONTROLS, GAP, SHUT, Truth, step_times
from training.lips.optimization import lip_loss

LIPS = slice(0, SHUT + 1)  # as in truth.py
VOICE, STRESS, OUTPUTS = SHUT + 1, SHUT + 2, SHUT + 3  # two more logits: someone is talking; it is loud
MIN_LEVEL = 1e-5  # an amplitude; anything fainter is not turned up further
# People part their lips before a phrase, and shut them slowly after it. In steps:
BEFORE_VOICE, AFTER_VOICE, VOICE_FADE = 12, 22, 9
UNSTRESSED_DB, STRESSED_DB = -18, 5
HABIT, VOICE_WEIGHT = 0.5, 2
CHANGE_WEIGHT = 1.5  # of errors in the change over a frame, which show as a tremble
SHUT_BIAS, SHUT_SHARPNESS = 0.7, 3  # on the logit: a p, b or m that is fairly likely shuts the lips fully
NEW_VOICE_GAIN = 1.1  # the range is set on voices that a network knows, and it moves less for others
MIN_SPREAD = 0.6  # of a control's own: one that a network hardly follows is not blown up to full size
# The mesh that labelled the clips reads a slit as shut, so a small reading is a larger gap.
SLIT_CM, UNSEEN_GAP_CM, GAP_SLOPE = 0.1, 0.11, 0.95


def ramp(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)


def targets(lips: Tensor, amplitude: Tensor) -> Tensor:
    """[batch, steps, OUTPUTS], from the labels of the lips and the voice's own amplitude [batch, steps]."""
    amplitude = amplitude.nan_to_num()
    audible = F.pad((amplitude > AUDIBLE).float(), (AFTER_VOICE, BEFORE_VOICE))
    near = F.max_pool1d(audible, AFTER_VOICE + BEFORE_VOICE + 1, 1)
    voice = F.avg_pool1d(near, VOICE_FADE, 1, VOICE_FADE // 2, count_include_pad=False)
    stress = ramp(20 * amplitude.log10(), UNSTRESSED_DB, STRESSED_DB)
    return torch.cat([lips, voice[..., None], (stress.square() * (3 - 2 * stress))[..., None]], 2)


def loss(output: Tensor, wanted: Tensor) -> Tensor:
    """For [batch, steps, OUTPUTS]. The lips and the stress count only where someone is talking."""
    voice, stress = wanted[..., VOICE, None].nan_to_num(), wanted[..., STRESS, None].nan_to_num()
    return (
        lip_loss(output[..., LIPS], wanted[..., LIPS], HABIT, voice, change_weight=CHANGE_WEIGHT)
        + F.binary_cross_entropy_with_logits(output[..., VOICE, None], voice) * VOICE_WEIGHT
        + F.binary_cross_entropy_with_logits(output[..., STRESS, None], stress, voice)
    )


def real_range(truths: list[Truth], outputs: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """The gain and offset with which a network's `outputs` move as far as the lips did in these clips."""
    real = torch.cat([torch.tensor(truth.at(step_times(truth))[:, :CONTROLS]) for truth in truths])
    known = real[:, GAP].isfinite()
    real, raw = real[known], torch.cat(list(outputs))[known, :CONTROLS]
    gain = real.std(0) / raw.std(0).clamp(min=MIN_SPREAD)
    return gain, real.mean(0) - gain * raw.mean(0)


def in_centimetres(raw: Tensor, gain: Tensor, offset: Tensor) -> Tensor:
    """[steps, OUTPUTS] -> the controls [steps, CONTROLS]."""
    controls = (raw[:, :CONTROLS] * gain + offset) * NEW_VOICE_GAIN
    shut = torch.sigmoid((raw[:, SHUT, None] + SHUT_BIAS) * SHUT_SHARPNESS)
    read = controls[:, GAP, None].relu()
    gap = (GAP_SLOPE * read + UNSEEN_GAP_CM * torch.tanh(read / SLIT_CM)) * (1 - shut)
    return torch.cat([gap, controls[:, GAP + 1 :]], 1)
