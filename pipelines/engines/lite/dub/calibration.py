"""Fits the lip model's output to one speaker, and finds the expression that lies under their old speech.

The model predicts an average person's lips. Where the footage has the speaker's own sound, the model is run
on it, and ridge regression maps its output to the lips that were filmed. The map has fourteen numbers, so it
learns how far and in what way this person moves their lips, and cannot remember what they said. Without such
sound, only the range of the gap is adapted.

The slow part of the width that the old speech does not explain is expression, such as a smile, and is kept.
"""

from dataclasses import dataclass

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats, Integers, Mask, smoothstep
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
LIP_PRESS_CM = 0.07  # Closed lips go this far past touching, since the mesh measures a slit as closed.
SMILING_WIDTH_CM = 0.6  # A mouth that rests wider than the neutral one by more than this is smiling.
ROUNDING_CM = (
    -0.1,
    -0.8,
)  # That excess is given up as speech narrows the lips from one of these to the other.

# These decide which of the footage's sound is the speaker's.
MAX_LAG_SECONDS = 0.2  # The footage may be this far out of sync.
WINDOW_SECONDS = 1.5  # The sound is judged in windows of about this length.
MIN_CORRELATION = 0.4  # In a window of their own sound, the filmed gap follows the model's this closely.
MIN_MOVEMENT_CM = 0.1  # Both gaps also have this standard deviation.
MIN_OWN_SECONDS = 1.4  # With less of their own sound, nothing is fitted.

RIDGE_SECONDS = 0.1  # The average person counts as this much footage, with inputs that vary by a centimetre.
PRIOR_CORRELATION = 0.8  # That person's lips follow the model this closely.
EXPRESSION_SECONDS = 0.6  # The width is smoothed with this standard deviation to leave the expression.
INPUTS = 7  # These are the columns of `_inputs`.


@dataclass(frozen=True, eq=False)
class LipCalibration:
    weights: Doubles  # [2, INPUTS]: the linear maps from the model's output to the gap and to the width.
    gap_scale: float  # The speaker opens their lips about this many times as far as the model does.
    resting_width_cm: (
        Floats  # [rows]: the mouth's width without speech, on each of the footage's observations.
    )

    def apply(self, lips: Lips, row: int) -> Doubles:
        """Returns [1, 2]: the gap and width with which the speaker makes the model's `lips` on this row."""
        gap_cm, width_cm = np.einsum("oni,oi->on", _inputs(lips), self.weights)
        press_cm = LIP_PRESS_CM * np.exp(-lips.gap_cm / LIP_PRESS_CM)
        gap_cm = np.maximum(gap_cm, MIN_GAP_FRACTION * lips.gap_cm) - press_cm
        return np.column_stack([gap_cm, speaking_width(self.resting_width_cm[row], width_cm)])


def speaking_width(resting_cm: AnyFloats | float, change_cm: AnyFloats | float) -> AnyFloats:
    """Returns the width of a mouth that speech changes by this much. A smile gives way to rounded lips."""
    smile_cm = np.maximum(resting_cm - SMILING_WIDTH_CM, 0)
    return resting_cm + change_cm - smile_cm * smoothstep(np.asarray(change_cm), *ROUNDING_CM)


def calibrate(filmed_cm: AnyFloats, spans: list[range], predicted: Lips, fps: float) -> LipCalibration:
    """Returns the calibration for a speaker whose gap and width [rows, 2] were filmed on these spans.

    `predicted` is the model's output for the footage's own sound, on every frame.
    """
    gaps, widths = filmed_cm.T
    predicted = _synchronize(predicted, np.concatenate(spans), gaps, fps)
    is_own = _is_own_sound(predicted.gap_cm, gaps, fps)
    gap_scale = float(np.clip(np.percentile(gaps, 95) / MODEL_GAP_CM, *GAP_SCALE_RANGE))
    gap_scale = gap_scale if gaps.std() > MIN_MOVEMENT_CM else UNKNOWN_GAP_SCALE
    weights = np.eye(2, INPUTS) * [[gap_scale], [WIDTH_SCALE]]
    if is_own.sum() >= MIN_OWN_SECONDS * fps:
        gap_inputs, width_inputs = _inputs(predicted[is_own])
        weights[0] = _regress(gap_inputs, gaps[is_own], 0, GAP_SCALE_RANGE, fps)
        # A smile that comes and goes is not speech, so the width is fitted without its slow part.
        quick = (
            each - _slow_part(each, 2 * EXPRESSION_SECONDS * fps) for each in (width_inputs, widths[is_own])
        )
        weights[1] = _regress(*quick, 1, WIDTH_SCALE_RANGE, fps)
        widths = widths.copy()
        widths[is_own] -= width_inputs @ weights[1]
    pieces = np.split(widths, np.cumsum([len(span) for span in spans[:-1]], dtype=int))
    resting_width_cm = np.concatenate([_slow_part(piece, EXPRESSION_SECONDS * fps) for piece in pieces])
    return LipCalibration(weights, gap_scale, resting_width_cm.astype(np.float32))


