"""Turns the head in 3D, with the hair, neck and shoulders following, over a background that stays still.

The rig says where each point of a coarse grid goes. That forward warp is inverted, so that each point says
where its colour comes from, and is then enlarged to sample the texture at full size.
"""

import math

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Image, smoothstep
from talkface.pipelines.engines.lite.canvas import make_canvas
from talkface.pipelines.engines.lite.portrait.background import separate_person
from talkface.pipelines.engines.lite.portrait.edges import find_cut_edges
from talkface.pipelines.engines.lite.portrait.rig import HeadRig
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.faces.geometry import fit_head_transform, transform
from talkface.pipelines.faces.landmarks import NOSE_BASE
from talkface.pipelines.media.image.raster import Box, alpha_blend, sample, stack_frames
from talkface.pipelines.motion.motion import Motion

MOTION_RADIUS_CM = 19  # Nothing that is further than this from the face moves.
MOTION_FADE_CM = (2, 10)  # Motion fades in between these distances inside that limit.
MAX_TRAVEL_CM = 6  # The person's outline moves no further than this.
CANVAS_MARGIN_CM = 1.5  # The canvas reaches this far beyond the person.
GRID_STEP_CM = 0.45  # Motion is computed at points that are this far apart.
MIN_GRID_STEP_PIXELS = 4
MIN_SQUEEZE = 0.2  # A part of the picture that turns away keeps at least this fraction of its size.
BAND_PIXELS = 300_000  # A band of this size stays in the processor's cache.


