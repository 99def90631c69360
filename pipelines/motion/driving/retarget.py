"""Carries head motion over to a portrait. Keypoints are the left eye, the right eye and the nose."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from talkface.pipelines.errors import InputError

if TYPE_CHECKING:
    from talkface.pipelines.arrays import Floats
    from talkface.pipelines.motion.track import Track
    from talkface.pipelines.options.base import Retarget


def retarget(
    track: Track, portrait: Floats, size: tuple[int, int], strategy: Retarget | None = None
) -> Floats:
    """The keypoints [frames, 3, 2] of `portrait` [3, 2], in a picture of `size`, moving as the track does."""
    points = track.keypoints
    if strategy == "fix_face":
        moved = np.broadcast_to(portrait, points.shape)
    elif strategy == "no_retarget":
        moved = points if track.size is None else _fitted(points, np.array(track.size), np.array(size))
    else:
        scaled = points * _scale(points, portrait)
        first_nose = scaled[0, 2]
        if strategy == "offset_retarget":
            moved = portrait + (scaled[:, 2:] - first_nose) / 2
        else:
            moved = scaled - first_nose + portrait[2]
    return moved.astype(np.float32)


def _fitted(points: Floats, source: Floats, target: Floats) -> Floats:
    """Points of the track's video, when that is centred in the picture without stretching."""
    return (points - source / 2) * (target / source).min() + target / 2


def _scale(points: Floats, portrait: Floats) -> Floats:
    """The portrait's size over the track's, in x and y, where the track looks most nearly the same way."""
    sizes, yaws = _measure(points)
    size, yaw = _measure(portrait[None])
    usable = (sizes > 1e-3).all(axis=1)
    if not usable.any():
        raise InputError("The keypoints show no face: in every frame the eyes and the nose lie on one line.")
    return size[0] / sizes[usable][np.abs(yaws[usable] - yaw).argmin()]


def _measure(points: Floats) -> tuple[Floats, Floats]:
    """Eye distance and the nose's distance from the eye line [frames, 2], and a measure of yaw [frames]."""
    eyes, left, right = points[:, 1] - points[:, 0], points[:, 2] - points[:, 0], points[:, 2] - points[:, 1]
    width = np.hypot(*eyes.T)
    height = np.abs(eyes[:, 0] * left[:, 1] - eyes[:, 1] * left[:, 0]) / np.maximum(width, 1e-6)
    return np.stack([width, height], axis=1), np.hypot(*left.T) / np.maximum(np.hypot(*right.T), 1e-6)
