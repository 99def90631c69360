"""Builds a bank of the speaker's own mouths from their footage.

Each candidate frame gets a feature vector of its lip shape, head pose, light and size. Farthest point
sampling keeps a set that covers that space, and only those frames are decoded. Lip shapes that the footage
never shows are synthesized from its most neutral frame.
"""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats, Integers
from talkface.pipelines.engines.lite.dub.appearance import describe_appearance
from talkface.pipelines.engines.lite.dub.calibration import LipCalibration
from talkface.pipelines.engines.lite.dub.closed_mouth import (
    NEARLY_CLOSED_GAP_CM,
    falsely_closed,
    lip_thickening,
)
from talkface.pipelines.engines.lite.dub.exemplar import Exemplar, cut_exemplar
from talkface.pipelines.engines.lite.dub.neighbours import farthest_point_sample
from talkface.pipelines.engines.lite.dub.neutral_shape import HeadStates
from talkface.pipelines.engines.lite.dub.own_sound import MIN_MOVEMENT_CM
from talkface.pipelines.engines.lite.dub.synthesis import missing_lip_shapes, synthesize
from talkface.pipelines.engines.protocols import FootageReader
from talkface.pipelines.media.video.yuv import Frame, to_rgb
from talkface.pipelines.motion.motion import Lips
from talkface.pipelines.runtime.inference.networks import Network

MAX_EXEMPLARS = 160  # Any that are synthesized come on top of these.
THICKENING_CM = 0.65  # Lips that are this far from their usual thickness count as one unit further from rest.
SHARPNESS_UNITS = 2  # To synthesize from, a frame with e times the detail may be this much further from rest.


@dataclass(frozen=True)
class FeatureScales:
    """The differences between two mouths that are equally easy to see. Each is one unit of its feature.

    Surveys store the features, so a change here needs a new `serialization.VERSION`.
    """

    gap_cm: float = 0.13
    width_cm: float = 0.3
    turn_rad: float = 0.13
    log_colour: float = 0.15
    log_size: float = 0.4
    parting_cm: float = 0.2  # Whether lips are closed is easiest to see, so this much of a gap counts twice.
    synthetic_penalty: float = 2.5  # A synthesized exemplar is this many units away, so real ones come first.
    # These compare the lip model's output for two sounds.
    shape_cm: float = 0.15
    teeth_gap_cm: float = 0.25
    protrusion: float = 0.5
    tuck: float = 0.4


FEATURE_SCALES = FeatureScales()


@dataclass(frozen=True, eq=False)
class SpeakerMouthBank:
    features: Doubles  # [exemplars, 9], from `mouth_features`.
    articulation: (
        AnyFloats  # [exemplars, 6], from `articulation_features`. It is NaN if the sound is unknown.
    )
    appearance: Floats  # [exemplars, pixels], from `describe_appearance`.
    exemplars: list[Exemplar]
    heads: HeadStates  # There is one for each exemplar.
    calibration: LipCalibration


def mouth_features(heads: HeadStates, lips_cm: AnyFloats, penalties: Integers | int = 0) -> Doubles:
    """Returns the feature vectors [n, 9] of mouths with these gaps and widths [n, 2], on these heads.

    The columns are the gap, the width, the turn (2), the colour (3), the size and the synthetic penalty.
    """
    scales = FEATURE_SCALES
    parting_cm = np.outer(np.tanh(lips_cm[:, 0] / scales.parting_cm), [scales.parting_cm, 0])
    lips = (lips_cm + parting_cm) / [scales.gap_cm, scales.width_cm]
    size = np.linalg.norm(heads.projection, axis=(1, 2)) / np.sqrt(2)
    # The turn is a tangent, since towards a profile each degree changes the lips' outline more.
    (x_axis, y_axis, z_axis) = heads.projection.transpose(1, 0, 2)
    facing_area = np.abs(x_axis[:, 0] * y_axis[:, 1] - x_axis[:, 1] * y_axis[:, 0])
    turn = z_axis * (size / facing_area)[:, None] / scales.turn_rad
    colour = heads.log_colour / scales.log_colour
    penalty = np.full(len(heads), scales.synthetic_penalty) * penalties
    return np.column_stack([lips, turn, colour, np.log(size) / scales.log_size, penalty])