class HeadWarp:
    """Splits a portrait into a still `background` and a `canvas` of the person, and poses the person.

    An RGBA portrait is taken to be the person alone, so its background is only the part of them that stays
    still.
    """

    def __init__(self, portrait: Image, mesh: Floats) -> None:
        pixels_per_cm = fit_head_transform(mesh)[0]
        picture_box = Box(0, 0, *portrait.shape[1::-1])
        motion_box = Box.around(mesh, MOTION_RADIUS_CM * pixels_per_cm)
        region = motion_box.within(picture_box)
        original = region.of(portrait)
        if portrait.shape[2] == 4:
            person, behind = original, np.zeros_like(original)
        else:
            person, behind = separate_person(original, mesh - (region.left, region.top, 0), pixels_per_cm)
        # At the edge of the region, where all motion has died away, both layers fade to the original picture.
        inset = motion_box.inset(*region.axes())
        layer, self.background = np.zeros((*portrait.shape[:2], 4), np.uint8), portrait.copy()
        region.of(layer)[:] = alpha_blend(np.zeros_like(person), person, smoothstep(inset, 0, pixels_per_cm))
        behind_alpha = smoothstep(inset, pixels_per_cm, MOTION_FADE_CM[0] * pixels_per_cm)
        region.of(self.background)[:] = alpha_blend(original, behind, behind_alpha)

        left, top, width, height = cv2.boundingRect(cv2.extractChannel(layer, 3))
        bounds = np.array([[left, top], [left + width, top + height]])
        self.canvas = make_canvas(layer, mesh, Box.around(bounds, CANVAS_MARGIN_CM * pixels_per_cm))
        self._box = Box.around(bounds, MAX_TRAVEL_CM * pixels_per_cm).within(region)

        step = self._step = max(MIN_GRID_STEP_PIXELS, round(GRID_STEP_CM * pixels_per_cm))
        # The grid has an extra cell on each side, because enlarging does not interpolate the outermost ones.
        columns, rows = (math.ceil(length / step) + 2 for length in self._box.size)
        corner = np.array([self._box.left, self._box.top]) - step
        grid = Box(*corner, *(corner + np.array([columns, rows]) * step)).grid((columns, rows))
        column, row = ((mesh[NOSE_BASE, :2] - corner) // step).clip(0, (columns - 1, rows - 1))
        self._nose_cell = int(column), int(row)
        mobility = smoothstep(motion_box.inset(*np.moveaxis(grid, -1, 0)) / pixels_per_cm, *MOTION_FADE_CM)
        room_cm = picture_box.inset(*mesh[:, :2].T).min() / pixels_per_cm
        self._rig = HeadRig(self.canvas, transform(grid, self.canvas.matrix), mobility, room_cm)
        self._cut_edges = find_cut_edges(layer[..., 3], grid, pixels_per_cm)
        first_x, first_y = grid[0, 0]
        self._grid_to_canvas = self.canvas.matrix @ [[step, 0, first_x], [0, step, first_y], [0, 0, 1]]
        # This is a small, generous mask of where the canvas has any of the person.
        kernel = np.ones((step * self.canvas.zoom * 3,) * 2, np.uint8)
        self._person_mask = cv2.dilate(self.canvas.image[..., 3], kernel)[::step, ::step].copy()

    def sampling_maps(self, motion: Motion) -> tuple[Floats, Image]:
        """Returns each grid point's source on the canvas, and a mask of the sources near the person.

        Their shapes are [frames, rows, columns, 2] and [frames, rows, columns].
        """
        in_pixels = self._rig.displacements(motion)
        in_cells = cv2.transform(stack_frames(in_pixels), np.linalg.inv(self._grid_to_canvas[:, :2]))
        source_cells = invert_warp(in_cells.reshape(in_pixels.shape), self._nose_cell)
        for edge in self._cut_edges:
            edge.pull_inside(source_cells)
        maps = cv2.transform(stack_frames(source_cells), self._grid_to_canvas).reshape(in_pixels.shape)
        return maps, sample(self._person_mask, *np.moveaxis(maps / self._step, -1, 0))

    def layers(self, texture: Image, coarse_map: AnyFloats, occupied: Image) -> list[Layer]:
        """Returns the person on one frame, in horizontal bands that skip the empty cells on either side."""
        layers, step, box = [], self._step, self._box
        rows = max(1, BAND_PIXELS // (box.size[0] * step))
        for row in range(0, len(coarse_map) - 2, rows):
            column, _, columns, _ = cv2.boundingRect(occupied[row + 1 : row + rows + 1, 1:-1])
            if columns:
                cells = coarse_map[row : row + rows + 2, column : column + columns + 2]
                left, top = box.left + column * step, box.top + row * step
                band_map = cv2.resize(cells, None, fx=step, fy=step)[step:-step, step:-step]
                band_map = band_map[: box.bottom - top, : box.right - left]
                image = cv2.remap(texture, band_map, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
                layers.append(Layer(image, left, top))
        return layers


def invert_warp(displacements: Floats, nose_cell: tuple[int, int]) -> Floats:
    """Returns where each grid point comes from, if each moves by `displacements` [frames, rows, columns, 2].

    It undoes the motion along the rows and then along the columns, which is exact however far the warp
    stretches. Where the warp would fold over, the part that is nearer `nose_cell` (a column and a row) stays
    in front.
    """
    source_x = _invert_lines(displacements[..., 0], nose_cell[0])
    down_columns = _sample_lines(displacements[..., 1], source_x).swapaxes(1, 2)
    source_y = _invert_lines(down_columns, nose_cell[1])
    return np.stack([_sample_lines(source_x.swapaxes(1, 2), source_y), source_y], -1).swapaxes(1, 2)


def _invert_lines(displacements: Floats, nose_index: int) -> Floats:
    """Inverts a one-dimensional warp for each line of `displacements` [..., length]."""
    length = displacements.shape[-1]
    lines = displacements.reshape(-1, length)
    starts = np.r_[-length, :length, 2 * length]  # A distant point is added at each end, to extrapolate.
    # Going outwards from the nose, a point that would fold over pushes its neighbour aside. Part of each
    # position is held back until afterwards, which keeps the points at least MIN_SQUEEZE apart.
    ends = np.pad(lines, ((0, 0), (1, 1)), "edge") + (1 - MIN_SQUEEZE) * starts
    after_nose, before_nose = ends[:, nose_index + 1 :], ends[:, nose_index + 1 :: -1]
    np.maximum.accumulate(after_nose, 1, out=after_nose)
    np.minimum.accumulate(before_nose, 1, out=before_nose)
    # The lines are placed end to end, so that one call interpolates them all.
    line_offsets = np.arange(len(lines))[:, None] * 8.0 * length
    ends += MIN_SQUEEZE * starts + line_offsets
    sources = np.interp(np.arange(length) + line_offsets, ends.ravel(), np.tile(starts, len(lines)))
    return sources.astype(np.float32).reshape(displacements.shape)


def _sample_lines(values: Floats, positions: Floats) -> Floats:
    """Interpolates each line of `values` [frames, lines, length] at that line's `positions`."""
    lines = values.reshape(-1, values.shape[-1])
    return sample(lines, positions.reshape(lines.shape), np.arange(len(lines))[:, None]).reshape(values.shape)
