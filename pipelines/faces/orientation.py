"""Finds the faces in a picture that was saved sideways or upside down, with no tag to say so."""

from talkface.pipelines.arrays import Image
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import head_pose
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.faces.models.pack import detect_faces

# The detector gives an upside-down face up to 0.91, and the mesh then fits it the wrong way up.
CONFIDENT_SCORE = 0.92
# A rotated detection replaces an upright one only with this score and this lead over it, because a face that
# the picture cuts off can score a little higher upside down.
MIN_ROTATED_SCORE = 0.85
MIN_ROTATED_MARGIN = 0.025
MIN_ROTATION_DEGREES = 45  # With less roll between them, two detections are the same way up.
MIN_RELATIVE_SIZE = 0.7  # A face below this fraction of the main face's size cannot replace it.
FACE_PX = 128  # The detector sees the main face at about this size, within the next two bounds.
MIN_DETECTOR_PX = 160
MAX_DETECTOR_PX = 640


def detect_in_any_orientation(image: Image, upright: list[Face]) -> list[Face]:
    """Returns `upright`, the faces of the unrotated picture, unless its main face is clearer rotated."""
    if not upright:
        return detect_faces(builtin_pack(), image, MAX_DETECTOR_PX, rotate=True)
    main = upright[0]
    if main.score >= CONFIDENT_SCORE:
        return upright
    size = min(max(round(max(image.shape) * FACE_PX / main.size), MIN_DETECTOR_PX), MAX_DETECTOR_PX)
    rotated = detect_faces(builtin_pack(), image, size, min_size=MIN_RELATIVE_SIZE * main.size, rotate=True)
    is_clearer = rotated and rotated[0].score > max(main.score + MIN_ROTATED_MARGIN, MIN_ROTATED_SCORE)
    return rotated if is_clearer and _roll_between(main, rotated[0]) > MIN_ROTATION_DEGREES else upright


def _roll_between(first: Face, second: Face) -> float:
    """Returns the angle between two faces' rolls, from 0 to 180 degrees."""
    assert first.mesh is not None and second.mesh is not None
    return abs((head_pose(first.mesh)[2] - head_pose(second.mesh)[2] + 180) % 360 - 180)
