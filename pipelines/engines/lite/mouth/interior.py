"""Draws the inside of the mouth from the bundled bank of real mouths.

The exemplars nearest the wanted shape are blended, and wrapped on a dental arch that is fixed to the skull,
so the upper teeth stay still while the lips move. Their amounts of enamel and flesh are then given the
portrait's colours. The portrait's own upper teeth, if it shows them, go in front, and the lips cast a shadow.
"""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.mouth.bank import ORIGIN, PIXELS_PER_CM, SIZE, MouthShapes, bundled_bank
from talkface.pipelines.engines.lite.mouth.opening import MouthOpening
from talkface.pipelines.engines.lite.mouth.region import MouthRegion
from talkface.pipelines.engines.lite.mouth.teeth import estimate_enamel_colour, extract_upper_teeth
from talkface.pipelines.faces.landmarks import INNER_TOP, UPPER_LIP
from talkface.pipelines.media.image.raster import alpha_blend, contour_heights, sample, stack_frames
from talkface.pipelines.motion.motion import Lips

# These place the upper teeth.
EDGE_BELOW_LIPS_CM = 0.22  # Their biting edge lies this far below the line where closed lips meet.
ARCH_DEPTH_CM = 0.7  # The dental arch is a parabola that starts this far behind the lips.
ARCH_CURVATURE = 0.2  # It recedes by this many centimetres for each squared centimetre across.
BANK_MOUTH_WIDTH_CM = 5.2  # This is the width of the closed mouth from which the bank was made.
SCALE_RANGE = (0.9, 1.1)  # The bank's teeth are scaled to the portrait's mouth, within these limits.
MAX_EDGE_RISE_CM = 0.1  # A portrait's teeth that end further above the usual edge would stay behind the lip.
OVERLAP_CM = 0.08  # The bank's upper teeth end this far above the portrait's, which hide them.

# These fit exemplars to the wanted shape.
JAW_START_CM = 0.05  # From this far below the upper teeth, an exemplar starts to follow the lower lip.
JAW_FULL_CM = 0.35  # From this far, it follows it fully.
TEETH_GAP_SCALE = 0.8  # The lip model overstates the gap, as its labels took teeth in shadow for open space.

# These govern the lips' shadow. Light is a fraction of the unshaded level.
LIP_SHADOW_CM = 0.3  # The upper lip shades this far down.
LIP_SHADOW_LIGHT = 0.8  # This much light is left just under it.
NARROW_GAP_CM = 0.5  # Less light gets through a gap below this.
NARROW_GAP_LIGHT = 0.55  # This much gets through the narrowest.
CORNER_SHADOW_CM = 0.7  # The light fades from this far inside each corner to as far beyond it.


