"""Turns the head in 3D, with hair, neck and shoulders following, over a background that stays still."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.canvas import make_canvas
from talkface.pipelines.engines.lite.portrait.background import separate
from talkface.pipelines.engines.lite.portrait.rig import Rig
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.faces.geometry import fit_head_transform, transform
from talkface.pipelines.faces.landmarks import NOSE_BASE
from talkface.pipelines.media.image.raster import Box, alpha_blend, sample, stack_frames
from talkface.pipelines.motion.motion import Motion

REACH_CM = 19  # nothing further than this from the face moves
FADE_CM = (2, 10)  # from the edge of that reach: where motion starts, and where it is whole
TRAVEL_CM = 6  # the furthest that the person's outline moves
MIRROR_CM = 4  # of the picture is mirrored beyond its edges, for when the person moves away from one
GRID_CM, MIN_GRID_PIXELS = 0.45, 4  # motion is worked out at points this far apart
MIN_SQUEEZE = 0.2  # of its size, that a part of the picture keeps as it turns away
BAND_PIXELS = 300_000  # a band stays in the processor's cache


class HeadWarp:
    def __init__(self, portrait: Image, mesh: Floats) -> None:
        """A `portrait` in RGBA is the person alone, and its background is whatever of them stays still."""
        pixels_per_cm = fit_head_transform(mesh)[0]
        whole, reach = Box(0, 0, *portrait.shape[1::-1]), Box.around(mesh, REACH_CM * pixels_per_cm)
        region = reach.within(whole)
        if portrait.shape[2] == 4:
            person, behind = region.of(portrait), np.zeros_like(region.of(portrait))
        else:
            person, behind = separate(region.of(portrait), mesh - (*region[:2], 0), pixels_per_cm)
        # All motion has died away before the layer fades out at the edge of its reach.
        inset = reach.inset(*region.axes())
        layer, self.background = np.zeros((*portrait.shape[:2], 4), np.uint8), portrait.copy()
        region.of(layer)[:] = alpha_blend(np.zeros_like(person), person, smoothstep(inset, 0, pixels_per_cm))
        region.of(self.background)[:] = alpha_blend(
            region.of(portrait), behind, smoothstep(inset, pixels_per_cm, FADE_CM[0] * pixels_per_cm)
        )

        left, top, width, height = cv2.boundingRect(cv2.extractChannel(layer, 3))
        outline = np.array([[left, top], [left + width, top + height]])
        self.canvas = make_canvas(layer, mesh, Box.around(outline, MIRROR_CM * pixels_per_cm))
        self._box = Box.around(outline, TRAVEL_CM * pixels_per_cm).within(region)

        step = self._step = max(MIN_GRID_PIXELS, round(GRID_CM * pixels_per_cm))
        # One more point on each side, since enlarging holds the outermost still.
        columns, rows = (-(-length // step) + 2 for length in self._box.size)
        corner = np.array(self._box[:2]) - step
        grid = Box(*corner, *(corner + np.array([columns, rows]) * step)).grid((columns, rows))
        column, row = ((mesh[NOSE_BASE, :2] - corner) // step).clip(0, (columns - 1, rows - 1))
        self._nose = int(column), int(row)
        free = smoothstep(reach.inset(*np.moveaxis(grid, -1, 0)) / pixels_per_cm, *FADE_CM)
        room_cm = whole.inset(*mesh[:, :2].T).min() / pixels_per_cm
        self._rig = Rig(self.canvas, transform(grid, self.canvas.matrix), free, room_cm)
        self._from_cells = self.canvas.matrix @ [
            [step, 0, grid[0, 0, 0]],
            [0, step, grid[0, 0, 1]],
            [0, 0, 1],
        ]
        # At the grid's scale, and generously: where the canvas has any of the person.
        cell = np.ones((step * self.canvas.zoom * 3,) * 2, np.uint8)
        self._person = cv2.dilate(self.canvas.image[..., 3], cell)[::step, ::step].copy()

    def sources(self, motion: Motion) -> tuple[Floats, Image]:
        """Where on the canvas each point of the grid comes from, and whether the person is near there.

        These are [frames, rows, columns, 2] and [frames, rows, columns].
        """
        shifts = self._rig.shifts(motion)
        in_cells = cv2.transform(stack_frames(shifts), np.linalg.inv(self._from_cells[:, :2]))
        sources = cv2.transform(
            stack_frames(invert(in_cells.reshape(shifts.shape), self._nose)), self._from_cells
        )
        sources = sources.reshape(shifts.shape)
        return sources, sample(self._person, *np.moveaxis(sources / self._step, -1, 0))

    def layers(self, texture: Image, sources: Floats, seen: Image) -> list[Layer]:
        """The person on one frame, in bands that leave out the background on either side."""
        layers, step, box = [], self._step, self._box
        rows = max(1, BAND_PIXELS // (box.size[0] * step))
        for row in range(0, len(sources) - 2, rows):
            column, _, columns, _ = cv2.boundingRect(seen[row + 1 : row + rows + 1, 1:-1])
            if columns:
                cells = sources[row : row + rows + 2, column : column + columns + 2]
                left, top = box.left + column * step, box.top + row * step
                source = cv2.resize(cells, None, fx=step, fy=step)[step:-step, step:-step]
                source = source[: box.bottom - top, : box.right - left]
                image = cv2.remap(texture, source, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
                layers.append(Layer(image, left, top))
        return layers


def invert(shifts: Floats, nose: tuple[int, int]) -> Floats:
    """Where each point of a grid comes from, if each goes by `shifts` [frames, rows, columns, 2].

    It undoes the motion along the rows and then along the columns, which is exact however far it stretches.
    """
    from_x = _invert_lines(shifts[..., 0], nose[0])
    down = _along_lines(shifts[..., 1], from_x).swapaxes(1, 2)
    from_y = _invert_lines(down, nose[1])
    return np.stack([_along_lines(from_x.swapaxes(1, 2), from_y), from_y], -1).swapaxes(1, 2)


def _invert_lines(shifts: Floats, nearest: int) -> Floats:
    """The same in one dimension, for each line of `shifts` [..., length]."""
    length = shifts.shape[-1]
    lines, starts = shifts.reshape(-1, length), np.r_[-length, :length, 2 * length]
    ends = np.pad(lines, ((0, 0), (1, 1)), "edge") + (1 - MIN_SQUEEZE) * starts
    # From the nose outwards, what would fold over pushes its neighbour aside instead.
    np.maximum.accumulate(ends[:, nearest + 1 :], 1, out=ends[:, nearest + 1 :])
    np.minimum.accumulate(ends[:, nearest + 1 :: -1], 1, out=ends[:, nearest + 1 :: -1])
    apart = np.arange(len(lines))[:, None] * 8.0 * length  # laid end to end, they need only one call
    ends += MIN_SQUEEZE * starts + apart
    sources = np.interp(np.arange(length) + apart, ends.ravel(), np.tile(starts, len(lines)))
    return sources.astype(np.float32).reshape(shifts.shape)


def _along_lines(values: Floats, places: Floats) -> Floats:
    """Each line of `values` [frames, lines, length] at its own `places`."""
    lines = values.reshape(-1, values.shape[-1])
    return sample(lines, places.reshape(lines.shape), np.arange(len(lines))[:, None]).reshape(values.shape)