def _inputs(lips: Lips) -> Doubles:
    """Returns [2, n, INPUTS]: the inputs for the gap, which vanish as the lips close, and for the width."""
    parted = np.square(np.tanh(lips.gap_cm / PARTED_CM), dtype=np.float64)
    inputs = np.column_stack([lips.gap_cm, lips.width_cm, lips.shape_cm, lips.teeth_gap_cm, parted])
    gap_inputs = inputs.copy()
    gap_inputs[:, 1:-1] *= parted[:, None]
    return np.stack([gap_inputs, inputs])


def _synchronize(predicted: Lips, frames: Integers, filmed_gaps: AnyFloats, fps: float) -> Lips:
    """Returns the prediction for these frames, at the lag at which it agrees best with what was filmed."""
    max_lag = round(MAX_LAG_SECONDS * fps)
    shifted = ((frames + lag).clip(0, len(predicted) - 1) for lag in range(-max_lag, max_lag + 1))
    return predicted[max(shifted, key=lambda rows: _agreement(predicted.gap_cm[rows], filmed_gaps))]


def _is_own_sound(predicted_gaps: AnyFloats, filmed_gaps: AnyFloats, fps: float) -> Mask:
    """Marks the rows on which the speaker is heard, and not someone else or nobody."""
    is_own = np.zeros(len(filmed_gaps), bool)
    for rows in np.array_split(np.arange(len(is_own)), max(round(len(is_own) / fps / WINDOW_SECONDS), 1)):
        is_own[rows] = _agreement(predicted_gaps[rows], filmed_gaps[rows]) > MIN_CORRELATION
    return is_own


def _agreement(predicted_gaps: AnyFloats, filmed_gaps: AnyFloats) -> float:
    """Returns the correlation of two series of gaps, or 0 if either hardly moves."""
    if not len(filmed_gaps) or min(predicted_gaps.std(), filmed_gaps.std()) < MIN_MOVEMENT_CM:
        return 0
    return float(np.corrcoef(predicted_gaps, filmed_gaps)[0, 1])


def _regress(
    inputs: Doubles, filmed: AnyFloats, column: int, scale_range: tuple[float, float], fps: float
) -> Doubles:
    """Returns weights that predict `filmed`, and are drawn towards using only this `column` of the inputs."""
    model_spread = inputs[:, column].std() + 1e-6
    scale = filmed.std() / model_spread
    prior = np.eye(INPUTS)[column] * scale * PRIOR_CORRELATION
    normal_matrix = inputs.T @ inputs + RIDGE_SECONDS * fps * np.eye(INPUTS)
    weights = prior + np.linalg.solve(normal_matrix, inputs.T @ (filmed - inputs @ prior))
    # A regression moves less than what it predicts, which would look like mumbling.
    return weights * np.clip(scale, *scale_range) * model_spread / ((inputs @ weights).std() + 1e-6)


def _slow_part(values: AnyFloats, sigma_frames: float) -> AnyFloats:
    """Smooths a series that is mirrored at its ends, so that its first and last frames do not prevail."""
    margin = int(KERNEL_RADIUS_SIGMAS * sigma_frames) + 1
    return smooth(values[np.pad(np.arange(len(values)), margin, "symmetric")], sigma_frames)[margin:-margin]
