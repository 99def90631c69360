"""Draws the lip shapes that footage never shows, on one of its frames, as for a portrait."""

from dataclasses import replace

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Image, smoothstep
from talkface.pipelines.engines.lite.canvas import make_canvas
from talkface.pipelines.engines.lite.dub.calibration import speaking_width
from talkface.pipelines.engines.lite.dub.exemplar import (
    Exemplar,
    Patch,
    cut_exemplar,
    measure_detail,
    measure_lip_detail,
)
from talkface.pipelines.engines.lite.dub.neutral_shape import (
    HeadStates,
    lip_offsets,
    lower_face_indices,
    measure_lips,
)
from talkface.pipelines.engines.lite.dub.target import distance_outside
from talkface.pipelines.engines.lite.mouth.lower_face import LowerFace, initial_noise
from talkface.pipelines.engines.protocols import FootageReader
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP, OUTER_BOTTOM, OUTER_TOP
from talkface.pipelines.media.image.raster import Box, alpha_blend, blur
from talkface.pipelines.motion.driving.mesh_to_motion import lips_from_measurements
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.runtime.inference.networks import Network
from talkface.pipelines.tracking.footage import LOWER_FACE_POINTS

# These are the gaps that speech needs, each with its changes from the resting width.
LIP_SHAPES_CM = {
    0: (-0.7, 0),
    0.2: (-0.8, 0, 0.4),
    0.4: (-0.9, 0, 0.5),
    0.6: (-0.8, 0, 0.5),
    0.85: (-0.6, 0, 0.5),
    1.1: (-0.4, 0.3),
    1.4: (-0.3, 0.4),
}
TOLERANCES_CM = (0.22, 0.75)  # A frame matches a shape if its gap and width are this near.
MAX_STRETCH = 0.4  # A wide gap may be out by this fraction, as stretched teeth look truer than drawn ones.
CLOSED_TOLERANCES_CM = (0.11, 1.2)  # Nearly closed lips still show teeth, but closed ones are easily warped.
MIN_MATCHING_FRAMES = 2  # A shape with fewer matches is missing.
LIP_PRESS_CM = 0.32  # Lips that were filmed apart are thicker than closed ones, so they are pressed by this.
FACE_RADIUS_CM = 9  # The whole mesh is fitted in a box that reaches this far from the head's origin.
LIP_POINTS = sorted({*INNER_TOP, *INNER_BOTTOM, *OUTER_TOP, *OUTER_BOTTOM})
OPENING = lower_face_indices(INNER_TOP + INNER_BOTTOM)
BLURS_CM = (0.02, 0.03, 0.04, 0.05, 0.065, 0.08)  # These are tried in turn on teeth that are too sharp.
BLURRED_MARGIN_CM = (0.35, 0.1)  # The blur fades in between these distances from the opening.


def missing_lip_shapes(filmed_cm: AnyFloats, gap_scale: float, resting_width_cm: float) -> Floats:
    """Returns the gaps and changes of width [n, 2] that are not among the filmed gaps and widths."""
    missing = []
    for gap, widths in LIP_SHAPES_CM.items():
        for width in widths:
            errors = np.abs(filmed_cm - [gap * gap_scale, speaking_width(resting_width_cm, width)])
            tolerances = np.maximum(TOLERANCES_CM, (MAX_STRETCH * gap * gap_scale, 0))
            if (errors < (tolerances if gap else CLOSED_TOLERANCES_CM)).all(1).sum() < MIN_MATCHING_FRAMES:
                missing.append((gap * gap_scale, width))
    return np.array(missing, np.float32)


def synthesize(
    image: Image, head: HeadStates, lips_cm: Floats, reader: FootageReader, denoiser: Network
) -> tuple[list[Exemplar], HeadStates]:
    """Redraws one frame's mouth with each gap and width [n, 2], unless no mesh can be fitted to it."""
    (x_axis, y_axis, _), centre = head.projection[0], head.origin[0]
    radius = FACE_RADIUS_CM * np.linalg.norm(y_axis)
    # The two keypoints stand for the eyes, and give the face's roll.
    guess = Face(np.r_[centre - radius, centre + radius], 1, np.array([centre - x_axis, centre + x_axis]))
    face = reader.fit_mesh(image, guess)
    if face is None or face.mesh is None:
        return [], head[:0]
    # The new fit's lips can be millimetres from the tracked ones, by which the frame was chosen.
    fitted = face.mesh.copy()
    fitted[LIP_POINTS, :2] = head.filmed_points()[0, lower_face_indices(LIP_POINTS)]
    canvas = make_canvas(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), fitted, Box.around(fitted))
    lower_face, picture = LowerFace(canvas), canvas.image.copy()
    projection, (gaps, widths) = head.projection[0] @ canvas.matrix[:, :2].T, lips_cm.T
    lips = replace(lips_from_measurements(gaps, widths), gap_cm=gaps, width_cm=widths)
    sharpness = _sharpness(cut_exemplar(image, head.filmed_points()[0], head.projection[0]).lips.image)
    exemplars, moves = [], []
    # They are drawn one at a time, or the denoiser would take them for a sequence.
    for index in range(len(gaps)):
        motion = replace(Motion.at_rest(1), lips=lips[[index]])
        [drawn], [mesh] = lower_face.draw(motion, denoiser, initial_noise(0))
        lower_face.box.of(picture)[:] = drawn
        rgb, points = cv2.cvtColor(picture, cv2.COLOR_RGBA2RGB), mesh[LOWER_FACE_POINTS]
        rgb = cv2.resize(rgb, None, fx=1 / canvas.zoom, fy=1 / canvas.zoom, interpolation=cv2.INTER_AREA)
        exemplar = cut_exemplar(rgb, (points + 0.5) / canvas.zoom - 0.5, projection / canvas.zoom)
        exemplars.append(_match_sharpness(exemplar, sharpness))
        moves.append((points - canvas.mesh[LOWER_FACE_POINTS, :2]) @ np.linalg.inv(projection[:2]))
    # Each gets the head of the frame, with the lips where they were drawn.
    offsets = head.speech_offsets + np.pad(moves, ((0, 0), (0, 0), (0, 1)))
    drawn_cm = measure_lips(head.neutral_shape + offsets)
    offsets -= lip_offsets(np.outer(gaps == 0, [LIP_PRESS_CM, 0]))
    return exemplars, replace(
        head[[0] * len(gaps)], lips_cm=drawn_cm, speech_offsets=offsets.astype(np.float16)
    )


def _sharpness(image: Image) -> float:
    """Returns the ratio of the finest detail to that of the next scale, which does not depend on contrast."""
    return measure_detail(image) / (measure_detail(blur(image, 1.5)) + 1e-6)


def _match_sharpness(exemplar: Exemplar, sharpness: float) -> Exemplar:
    """Blurs the modelled teeth until they are as soft as the footage."""
    (drawn, points), pixels_per_cm = exemplar.lips, float(np.linalg.norm(exemplar.axis))
    distances_cm = distance_outside(points[OPENING], Box(0, 0, *drawn.shape[1::-1]).grid()) / pixels_per_cm
    image, alpha = drawn, smoothstep(distances_cm, *BLURRED_MARGIN_CM)
    for sigma_cm in BLURS_CM:
        if _sharpness(image) > sharpness:
            image = alpha_blend(drawn, blur(drawn, sigma_cm * pixels_per_cm), alpha)
    lips = Patch(image, points)
    return exemplar._replace(lips=lips, detail=measure_lip_detail(lips))
