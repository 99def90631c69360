"""Fits the lip model's output to one speaker, and finds the expression that lies under their old speech.

The model predicts an average person's lips. Where the footage has the speaker's own sound, the model is run
on it, and its output is mapped to the lips that were filmed, in two steps. Ridge regression learns how far
this person moves their lips. Kernel ridge regression then learns what remains, which is how they shape
particular sounds. Without such sound, only the range of the gap is adapted.

The slow part of the width that the old speech does not explain is expression, such as a smile, and is kept.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats, smoothstep
from talkface.pipelines.engines.lite.dub.own_sound import MIN_MOVEMENT_CM, OwnSound
from talkface.pipelines.motion.motion import Lips
from talkface.pipelines.tracking.smoothing import KERNEL_RADIUS_SIGMAS, smooth

# These describe the lip model, and how far a speaker may depart from it.
MODEL_GAP_CM = 1.3  # This is the 95th percentile of the model's gap.
GAP_SCALE_RANGE = (0.65, 1.25)  # The speaker's gap moves this many times as far as the model's.
UNKNOWN_GAP_SCALE = 0.85  # This is the scale for someone who never speaks in their footage.
WIDTH_SCALE_RANGE = (0.7, 1.25)
WIDTH_SCALE = 0.85  # The model exaggerates the width for portraits, so this is the scale without a fit.
MIN_GAP_FRACTION = 0.3  # Whatever the fit says, the lips open by this much of the model's gap.
PARTED_CM = 0.4  # Below this gap the fit fades out, so lips that the model closes stay closed.
LIP_PRESS_CM = 0.13  # Closed lips are pressed together by this, since the mesh measures a slit as closed.
RELEASE_CM = 0.07  # That pressure falls by a factor of e as the model's gap grows by this.
SMILING_WIDTH_CM = 0.6  # A mouth that rests wider than the neutral one by more than this is smiling.
SMILE_PARTING = 0.25  # Without a fit, each centimetre of that excess parts speaking lips this much further.
ROUNDING_CM = (-0.1, -0.8)  # That excess is given up as speech narrows the lips over this range.

RIDGE_SECONDS = 0.8  # The average person counts as this much footage, with inputs that vary by a centimetre.
KERNEL_CM = 0.25  # Two outputs of the model that are this near stand for much the same sound.
KERNEL_RIDGE = 3  # A sound must be filmed on this many frames for half of its residual to be believed.
MAX_EXAMPLES = 768  # The kernel regression takes at most this many evenly spaced frames.
EXPRESSION_SECONDS = 0.6  # The width is smoothed with this standard deviation to leave the expression.
INPUTS = 7  # These are the columns of `_inputs`.


@dataclass(frozen=True, eq=False)
class LipCalibration:
    weights: Doubles  # [2, INPUTS]: the linear maps from the model's output to the gap and to the width.
    examples: Doubles  # [examples, INPUTS]: the model's output on frames with the speaker's own sound.
    coefficients: Doubles  # [examples, 2]: the kernel regression's dual coefficients.
    gap_scale: float  # The speaker opens their lips about this many times as far as the model does.
    resting_width_cm: Floats  # [rows]: the mouth's width without speech, on each observation.

    def apply(self, lips: Lips, row: int) -> Doubles:
        """Returns [1, 2]: the gap and width with which the speaker makes the model's `lips` on this row."""
        gap_cm, width_cm = self.predict(lips).T
        press_cm = LIP_PRESS_CM * np.exp(-lips.gap_cm / RELEASE_CM)
        gap_cm = np.maximum(gap_cm, MIN_GAP_FRACTION * lips.gap_cm) - press_cm
        return np.column_stack([gap_cm, speaking_width(self.resting_width_cm[row], width_cm)])

    def predict(self, lips: Lips) -> Doubles:
        """Returns [n, 2]: the speaker's gap, and the change from their resting width."""
        inputs = _inputs(lips)
        residuals = _kernel(inputs[1], self.examples) @ self.coefficients
        residuals[:, 0] *= inputs[1, :, -1]
        return np.einsum("oni,oi->no", inputs, self.weights) + residuals


def speaking_width(resting_cm: AnyFloats | float, change_cm: AnyFloats | float) -> AnyFloats:
    """Returns the width of a mouth that speech changes by this much. A smile gives way to rounded lips."""
    smile_cm = np.maximum(resting_cm - SMILING_WIDTH_CM, 0)
    return resting_cm + change_cm - smile_cm * smoothstep(np.asarray(change_cm), *ROUNDING_CM)


