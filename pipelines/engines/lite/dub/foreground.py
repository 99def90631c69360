"""Finds what lies in front of the jaw, such as a subtitle or a microphone, which the warp must leave still.

Text is told by its thin, bright strokes. An object is told by a colour that the same frame's cheeks and upper
lip do not have, so a beard does not count, and nor does a black microphone in front of a black beard.
"""

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Image, smoothstep
from talkface.pipelines.engines.lite.dub.exemplar import LIP_OUTLINE
from talkface.pipelines.engines.lite.dub.neutral_shape import lower_face_indices
from talkface.pipelines.engines.lite.dub.target import Target, distance_outside
from talkface.pipelines.faces import landmarks
from talkface.pipelines.media.image.raster import resize_to

# Each range runs from "part of the face" to "surely in front of it".
LIP_MARGIN_CM = (0.4, 0.8)  # Teeth and gloss look like text, so nothing counts this near the lips.
SPREAD_CM = 0.6  # The skin around an object is held too, and comes free over about twice this distance.

# These describe text.
MAX_STROKE = 0.016  # A stroke is at most this fraction of the frame's height across.
MIN_STROKE_LEVEL = 185  # It is at least this bright.
MIN_STROKE_CONTRAST = 110  # It is this many levels brighter than what lies on both sides of it.
STROKE_COVERAGE = (0.03, 0.08)  # This fraction of a neighbourhood is strokes.
MIN_LINE_CELLS = (
    9  # A line of it is this long, unlike the edge of a collar. A cell is about half a centimetre.
)

# These describe objects. Colours are compared as logarithms.
BARE_OUTLINE = lower_face_indices(landmarks.CHEEKBONES + landmarks.LOWER_CHEEKS)
EDGE_MARGIN_CM = (0.3, 0.6)  # The mesh's jawline is not exact, so nothing counts this near it.
DARK_LEVELS = 16  # This many levels are added to each colour, since near black its hue is only noise.
# This matrix takes RGB to brightness and two axes of hue, in units by which a face's own colours may stray.
TO_TOLERANCES = np.array([[0.5, 0.5, 0.5], [5, -5, 0], [2, 2, -4]], np.float32).T
EXCESS_RANGE = (0.9, 1.4)  # This is how many of those units lie between a colour and the cheeks' range.
GROWTH_CELLS = 5  # An object is followed this far beyond the part of it that covers the face.
RANGE_FRACTION = 0.03  # That range leaves out this fraction of the cheeks at each end.


def find_foreground(face: Image, grid: Floats, frame_height: int, target: Target) -> Floats:
    """Returns how firmly each point of `grid` [rows, columns, 2] is to be held still, from 0 to 1.

    `face` is the part of the filmed frame that the grid covers, in RGB.
    """
    size, pixels_per_cm = grid.shape[1::-1], target.pixels_per_cm
    off_lips = smoothstep(distance_outside(target.filmed[LIP_OUTLINE], grid) / pixels_per_cm, *LIP_MARGIN_CM)
    found = np.maximum(_find_text(face, size, frame_height), _find_objects(face, grid, off_lips, target))
    found *= off_lips
    if not found.any():
        return found
    held = cv2.dilate(found, np.ones((3, 3), np.uint8))
    sigma = SPREAD_CM * pixels_per_cm * size[1] / len(face)
    return np.maximum(held, np.minimum(2 * cv2.GaussianBlur(held, (0, 0), sigma), held.max()))


def _find_text(face: Image, size: tuple[int, int], frame_height: int) -> Floats:
    grey = cv2.cvtColor(face, cv2.COLOR_RGB2GRAY)
    side = 2 * max(round(MAX_STROKE * frame_height / 2), 2) + 1
    contrast = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, np.ones((side, side), np.uint8))
    strokes = (contrast > MIN_STROKE_CONTRAST) & (grey > MIN_STROKE_LEVEL)
    if not strokes.any():
        return np.zeros(size[::-1], np.float32)
    cells = cv2.resize(strokes.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    letters = smoothstep(cv2.blur(cells, (3, 1)), *STROKE_COVERAGE)
    line = np.ones((1, MIN_LINE_CELLS), np.uint8)
    return cv2.morphologyEx(
        cv2.morphologyEx(letters, cv2.MORPH_CLOSE, line[:, :3]), cv2.MORPH_OPEN, line, borderValue=0
    )


def _find_objects(face: Image, grid: Floats, off_lips: Floats, target: Target) -> AnyFloats:
    cells = resize_to(face, grid.shape[1::-1])
    colours = np.log(cells + np.float32(DARK_LEVELS)) @ TO_TOLERANCES
    on_face = smoothstep(-distance_outside(target.filmed, grid) / target.pixels_per_cm, *EDGE_MARGIN_CM)
    is_bare = distance_outside(target.filmed[BARE_OUTLINE], grid) < 0
    bare = np.sort(colours[is_bare & (on_face * off_lips > 0.1)], axis=0)
    if not len(bare):
        return np.zeros_like(on_face)
    skipped = int(RANGE_FRACTION * len(bare))
    excess = colours - colours.clip(bare[skipped], bare[-1 - skipped])
    unlike = ~is_bare * smoothstep(np.sqrt(np.square(excess) @ np.ones(3, np.float32)), *EXCESS_RANGE)
    found = unlike * on_face * off_lips
    for _ in range(GROWTH_CELLS if found.any() else 0):
        found = np.minimum(cv2.dilate(found, None), unlike)
    return found
