"""Faces in a picture that was saved sideways or upside down, with no tag to say so."""

from talkface.pipelines.arrays import Image
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import head_pose
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.faces.models.pack import detect_faces

# The detector gives an upside-down face up to 0.91, and the mesh then fits it the wrong way up.
SURE_SCORE = 0.92
# To replace a face that was found, another way up needs this score and this lead: a face that
# the picture cuts off can score a little higher upside down.
CLEAR_SCORE, LEAD = 0.85, 0.025
SIDEWAYS_DEGREES = 45
SIMILAR_SIZE = 0.7  # of the largest face as first seen; a smaller one cannot take its place
FACE_PX, LONGEST_PX = 128, (160, 640)  # the detector sees the face at about this size, within these bounds


def detect_in_any_orientation(image: Image, upright: list[Face]) -> list[Face]:
    """`upright`, the faces found in the picture as it is, unless its main face is clearer another way up."""
    if not upright:
        return detect_faces(builtin_pack(), image, LONGEST_PX[1], rotate=True)
    main = upright[0]
    if main.score >= SURE_SCORE:
        return upright
    size = min(max(round(max(image.shape) * FACE_PX / main.size), LONGEST_PX[0]), LONGEST_PX[1])
    rotated = detect_faces(builtin_pack(), image, size, min_size=SIMILAR_SIZE * main.size, rotate=True)
    clearer = rotated and rotated[0].score > max(main.score + LEAD, CLEAR_SCORE)
    return rotated if clearer and _roll_between(main, rotated[0]) > SIDEWAYS_DEGREES else upright


def _roll_between(first: Face, second: Face) -> float:
    assert first.mesh is not None and second.mesh is not None
    return abs((head_pose(first.mesh)[2] - head_pose(second.mesh)[2] + 180) % 360 - 180)