def calibrate(filmed_cm: AnyFloats, spans: list[range], sound: OwnSound, fps: float) -> LipCalibration:
    """Returns the calibration for a speaker whose gap and width [rows, 2] were filmed on these spans."""
    (gaps, widths), (predicted, is_own) = filmed_cm.T, sound
    gap_scale = float(np.clip(np.percentile(gaps, 95) / MODEL_GAP_CM, *GAP_SCALE_RANGE))
    gap_scale = gap_scale if gaps.std() > MIN_MOVEMENT_CM else UNKNOWN_GAP_SCALE
    weights, nothing = np.eye(2, INPUTS) * [[gap_scale], [WIDTH_SCALE]], np.zeros((0, INPUTS))
    calibration = LipCalibration(weights, nothing, nothing[:, :2], gap_scale, np.zeros(0, np.float32))
    if is_own.any():
        calibration = _fit(calibration, predicted[is_own], filmed_cm[is_own], fps)
        widths = widths.copy()
        # The kernel's matrix for all of a long video would not fit in memory.
        for rows in np.array_split(np.flatnonzero(is_own), 1 + len(widths) // MAX_EXAMPLES):
            widths[rows] -= calibration.predict(predicted[rows])[:, 1]
    else:
        weights[0, -1] = SMILE_PARTING * max(np.median(widths) - SMILING_WIDTH_CM, 0)
    pieces = np.split(widths, np.cumsum([len(span) for span in spans[:-1]], dtype=int))
    resting_width_cm = np.concatenate([_slow_part(piece, EXPRESSION_SECONDS * fps) for piece in pieces])
    return replace(calibration, resting_width_cm=resting_width_cm.astype(np.float32))


def _fit(unfitted: LipCalibration, predicted: Lips, filmed_cm: AnyFloats, fps: float) -> LipCalibration:
    """Fits both regressions to frames that have the speaker's own sound."""
    (gap_inputs, inputs), (gaps, widths) = _inputs(predicted), filmed_cm.T
    # A smile that comes and goes is not speech, so the width is fitted without its slow part.
    quick_inputs, widths = (
        each - _slow_part(each, 2 * EXPRESSION_SECONDS * fps) for each in (inputs, widths)
    )
    gap_weights = _regress(gap_inputs, gaps, 0, GAP_SCALE_RANGE, fps)
    width_weights = _regress(quick_inputs, widths, 1, WIDTH_SCALE_RANGE, fps)
    residuals = np.column_stack([gaps - gap_inputs @ gap_weights, widths - quick_inputs @ width_weights])
    step = math.ceil(len(inputs) / MAX_EXAMPLES)
    examples = inputs[::step]
    gram_matrix = _kernel(examples, examples) + KERNEL_RIDGE * np.eye(len(examples))
    coefficients = np.linalg.solve(gram_matrix, residuals[::step])
    weights = np.array([gap_weights, width_weights])
    return replace(unfitted, weights=weights, examples=examples, coefficients=coefficients)


def _kernel(inputs: Doubles, examples: Doubles) -> Doubles:
    """Returns the Gaussian kernel [len(inputs), len(examples)]."""
    squares = np.square(inputs).sum(1, keepdims=True) + np.square(examples).sum(1) - 2 * inputs @ examples.T
    return np.exp(squares / (-2 * KERNEL_CM**2))


def _inputs(lips: Lips) -> Doubles:
    """Returns [2, n, INPUTS]: the inputs for the gap, which vanish as the lips close, and for the width."""
    parted = np.square(np.tanh(lips.gap_cm / PARTED_CM), dtype=np.float64)
    inputs = np.column_stack([lips.gap_cm, lips.width_cm, lips.shape_cm, lips.teeth_gap_cm, parted])
    gap_inputs = inputs.copy()
    gap_inputs[:, 1:-1] *= parted[:, None]
    return np.stack([gap_inputs, inputs])


def _regress(
    inputs: Doubles, filmed: AnyFloats, column: int, scale_range: tuple[float, float], fps: float
) -> Doubles:
    """Returns weights that predict `filmed`, and are drawn towards using only this `column` of the inputs."""
    model_spread = inputs[:, column].std() + 1e-6
    scale = filmed.std() / model_spread
    prior = np.eye(INPUTS)[column] * scale
    normal_matrix = inputs.T @ inputs + RIDGE_SECONDS * fps * np.eye(INPUTS)
    weights = prior + np.linalg.solve(normal_matrix, inputs.T @ (filmed - inputs @ prior))
    # A regression moves less than what it predicts, which would look like mumbling.
    return weights * np.clip(scale, *scale_range) * model_spread / ((inputs @ weights).std() + 1e-6)


def _slow_part(values: AnyFloats, sigma_frames: float) -> AnyFloats:
    """Smooths a series that is mirrored at its ends, so that its first and last frames do not prevail."""
    margin = int(KERNEL_RADIUS_SIGMAS * sigma_frames) + 1
    return smooth(values[np.pad(np.arange(len(values)), margin, "symmetric")], sigma_frames)[margin:-margin]
