"""Carries head motion over to a portrait. Keypoints are the left eye, the right eye and the nose."""

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Integers
from talkface.pipelines.errors import InputError
from talkface.pipelines.motion.track import Track
from talkface.pipelines.options.base import Retarget

MIN_FACE_PIXELS = 1e-3  # Keypoints that span less than this in either direction show no face.
EPSILON = 1e-6  # This keeps a divisor above zero.


def retarget(
    track: Track, portrait: Floats, size: tuple[int, int], strategy: Retarget | None = None
) -> Floats:
    """Moves the keypoints `portrait` [3, 2] as the track moves, and returns [frames, 3, 2].

    `size` is the width and height of the portrait's picture.
    """
    points = track.keypoints
    moved: AnyFloats
    if strategy == "fix_face":
        moved = np.broadcast_to(portrait, points.shape)
    elif strategy == "no_retarget":
        moved = points if track.size is None else _letterbox(points, np.array(track.size), np.array(size))
    else:
        scaled = points * _scale(points, portrait)
        first_nose = scaled[0, 2]
        if strategy == "offset_retarget":
            moved = portrait + (scaled[:, 2:] - first_nose) / 2
        else:
            moved = scaled - first_nose + portrait[2]
    return moved.astype(np.float32)


def _letterbox(points: Floats, source: Integers, target: Integers) -> AnyFloats:
    """Maps points from a video of size `source` to a picture of size `target` in which it is centred."""
    return (points - source / 2) * (target / source).min() + target / 2


def _scale(points: Floats, portrait: Floats) -> Floats:
    """Returns the portrait's size over the track's, in x and y, at the frame whose yaw is most alike."""
    sizes, yaws = _measure(points)
    size, yaw = _measure(portrait[None])
    usable = (sizes > MIN_FACE_PIXELS).all(axis=1)
    if not usable.any():
        raise InputError("The keypoints show no face: in every frame the eyes and the nose lie on one line.")
    return size[0] / sizes[usable][np.abs(yaws[usable] - yaw).argmin()]


def _measure(points: Floats) -> tuple[Floats, Floats]:
    """Returns the face's size [frames, 2] and a measure of its yaw [frames].

    The size is the distance between the eyes, and the nose's distance from the line through them.
    """
    left_eye, right_eye, nose = points.swapaxes(0, 1)
    eyes, left, right = right_eye - left_eye, nose - left_eye, nose - right_eye
    width = np.hypot(*eyes.T)
    height = np.abs(eyes[:, 0] * left[:, 1] - eyes[:, 1] * left[:, 0]) / np.maximum(width, EPSILON)
    return np.stack([width, height], axis=1), np.hypot(*left.T) / np.maximum(np.hypot(*right.T), EPSILON)
