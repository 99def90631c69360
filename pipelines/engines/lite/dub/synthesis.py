"""Draws the lip shapes that footage never shows, on one of its frames, as for a portrait."""

from dataclasses import replace

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Image
from talkface.pipelines.engines.lite.canvas import make_canvas
from talkface.pipelines.engines.lite.dub.calibration import speaking_width
from talkface.pipelines.engines.lite.dub.closed_mouth import soften_lip_line
from talkface.pipelines.engines.lite.dub.exemplar import Exemplar, cut_exemplar
from talkface.pipelines.engines.lite.dub.neutral_shape import HeadStates, lip_offsets, measure_lips
from talkface.pipelines.engines.lite.mouth.lower_face import LowerFace, initial_noise
from talkface.pipelines.engines.protocols import FootageReader
from talkface.pipelines.faces.face import Face
from talkface.pipelines.media.image.raster import Box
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
CLOSED_TOLERANCES_CM = (0.11, 1.2)  # Nearly closed lips still show teeth, but closed ones are easily warped.
MIN_MATCHING_FRAMES = 2  # A shape with fewer matches is missing.
LIP_PRESS_CM = (
    0.2  # Synthesized closed lips are pressed together by this. At twice this, the upper lip folds.
)
FACE_RADIUS_CM = 9  # The whole mesh is fitted in a box that reaches this far from the head's origin.


def missing_lip_shapes(filmed_cm: AnyFloats, gap_scale: float, resting_width_cm: float) -> Floats:
    """Returns the gaps and changes of width [n, 2] that are not among the filmed gaps and widths."""
    missing = []
    for gap, widths in LIP_SHAPES_CM.items():
        for width in widths:
            errors = np.abs(filmed_cm - [gap * gap_scale, speaking_width(resting_width_cm, width)])
            if (errors < (TOLERANCES_CM if gap else CLOSED_TOLERANCES_CM)).all(1).sum() < MIN_MATCHING_FRAMES:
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
    canvas = make_canvas(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), face.mesh, Box.around(face.mesh))
    lower_face, picture = LowerFace(canvas), canvas.image.copy()
    projection, (gaps, widths) = head.projection[0] @ canvas.matrix[:, :2].T, lips_cm.T
    lips = replace(lips_from_measurements(gaps, widths), gap_cm=gaps, width_cm=widths)
    exemplars, moves = [], []
    # They are drawn one at a time, or the denoiser would take them for a sequence.
    for index, gap in enumerate(gaps):
        motion = replace(Motion.at_rest(1), lips=lips[[index]])
        [drawn], [mesh] = lower_face.draw(motion, denoiser, initial_noise(0))
        lower_face.box.of(picture)[:] = drawn
        rgb, points = cv2.cvtColor(picture, cv2.COLOR_RGBA2RGB), mesh[LOWER_FACE_POINTS]
        if gap == 0:
            rgb = soften_lip_line(rgb, points, canvas.pixels_per_cm)
        rgb = cv2.resize(rgb, None, fx=1 / canvas.zoom, fy=1 / canvas.zoom, interpolation=cv2.INTER_AREA)
        exemplars.append(cut_exemplar(rgb, (points + 0.5) / canvas.zoom - 0.5, projection / canvas.zoom))
        moves.append((points - canvas.mesh[LOWER_FACE_POINTS, :2]) @ np.linalg.inv(projection[:2]))
    # Each gets the head of the frame, with the lips where they were drawn.
    offsets = head.speech_offsets + np.pad(moves, ((0, 0), (0, 0), (0, 1)))
    drawn_cm = measure_lips(head.neutral_shape + offsets)
    offsets -= lip_offsets(np.outer(gaps == 0, [LIP_PRESS_CM, 0]))
    return exemplars, replace(
        head[[0] * len(gaps)], lips_cm=drawn_cm, speech_offsets=offsets.astype(np.float16)
    )
