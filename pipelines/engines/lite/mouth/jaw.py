"""Moves the pixels of the lower face.

Lips part, so no one smooth map fits. There are two, for above and below the line where the lips meet.
They agree beyond the mouth's corners, and where they differ the opening hides the join.
"""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.mouth.opening import Opening
from talkface.pipelines.faces.landmarks import (
    INNER_BOTTOM,
    INNER_TOP,
    JAW,
    OUTER_BOTTOM,
    OUTER_TOP,
    UPPER_LIP,
)
from talkface.pipelines.media.image.raster import (
    Box,
    contour_heights,
    coverage_between,
    push_pull_fill,
    resize_frames,
    stack_frames,
)

NOSE = [1, 2, 98, 327, 49, 279, 195, 101, 330, 123, 352, 93, 323]  # with the cheekbones: these stay
SIDES = [61, 291, 78, 308, 212, 432, 192, 416, 58, 288]
ABOVE = [*INNER_TOP[1:-1], *OUTER_TOP[1:-1], *SIDES, *NOSE, 205, 425]
BELOW = [*INNER_BOTTOM[1:-1], *OUTER_BOTTOM[1:-1], *SIDES, *JAW[1:-1], 199, 211, 431, 93, 323]
MARGIN_CM = (1.2, 0, 1.2, 3.5)  # that moves around the jaw: left, up, right, down
COARSE = (40, 36)  # the maps are worked out at this size and enlarged
FADE_POINTS = 3  # of those, over which motion dies away at the edge
STIFFNESS = 0.03  # of the splines: points that nearly coincide must not fold the picture
CACHED_NUMBERS = 1_200_000  # to work on at once: more would leave the processor's cache
JOIN_WIDENING = 1.5  # the two maps' join is this many pixels softer for each pixel beyond a corner
TEETH_MARGIN_CM, PARTED_CM = 0.05, 0.15  # painted over around an open mouth; and the gap that counts as open
SEAM_SHADOW, SEAM_CM, LOWER_LIP_SHARPNESS = 0.5, 0.06, 1.6  # the dark line between shut lips


def thin_plate(points: Floats, values: Floats, at: Floats) -> Floats:
    """The smoothest functions through `values` [frames, n, k] at `points` [frames, n, 2], `at` [m, 2]."""

    def terms(where: Floats) -> tuple[Floats, Floats]:
        flat = np.concatenate([where, np.ones_like(where[..., :1])], -1)
        squared = np.concatenate([flat, np.square(where).sum(-1, keepdims=True)], -1) @ expanded
        np.maximum(squared, 1e-8, out=squared)
        squared *= np.log(squared)
        return squared, flat

    frames, count, _ = points.shape
    lengths = np.square(points).sum(2, keepdims=True)  # |a - b|² as one matrix product
    expanded = np.concatenate([-2 * points, lengths, np.ones_like(lengths)], 2).mT
    system = np.zeros((frames, count + 3, count + 3))
    system[:, :count] = np.concatenate(terms(points), 2)
    system[:, count:, :count] = system[:, :count, count:].mT
    system[:, range(count), range(count)] += STIFFNESS
    weights = np.linalg.solve(system, np.pad(values, ((0, 0), (0, 3), (0, 0)))).astype(np.float32)
    curved, flat = terms(at)
    return curved @ weights[:, :count] + flat @ weights[:, count:]


class JawWarp:
    def __init__(self, canvas: Canvas, points: Floats, mouth: Box, warmth: Floats) -> None:
        """`points` [478, 2] are the mesh, with the lips' edges where the picture has them."""
        pixels_per_cm = self._pixels_per_cm = canvas.pixels_per_cm
        self._points = points
        face = Box.around(points[JAW + NOSE], tuple(pixels_per_cm * cm for cm in MARGIN_CM))
        self.box = Box.around(np.array([*face, *mouth]).reshape(4, 2))
        self._x, self._y = self.box.axes()
        self._pixels = self.box.grid() - np.array(self.box[:2], np.float32)
        self._centre = points[UPPER_LIP]
        coarse = (self.box.grid(COARSE) - self._centre) / np.float32(pixels_per_cm)
        self._coarse = coarse.reshape(-1, 2)
        self._rim = coarse[np.ix_([0, COARSE[1] // 2, -1], [0, -1])].reshape(-1, 2)
        self._rim = np.vstack([self._rim, coarse[-1, 10:-9:10]])
        across, down = (
            smoothstep(np.minimum(np.arange(n), np.arange(n)[::-1]), 0, FADE_POINTS) for n in COARSE
        )
        self._fade = (down[:, None] * across)[..., None].astype(np.float32)
        self._source = self._without_teeth(self.box.of(canvas.image), warmth)

    def _without_teeth(self, image: Image, warmth: Floats) -> Image:
        """Paints an open mouth with its lips' colour, or a white line would show when they close."""
        top, bottom = (contour_heights(self._points[lip], self._x) for lip in (INNER_TOP, INNER_BOTTOM))
        margin = np.clip(
            bottom - top - TEETH_MARGIN_CM * self._pixels_per_cm, 0, TEETH_MARGIN_CM * self._pixels_per_cm + 1
        )
        parted = smoothstep(bottom - top, 0, PARTED_CM * self._pixels_per_cm)
        painted = push_pull_fill(
            image.astype(np.float32), 1 - coverage_between(top - margin, bottom + margin, self._y) * parted
        )
        # Shut lips meet in a dark line, which this picture lacks.
        into_lip = np.maximum(np.maximum(top - self._y, LOWER_LIP_SHARPNESS * (self._y - bottom)), 0)
        shadow = parted * np.exp(-into_lip / (SEAM_CM * self._pixels_per_cm + 0.5))
        painted[..., :3] *= (1 - SEAM_SHADOW * shadow[..., None]) ** warmth
        return painted.round().astype(np.uint8)

    def _shifts(self, targets: Floats, which: list[int]) -> Floats:
        """[frames, *COARSE[::-1], 2]: from each point to where its colour comes from."""
        rim = np.broadcast_to(self._rim, (len(targets), *self._rim.shape))
        points = np.hstack([(targets[:, which] - self._centre) / np.float32(self._pixels_per_cm), rim])
        shifts = np.hstack([self._points[which] - targets[:, which], 0 * rim])
        return thin_plate(points, shifts, self._coarse).reshape(-1, *COARSE[::-1], 2) * self._fade

    def __call__(self, targets: Floats) -> Image:
        """`self.box` of the canvas, with the mesh moved to each of `targets` [frames, 468, 2]."""
        aboves = self._shifts(targets, ABOVE)
        differences = self._shifts(targets, BELOW) - aboves
        top, bottom, beyond = (np.repeat(line, 2, axis=2) for line in Opening.of(targets, self._x))
        softness = 1 + JOIN_WIDENING * np.maximum(beyond, 0)
        starts = (top + bottom - softness) / 2  # [frames, 1, 2 * width], for x and y alike
        warps = np.empty((len(targets), *self._source.shape), np.uint8)
        count = max(1, CACHED_NUMBERS // self._pixels.size)
        for few in (slice(start, start + count) for start in range(0, len(targets), count)):
            source = resize_frames(differences[few], self.box.size)
            below = self._y - starts[few]
            below /= softness[few]
            source *= below.clip(0, 1, out=below).reshape(source.shape)
            source += resize_frames(aboves[few], self.box.size)
            source += self._pixels
            cv2.remap(
                self._source,
                stack_frames(source),
                None,
                cv2.INTER_LINEAR,
                stack_frames(warps[few]),
                cv2.BORDER_REPLICATE,
            )
        return warps
