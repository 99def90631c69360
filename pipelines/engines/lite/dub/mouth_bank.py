"""Builds a bank of the speaker's own mouths from their footage.

Each candidate frame gets a feature vector of its lip shape, head pose, light and size. Farthest point
sampling keeps a set that covers that space, and only those frames are decoded. Lip gaps that the footage
never shows are synthesized from its most neutral frame, as they would be for a portrait.
"""

from contextlib import closing
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats, Image, Mask
from talkface.pipelines.engines.lite.canvas import make_canvas, sharpen
from talkface.pipelines.engines.lite.dub.closed_mouth import falsely_closed, soften_lip_line
from talkface.pipelines.engines.lite.dub.neutral_shape import HeadStates, lip_offsets, lower_face_indices
from talkface.pipelines.engines.lite.mouth.bank import MouthBank, farthest_point_sample
from talkface.pipelines.engines.lite.mouth.lower_face import LowerFace, initial_noise
from talkface.pipelines.engines.protocols import FootageReader
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import transform
from talkface.pipelines.faces.landmarks import MOUTH_REGION
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.media.video.yuv import Frame, to_rgb
from talkface.pipelines.motion.driving.mesh_to_motion import lips_from_measurements
from talkface.pipelines.motion.motion import Lips, Motion
from talkface.pipelines.runtime.inference.networks import Network
from talkface.pipelines.tracking.footage import LOWER_FACE_POINTS

# These govern the exemplars' pictures.
MAX_EXEMPLARS = 160  # Any that are synthesized come on top of these.
MOUTH_OUTLINE = lower_face_indices(MOUTH_REGION)
MARGIN_CM = 1.5  # This much of the picture is kept around that outline.
MAX_PIXELS_PER_CM = 45  # Larger faces are reduced to this.
SHARPEN_AMOUNT = 0.12  # This makes up for the blur of warping an exemplar and blending it with others.

# These fit the lip model's output to the speaker.
MODEL_GAP_CM = 1.3  # This is the 95th percentile of the lip model's gap.
GAP_SCALE_RANGE = (0.75, 1.25)  # Gaps are scaled to the speaker's own 95th percentile, within these limits.
LIP_PRESS_CM = 0.07  # Closed lips go this far past touching, since the mesh measures a slit as closed.

# These govern the synthesized exemplars.
SYNTHETIC_GAPS_CM = (0, 0.2, 0.4, 0.6, 0.85, 1.1, 1.4)  # Each of these is drawn if it is missing.
SYNTHETIC_WIDTHS_CM = (-0.7, 0, 0.5)  # A missing gap is drawn at each of these widths.
GAP_TOLERANCE_CM = 0.22  # A frame matches a gap if its own is this near.
MIN_MATCHING_FRAMES = 2  # A gap with fewer matches is missing.
SYNTHETIC_LIP_PRESS_CM = 0.2  # Synthesized closed lips press harder. At twice this, the upper lip folds.
FACE_RADIUS_CM = 9  # The whole mesh is fitted in a box that reaches this far from the head's origin.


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


FEATURE_SCALES = FeatureScales()


class Exemplar(NamedTuple):
    """One mouth, cut out of a frame."""

    image: Image
    matrix: Doubles  # [2, 3]. It maps the frame's pixels to those of `image`.
    points: AnyFloats  # [len(LOWER_FACE_POINTS), 2], in the frame's pixels.


@dataclass(frozen=True, eq=False)
class SpeakerMouthBank(MouthBank[Exemplar]):
    heads: HeadStates  # There is one for each exemplar.
    gap_scale: float  # The speaker opens their lips this many times as far as the lip model does.
    closed_width_cm: float  # This is the width of their closed mouth, relative to the neutral width.

    def to_speaker_range(self, lips: Lips) -> AnyFloats:
        """Returns [n, 2]: the lip model's gap and width, adapted to this speaker."""
        press_cm = LIP_PRESS_CM * np.exp(-lips.gap_cm / LIP_PRESS_CM)
        gap_cm = lips.gap_cm * self.gap_scale - press_cm
        return np.column_stack([gap_cm, lips.width_cm + self.closed_width_cm])


def mouth_features(heads: HeadStates, lips_cm: AnyFloats, synthetic: Mask | bool = False) -> Doubles:
    """Returns the feature vectors [n, 9] of mouths with these gaps and widths [n, 2], on these heads.

    The columns are the gap, the width, the turn (2), the colour (3), the size and the synthetic penalty.
    """
    scales = FEATURE_SCALES
    parting_cm = np.outer(np.tanh(lips_cm[:, 0] / scales.parting_cm), [scales.parting_cm, 0])
    lips = (lips_cm + parting_cm) / [scales.gap_cm, scales.width_cm]
    size = np.linalg.norm(heads.projection, axis=(1, 2)) / np.sqrt(2)
    turn = heads.projection[:, 2] / size[:, None] / scales.turn_rad
    colour = heads.log_colour / scales.log_colour
    penalty = np.full(len(heads), scales.synthetic_penalty) * synthetic
    return np.column_stack([lips, turn, colour, np.log(size) / scales.log_size, penalty])