def articulation_features(lips: Lips) -> Floats:
    """Returns [n, 6]: what the lip model says besides the gap and width, which tells an f or sh from an s."""
    scales = FEATURE_SCALES
    teeth_gap, protrusion = lips.teeth_gap_cm / scales.teeth_gap_cm, lips.protrusion / scales.protrusion
    return np.column_stack([lips.shape_cm / scales.shape_cm, teeth_gap, protrusion, lips.tuck / scales.tuck])


def build_mouth_bank(
    candidates: HeadStates,
    articulation: AnyFloats,
    calibration: LipCalibration,
    reader: FootageReader,
    denoiser: Network,
) -> SpeakerMouthBank:
    """Selects exemplars from the `candidates`, cuts them out, and synthesizes those that are missing."""
    is_true = ~falsely_closed(candidates)
    candidates, articulation = candidates[is_true], articulation[is_true]
    selected = np.sort(farthest_point_sample(mouth_features(candidates, candidates.lips_cm), MAX_EXEMPLARS))
    heads = candidates[selected]
    usual_width_cm = np.median(calibration.resting_width_cm)
    at_rest = np.median(mouth_features(candidates, 0 * candidates.lips_cm + [0, usual_width_cm]), 0)
    unrest = np.linalg.norm(mouth_features(heads, heads.lips_cm) - at_rest, axis=1)
    # Where lips seem unusually thick or thin, the mesh has probably misplaced their gap.
    unrest += np.abs(lip_thickening(heads)) / THICKENING_CM
    exemplars, reference, image = _cut_exemplars(heads, unrest, reader)

    # Lips that stay parted without moving, as in a grin, have the teeth together, unlike speech.
    is_speaking = candidates.lips_cm[:, 0].std() > MIN_MOVEMENT_CM
    usable_gap_cm = np.inf if is_speaking else NEARLY_CLOSED_GAP_CM
    usable_cm = candidates.lips_cm[candidates.lips_cm[:, 0] < usable_gap_cm]
    missing_cm = missing_lip_shapes(usable_cm, calibration.gap_scale, float(usual_width_cm))
    synthesized: list[Exemplar] = []
    if len(missing_cm):
        synthesized, drawn = synthesize(to_rgb(image), heads[[reference]], missing_cm, reader, denoiser)
        heads = heads.then(drawn)
    penalties = np.where(np.arange(len(heads)) < len(selected), 2 * (heads.lips_cm[:, 0] >= usable_gap_cm), 1)
    features = mouth_features(heads, heads.lips_cm, penalties)
    # Synthesized mouths were not heard, and all look alike.
    padding = (0, len(synthesized)), (0, 0)
    articulation = np.pad(articulation[selected], padding, constant_values=np.nan)
    appearance = np.pad(describe_appearance(exemplars, features[: len(exemplars)]), padding)
    return SpeakerMouthBank(features, articulation, appearance, exemplars + synthesized, heads, calibration)


def _cut_exemplars(
    heads: HeadStates, unrest: Doubles, reader: FootageReader
) -> tuple[list[Exemplar], int, Frame]:
    """Returns each head's exemplar, and the index and the frame of the best one to synthesize others from.

    That one is sharp, and has little `unrest`, which is its distance from a closed mouth in the usual pose.
    """
    exemplars, costs, points = [], [], heads.filmed_points()
    with closing(reader.read(heads.frame_index.tolist())) as frames:
        for index, image in enumerate(frames):
            exemplars.append(cut_exemplar(image, points[index], heads.projection[index]))
            costs.append(unrest[index] - SHARPNESS_UNITS * np.log1p(exemplars[-1].detail))
            if costs[-1] == min(costs):
                reference = index, image
    return exemplars, *reference
