"""Which tracks continue one another, judged by the scene. It stands in for a recogniser.

A track ends at every cut, and whenever the face is lost for a moment. A later track is the same person if it
starts where the face was just lost, or if the same skin and clothes appear in the same scene.
"""

from dataclasses import dataclass
from math import dist
from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.media.image.raster import resize_to
from talkface.pipelines.tracking.shots import THUMBNAIL
from talkface.pipelines.tracking.tracks import RETURN_SECONDS, SAME_PLACE

MAX_CANDIDATES = 8  # a track is compared with only this many people, those seen last
SAME_SCENE_LEVELS = 8  # the most that the median pixel differs between two pictures of one scene
SAME_COLOUR_LEVELS = 30  # the most that a channel of one person's skin or clothes differs
# The left, top, right and bottom of each part, in widths and heights of the face, from its centre.
BODY_PARTS = (
    (-0.3, -0.3, 0.3, 0.3),  # skin
    (-1.0, 0.7, 1.0, 1.5),  # clothes
)


class Observation(NamedTuple):
    """One face on one frame."""

    seconds: float
    shot: int
    thumbnail: Image
    centre: Floats  # [2], in the thumbnail's pixels
    size: Floats  # [2]: the face's width and height, in the same pixels


@dataclass
class TrackEnds:
    first: Observation
    last: Observation
    is_alone: bool = True  # no other face is ever in view beside it


def observe(seconds: float, shot: int, thumbnail: Image, box: Floats, size: tuple[int, int]) -> Observation:
    """`box` is the face's, in a frame of that `size`."""
    corners = box.reshape(2, 2) * np.divide(THUMBNAIL, size)
    return Observation(seconds, shot, thumbnail, corners.mean(0), corners[1] - corners[0])


def link_tracks(tracks: dict[int, TrackEnds]) -> list[list[int]]:
    """Returns every track in exactly one chain. A chain's tracks are one person's, in order of time."""
    chains: list[list[int]] = []
    for number, track in sorted(tracks.items()):
        candidates = [chain for chain in chains[-MAX_CANDIDATES:] if _continues(tracks[chain[-1]], track)]
        chain = min(candidates, key=lambda each: _distance(tracks[each[-1]].last, track.first), default=[])
        if chain:
            chains.remove(chain)
        chains.append([*chain, number])
    return chains


def _continues(earlier: TrackEnds, later: TrackEnds) -> bool:
    before, after = earlier.last, later.first
    if after.seconds <= before.seconds:
        return False
    is_in_place = _distance(before, after) < SAME_PLACE
    if is_in_place and before.shot == after.shot and after.seconds - before.seconds < RETURN_SECONDS:
        return True
    if not is_in_place and not (earlier.is_alone and later.is_alone):
        return False
    return _is_same_scene(before, after) and all(_has_same_colour(before, after, part) for part in BODY_PARTS)


def _distance(a: Observation, b: Observation) -> float:
    """Returns how far apart two faces are, in face sizes."""
    size = np.maximum(a.size, b.size)
    return dist(a.centre / size, b.centre / size)


def _is_same_scene(a: Observation, b: Observation) -> bool:
    """Compares the pictures as they are, and then as if the editor had zoomed in or out at the cut."""
    wide, close = sorted((a, b), key=lambda each: each.size[1])
    side = max(1, round(len(close.thumbnail) * wide.size[1] / close.size[1]))
    part = resize_to(close.thumbnail, (side, side))
    left, top = cv2.minMaxLoc(cv2.matchTemplate(wide.thumbnail, part, cv2.TM_SQDIFF))[2]
    pairs = (wide.thumbnail, close.thumbnail), (wide.thumbnail[top : top + side, left : left + side], part)
    return any(np.median(cv2.absdiff(*pair).mean(2)) <= SAME_SCENE_LEVELS for pair in pairs)


def _has_same_colour(a: Observation, b: Observation, part: tuple[float, ...]) -> bool:
    """Compares as much of a body part as both pictures show. If they show none, nothing speaks against it."""
    corners = np.reshape(part, (2, 2))
    for seen in (a, b):
        corners = corners.clip(-seen.centre / seen.size, (THUMBNAIL - seen.centre) / seen.size)
    if (corners[1] <= corners[0]).any():
        return True
    return bool(np.abs(_colour(a, corners) - _colour(b, corners)).max() <= SAME_COLOUR_LEVELS)


def _colour(seen: Observation, corners: Floats) -> Floats:
    """Returns the median RGB between two corners, which are given in face sizes from the face's centre."""
    (left, top), (right, bottom) = (
        (seen.centre + corners * seen.size).astype(int).clip(0, np.subtract(THUMBNAIL, 1))
    )
    return np.median(seen.thumbnail[top : bottom + 1, left : right + 1], (0, 1))