def build_mouth_bank(candidates: HeadStates, reader: FootageReader, denoiser: Network) -> SpeakerMouthBank:
    """Selects exemplars from the `candidates`, cuts them out, and synthesizes those that are missing."""
    candidates = candidates[~falsely_closed(candidates)]
    gaps, widths = candidates.lips_cm.T
    gap_scale = float(np.clip(np.percentile(gaps, 95) / MODEL_GAP_CM, *GAP_SCALE_RANGE))
    closed_width_cm = float(np.average(widths, weights=1 / (np.maximum(gaps, 0) + 0.1) ** 2))
    selected = farthest_point_sample(mouth_features(candidates, candidates.lips_cm), MAX_EXEMPLARS)
    heads = candidates[np.sort(selected)]
    # The exemplar nearest a closed mouth in the usual pose is the one from which others are synthesized.
    at_rest = np.median(mouth_features(candidates, 0 * candidates.lips_cm), 0)
    reference = int(np.square(mouth_features(heads, heads.lips_cm) - at_rest).sum(1).argmin())

    exemplars, points, missing_cm = [], heads.filmed_points(), _missing_lip_shapes(gaps, gap_scale)
    synthesized: list[Exemplar] = []
    with closing(reader.read(heads.frame_index.tolist())) as frames:
        for index, image in enumerate(frames):
            exemplars.append(_crop_exemplar(image, points[index], heads.projection[index]))
            if index == reference and len(missing_cm):
                synthesized = _synthesize(to_rgb(image), heads[[index]], missing_cm, reader, denoiser)
    if synthesized:
        lips_cm = missing_cm + np.array([0, closed_width_cm], np.float32)
        offsets = lip_offsets(lips_cm - np.outer(lips_cm[:, 0] == 0, [SYNTHETIC_LIP_PRESS_CM, 0]))
        copies = heads[[reference] * len(lips_cm)]
        heads = heads.then(replace(copies, lips_cm=lips_cm, speech_offsets=offsets))
    features = mouth_features(heads, heads.lips_cm, synthetic=np.arange(len(heads)) >= len(selected))
    return SpeakerMouthBank(features, exemplars + synthesized, heads, gap_scale, closed_width_cm)


def _missing_lip_shapes(filmed_gaps: AnyFloats, gap_scale: float) -> Floats:
    """Returns the gaps and widths [n, 2] that have to be synthesized."""
    gaps = []
    for gap in SYNTHETIC_GAPS_CM:
        tolerance = GAP_TOLERANCE_CM if gap else GAP_TOLERANCE_CM / 2  # Nearly closed lips still show teeth.
        if (np.abs(filmed_gaps - gap * gap_scale) < tolerance).sum() < MIN_MATCHING_FRAMES:
            gaps.append(gap * gap_scale)
    return np.array(list(product(gaps, SYNTHETIC_WIDTHS_CM)), np.float32)


def _crop_exemplar(image: Frame, points: AnyFloats, projection: AnyFloats) -> Exemplar:
    pixels_per_cm = float(np.linalg.norm(projection[1]))
    box = Box.around(points[MOUTH_OUTLINE], MARGIN_CM * pixels_per_cm).within(Box(0, 0, *image.shape[1::-1]))
    scale = min(1, MAX_PIXELS_PER_CM / pixels_per_cm)
    patch = cv2.resize(to_rgb(image, box), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    offset = (0.5 - np.array([box.left, box.top])) * scale - 0.5
    return Exemplar(sharpen(patch, SHARPEN_AMOUNT), np.column_stack([np.eye(2) * scale, offset]), points)


def _synthesize(
    image: Image, head: HeadStates, lips_cm: Floats, reader: FootageReader, denoiser: Network
) -> list[Exemplar]:
    """Redraws one frame's mouth with each gap and width [n, 2], unless no mesh can be fitted to it."""
    (x_axis, y_axis, _), centre = head.projection[0], head.origin[0]
    radius = FACE_RADIUS_CM * np.linalg.norm(y_axis)
    # The two keypoints stand for the eyes, and give the face's roll.
    guess = Face(np.r_[centre - radius, centre + radius], 1, np.array([centre - x_axis, centre + x_axis]))
    face = reader.fit_mesh(image, guess)
    if face is None or face.mesh is None:
        return []
    canvas = make_canvas(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), face.mesh, Box.around(face.mesh))
    lower_face, picture = LowerFace(canvas), canvas.image.copy()
    gaps, widths = lips_cm.T
    lips = replace(lips_from_measurements(gaps, widths), gap_cm=gaps, width_cm=widths)
    exemplars, projection = [], head.projection[0] * canvas.zoom
    # They are drawn one at a time, or the denoiser would take them for a sequence.
    for index, gap in enumerate(gaps):
        motion = replace(Motion.at_rest(1), lips=lips[[index]])
        [drawn], [mesh] = lower_face.draw(motion, denoiser, initial_noise(0))
        lower_face.box.of(picture)[:] = drawn
        patch, matrix, points = _crop_exemplar(picture[..., :3], mesh[LOWER_FACE_POINTS], projection)
        if gap == 0:
            patch = soften_lip_line(patch, transform(points, matrix), canvas.pixels_per_cm * matrix[0, 0])
        # That crop was of the canvas, but an exemplar refers to the frame.
        matrix = matrix @ np.vstack([canvas.matrix, [0, 0, 1]])
        points = transform(points, cv2.invertAffineTransform(canvas.matrix))
        exemplars.append(Exemplar(patch, matrix, points))
    return exemplars
