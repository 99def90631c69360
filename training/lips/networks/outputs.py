"""Defines the outputs that both lip models share, their loss, and their conversion to centimetres."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional as F

from training.lips.data.audio import AUDIBLE_LEVEL
from training.lips.data.ground_truth import CLOSURE, CONTROLS, GAP, LabelledClip, step_times
from training.lips.data.visemes import VISEMES
from training.lips.optimization import lip_loss

# These are the columns of a network's raw output.
LIPS = slice(0, CLOSURE + 1)  # They are the columns of `LabelledClip.at`.
PROTRUSION = CLOSURE + 1  # This is the logit that the lips push forward.
TUCK = CLOSURE + 2  # This is the logit that the lower lip meets the teeth.
VOICE = CLOSURE + 3  # This is the logit that someone is talking.
STRESS = CLOSURE + 4  # This is the logit that the voice is loud.
OUTPUTS = CLOSURE + 5
GESTURES = slice(PROTRUSION, VOICE)  # The face mesh cannot see these two, so they are learned from visemes.
MIN_LEVEL = 1e-5  # Audio below this amplitude is not amplified any further.

# People part their lips before a phrase, and close them slowly after it. These times are in steps.
BEFORE_VOICE = 12
AFTER_VOICE = 22
VOICE_FADE = 9
# The target of stress rises from 0 to 1 between these levels, relative to the voice's typical level.
UNSTRESSED_DB = -18
STRESSED_DB = 5

# These visemes push the lips forward, each by this much.
PROTRUSIONS = {"sh": 0.8, "w": 1.0, "oo": 1.0, "uu": 0.6, "oh": 0.6, "aw": 0.3}
GESTURE_STEPS = (5, 3)  # Protrusion and the tuck outlast their sounds: each spreads over this many steps.

MEAN_ERROR_DISCOUNT = 0.5  # `lip_loss` ignores this share of each crop's mean error.
VOICE_WEIGHT = 2
GESTURE_WEIGHT = 3
CHANGE_WEIGHT = 1.5  # This weights errors in the change over a frame, which show as a tremble.

# These act on the logit of a closure, so that a p, b or m that is fairly likely closes the lips fully.
CLOSURE_BIAS = 0.7
CLOSURE_SHARPNESS = 3
# At these probabilities, each gesture starts to show and shows in full.
PROTRUSION_CHANCES = (0.15, 0.8)
TUCK_CHANCES = (0.25, 0.7)
NEW_VOICE_GAIN = 1.1  # The range is calibrated on voices that a network knows, and it moves less for others.
MIN_SPREAD = 0.6  # A control predicted with less than this share of its spread is not scaled to full size.
# The mesh that labelled the clips reads a slit as closed. So the true gap is GAP_SLOPE times the mesh's, plus
# up to MISSED_GAP_CM, most of which is added over the first SLIT_CM.
SLIT_CM = 0.1
MISSED_GAP_CM = 0.11
GAP_SLOPE = 0.95
PROTRUDED_GAP_CM = 0.25  # The mesh also misses the small hole between pursed lips, which is this high.


def linear_step(values: Tensor, low: float, high: float) -> Tensor:
    """Rises linearly from 0 at `low` to 1 at `high`."""
    return ((values - low) / (high - low)).clamp(0, 1)


def gestures(visemes: Tensor) -> Tensor:
    """Returns the protrusion and the tuck [steps, 2], from the probabilities of the visemes [steps, k]."""
    protrusion = visemes @ torch.tensor([PROTRUSIONS.get(name, 0) for name in VISEMES])
    spread = (
        F.avg_pool1d(F.max_pool1d(values[None], steps, 1, steps // 2), steps, 1, steps // 2)
        for values, steps in zip((protrusion, visemes[:, VISEMES.index("f")]), GESTURE_STEPS)
    )
    return torch.cat(list(spread)).T


def targets(labels: Tensor) -> Tensor:
    """Returns targets [batch, steps, OUTPUTS], from the lips, the gestures and the voice's amplitude."""
    lips, amplitude = labels[..., :VOICE], labels[..., VOICE].nan_to_num()
    audible = F.pad((amplitude > AUDIBLE_LEVEL).float(), (AFTER_VOICE, BEFORE_VOICE))
    near = F.max_pool1d(audible, AFTER_VOICE + BEFORE_VOICE + 1, 1)
    voice = F.avg_pool1d(near, VOICE_FADE, 1, VOICE_FADE // 2, count_include_pad=False)
    stress = linear_step(20 * amplitude.log10(), UNSTRESSED_DB, STRESSED_DB)
    return torch.cat([lips, voice[..., None], (stress.square() * (3 - 2 * stress))[..., None]], 2)


def loss(output: Tensor, target: Tensor) -> Tensor:
    """Returns the loss of [batch, steps, OUTPUTS]. Lips and stress count only where someone is talking."""
    voice, stress = target[..., VOICE, None].nan_to_num(), target[..., STRESS, None].nan_to_num()
    gesture, is_known = target[..., GESTURES].nan_to_num(), target[..., GESTURES].isfinite()
    return (
        lip_loss(
            output[..., LIPS], target[..., LIPS], MEAN_ERROR_DISCOUNT, voice, change_weight=CHANGE_WEIGHT
        )
        + F.binary_cross_entropy_with_logits(output[..., GESTURES], gesture, voice * is_known)
        * GESTURE_WEIGHT
        + F.binary_cross_entropy_with_logits(output[..., VOICE, None], voice) * VOICE_WEIGHT
        + F.binary_cross_entropy_with_logits(output[..., STRESS, None], stress, voice)
    )


def fit_gain_and_offset(clips: list[LabelledClip], outputs: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """Returns the gain and offset with which `outputs` move as far as the lips did in these clips."""
    ground_truth = torch.cat([torch.tensor(clip.at(step_times(clip))[:, :CONTROLS]) for clip in clips])
    known = ground_truth[:, GAP].isfinite()
    ground_truth, raw = ground_truth[known], torch.cat(list(outputs))[known, :CONTROLS]
    gain = ground_truth.std(0) / raw.std(0).clamp(min=MIN_SPREAD)
    return gain, ground_truth.mean(0) - gain * raw.mean(0)


def to_lips(raw: Tensor, gain: Tensor, offset: Tensor) -> Tensor:
    """Converts raw outputs [steps, OUTPUTS] to the controls, the protrusion and the tuck."""
    controls = (raw[:, :CONTROLS] * gain + offset) * NEW_VOICE_GAIN
    closure = torch.sigmoid((raw[:, CLOSURE, None] + CLOSURE_BIAS) * CLOSURE_SHARPNESS)
    protrusion, tuck = raw[:, GESTURES].sigmoid().split(1, 1)
    protrusion, tuck = linear_step(protrusion, *PROTRUSION_CHANCES), linear_step(tuck, *TUCK_CHANCES)
    mesh_gap = controls[:, GAP, None].relu()
    gap = GAP_SLOPE * mesh_gap + MISSED_GAP_CM * torch.tanh(mesh_gap / SLIT_CM)
    gap = torch.maximum(gap, PROTRUDED_GAP_CM * protrusion) * (1 - closure)
    return torch.cat([gap, controls[:, GAP + 1 :], protrusion, tuck * (1 - closure)], 1)
