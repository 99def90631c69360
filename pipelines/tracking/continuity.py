"""Re-identifies people by the scene around them, which stands in for a recogniser where there is none.

A track ends at every cut, and whenever the face is lost for a moment. A later track is the same person if it
starts where the face was just lost, or if the same skin and clothes appear in the same scene.
"""

from math import dist

import cv2
import numpy as np

from talkface.pipelines.arrays import Doubles
from talkface.pipelines.media.image.raster import resize_to
from talkface.pipelines.tracking.shots import THUMBNAIL_SIZE
from talkface.pipelines.tracking.summaries import Endpoint, TrackSummary
from talkface.pipelines.tracking.tracks import RETURN_SECONDS, SAME_FACE_DISTANCE

MAX_CANDIDATES = 8  # A track is compared with only this many people, those who were seen last.
SAME_SCENE_LEVELS = 8  # The median pixel differs by at most this between two pictures of one scene.
SAME_COLOUR_LEVELS = 30  # A channel of one person's skin or clothes differs by at most this.
# These are the top left and bottom right corners of two regions, in face sizes from the face's centre.
SKIN = np.array([[-0.3, -0.3], [0.3, 0.3]])
CLOTHES = np.array([[-1.0, 0.7], [1.0, 1.5]])


def link_tracks(tracks: dict[int, TrackSummary]) -> list[list[int]]:
    """Returns every track in exactly one chain. A chain's tracks are one person's, in order of time."""
    chains: list[list[int]] = []
    for number, track in sorted(tracks.items()):
        candidates = [chain for chain in chains[-MAX_CANDIDATES:] if _continues(tracks[chain[-1]], track)]
        chain = min(candidates, key=lambda each: _distance(tracks[each[-1]].last, track.first), default=[])
        if chain:
            chains.remove(chain)
        chains.append([*chain, number])
    return chains


def _continues(earlier: TrackSummary, later: TrackSummary) -> bool:
    before, after = earlier.last, later.first
    if after.seconds <= before.seconds:
        return False
    is_in_place = _distance(before, after) < SAME_FACE_DISTANCE
    if is_in_place and before.shot == after.shot and after.seconds - before.seconds < RETURN_SECONDS:
        return True
    if not is_in_place and not (earlier.is_alone and later.is_alone):
        return False
    return _is_same_scene(before, after) and all(_is_same_colour(before, after, r) for r in (SKIN, CLOTHES))


def _distance(a: Endpoint, b: Endpoint) -> float:
    """Returns how far apart two faces are, in face sizes."""
    size = np.maximum(a.size, b.size)
    return dist(a.centre / size, b.centre / size)


def _is_same_scene(a: Endpoint, b: Endpoint) -> bool:
    """Compares the pictures as they are, and then as if the editor had zoomed in or out at the cut."""
    wide, close = sorted((a, b), key=lambda each: each.size[1])
    side = max(1, round(len(close.thumbnail) * wide.size[1] / close.size[1]))
    part = resize_to(close.thumbnail, (side, side))
    left, top = cv2.minMaxLoc(cv2.matchTemplate(wide.thumbnail, part, cv2.TM_SQDIFF))[2]
    pairs = (wide.thumbnail, close.thumbnail), (wide.thumbnail[top : top + side, left : left + side], part)
    return any(np.median(cv2.absdiff(*pair).mean(2)) <= SAME_SCENE_LEVELS for pair in pairs)


def _is_same_colour(a: Endpoint, b: Endpoint, region: Doubles) -> bool:
    """Compares as much of a region as both pictures show. If they show none, nothing speaks against it."""
    for face in (a, b):
        region = region.clip(-face.centre / face.size, (THUMBNAIL_SIZE - face.centre) / face.size)
    if (region[1] <= region[0]).any():
        return True
    return bool(np.abs(_median_colour(a, region) - _median_colour(b, region)).max() <= SAME_COLOUR_LEVELS)


def _median_colour(face: Endpoint, region: Doubles) -> Doubles:
    corners = (face.centre + region * face.size).astype(int).clip(0, np.subtract(THUMBNAIL_SIZE, 1))
    (left, top), (right, bottom) = corners
    return np.median(face.thumbnail[top : bottom + 1, left : right + 1], (0, 1))