class MouthInterior:
    """The inside of one canvas's mouth. `rest_mesh` [468, 2] is its mesh with the lips closed."""

    def __init__(self, canvas: Canvas, mouth: MouthRegion, rest_mesh: Floats) -> None:
        pixels_per_cm = self._pixels_per_cm = canvas.pixels_per_cm
        self._y = mouth.y
        # Projecting the arch tells which column of the bank each column of the canvas shows.
        along_cm = np.linspace(-4, 4, 81, dtype=np.float32)
        depth_cm = ARCH_DEPTH_CM + ARCH_CURVATURE * np.minimum(along_cm**2, 6)
        arch = np.column_stack([along_cm, 0 * along_cm, depth_cm]) @ canvas.rotation.T * pixels_per_cm
        arch_x = np.maximum.accumulate(rest_mesh[UPPER_LIP, 0] + arch[:, 0])
        width_cm = np.ptp(rest_mesh[INNER_TOP, 0]) / pixels_per_cm / canvas.rotation[0, 0]
        scale = np.clip(width_cm / BANK_MOUTH_WIDTH_CM, *SCALE_RANGE)
        across_cm = np.interp(mouth.x, arch_x, along_cm) / scale
        self._bank_columns = ORIGIN[0] + across_cm * PIXELS_PER_CM
        self._middle = int(np.abs(across_cm).argmin())
        # The biting edge curves half like the arch, and half like the lips, which show the angle of view.
        arch_y = rest_mesh[UPPER_LIP, 1] + np.interp(mouth.x, arch_x, arch[:, 1] - arch[len(arch) // 2, 1])
        lips_y = contour_heights(rest_mesh[INNER_TOP], mouth.x)
        edge = (lips_y + arch_y) / 2 + EDGE_BELOW_LIPS_CM * pixels_per_cm

        enamel_colour, self._upper_teeth = estimate_enamel_colour(canvas, mouth.palette[0]), None
        teeth = extract_upper_teeth(canvas, mouth)
        if teeth and (edge - teeth.edge)[np.abs(across_cm) < 1].mean() < MAX_EDGE_RISE_CM * pixels_per_cm:
            enamel_colour, self._upper_teeth = teeth.colour, teeth.image
            edge += (teeth.edge - edge)[self._middle] - OVERLAP_CM * pixels_per_cm
        self._edge = edge.astype(np.float32)
        # This matrix takes amounts of enamel and flesh to RGB and a teeth mask.
        self._colours = np.column_stack([[*enamel_colour, 1], [*mouth.flesh_colour, 0]]).astype(np.float32)
        # This table takes a light level to a gain for each of those channels. The mask is never shaded.
        gains = np.linspace(0, 1, 256)[:, None, None] ** np.r_[mouth.shadow_gamma, 0]
        self._shadow_table = (255 * gains).astype(np.uint8)
        self._black_level = (*(mouth.black_level * 255).tolist(), 0)

    def draw(self, opening: MouthOpening, lips: Lips, rows: slice) -> Image:
        """Returns these `rows` of the mouth's box as [frames, rows, width, 4]: RGB and a teeth mask."""
        lip_heights = np.stack([opening.top, opening.bottom])[..., 0, self._middle]
        upper_cm, lower_cm = (lip_heights - self._edge[self._middle]) / self._pixels_per_cm
        wanted = MouthShapes(upper_cm, lower_cm, TEETH_GAP_SCALE * lips.teeth_gap_cm, lips.width_cm)
        blends = stack_frames(_blend_exemplars(wanted))
        bank_rows = ORIGIN[1] + (self._y[rows] - self._edge) / self._pixels_per_cm * PIXELS_PER_CM
        # The blends are sampled as one tall picture, in which each frame starts at its own row.
        first_rows = SIZE[1] * np.arange(len(lips))[:, None, None]
        amounts = sample(blends, self._bank_columns, bank_rows.clip(0, SIZE[1] - 1) + first_rows)
        interior = cv2.convertScaleAbs(cv2.transform(stack_frames(amounts), self._colours))
        interior = interior.reshape(*amounts.shape[:3], 4)
        if self._upper_teeth is not None:
            teeth = np.broadcast_to(self._upper_teeth[rows], interior.shape)
            interior = alpha_blend(interior, teeth, teeth[..., 3] / np.float32(255))
        shaded = cv2.multiply(stack_frames(interior), self._shadow(opening, rows), scale=1 / 255)
        return cv2.max(shaded, self._black_level).reshape(interior.shape)

    def _shadow(self, opening: MouthOpening, rows: slice) -> Image:
        """Returns stacked gains, out of 255, that darken the corners, a narrow gap and the opening's top."""
        top_cm, bottom_cm, beyond_corners_cm = (values / self._pixels_per_cm for values in opening)
        openness = smoothstep(bottom_cm - top_cm, 0, NARROW_GAP_CM)
        gap_light = NARROW_GAP_LIGHT + (1 - NARROW_GAP_LIGHT) * openness
        column_light = smoothstep(beyond_corners_cm, CORNER_SHADOW_CM, -CORNER_SHADOW_CM) * gap_light
        below_lip = ((self._y[rows] / self._pixels_per_cm - top_cm) / LIP_SHADOW_CM).clip(0, 1)
        light = (LIP_SHADOW_LIGHT + (1 - LIP_SHADOW_LIGHT) * below_lip) * (255 * column_light)
        levels = stack_frames(light.astype(np.uint8)[..., None])
        return cv2.LUT(cv2.cvtColor(levels, cv2.COLOR_GRAY2RGBA), self._shadow_table)


def _blend_exemplars(wanted: MouthShapes) -> Floats:
    """Returns the amounts of enamel and flesh [frames, height, width, 2], at the size of the bank's pictures.

    Each exemplar's lower jaw is first moved to the wanted lower lip, so that the lower teeth line up.
    """
    bank, shapes = bundled_bank()
    indices, weights = bank.nearest(wanted.features())
    exemplar_lip_cm = np.maximum(shapes.lower_lip_cm[indices], JAW_FULL_CM)
    drop_cm = (np.maximum(wanted.lower_lip_cm, JAW_FULL_CM)[:, None] - exemplar_lip_cm)[..., None]
    y_cm = (np.arange(SIZE[1], dtype=np.float32) - ORIGIN[1]) / PIXELS_PER_CM
    on_jaw = smoothstep(y_cm, JAW_START_CM, JAW_FULL_CM + np.maximum(drop_cm, 0))
    rows = (np.arange(SIZE[1]) - drop_cm * on_jaw * PIXELS_PER_CM).clip(0, SIZE[1] - 1)
    rows += indices[..., None] * SIZE[1]  # The exemplars are sampled as one tall picture.
    aligned = sample(stack_frames(np.asarray(bank.exemplars)), np.arange(SIZE[0]), rows[..., None])
    return np.einsum("fk,fkyxc->fyxc", weights, aligned.astype(np.float32))
