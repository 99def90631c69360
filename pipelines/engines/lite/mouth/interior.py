"""Draws the inside of the mouth.

The teeth and tongue of `anatomy` are wrapped on a dental arch, and given the portrait's colours. The upper
row is fixed to the skull, so it stays still while the lips move, and the portrait's own teeth cover it if it
shows them. The lower row and the tongue slide behind it with the jaw. Last, the lips cast a shadow.
"""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.mouth.anatomy import draw_lower_jaw, draw_upper_row
from talkface.pipelines.engines.lite.mouth.lips import measure_rounding
from talkface.pipelines.engines.lite.mouth.opening import MouthOpening
from talkface.pipelines.engines.lite.mouth.region import MouthRegion
from talkface.pipelines.engines.lite.mouth.teeth import estimate_enamel_colour, extract_upper_teeth
from talkface.pipelines.faces.landmarks import INNER_TOP, UPPER_LIP
from talkface.pipelines.media.image.raster import (
    LUMA,
    alpha_blend,
    blur,
    contour_heights,
    sample,
    stack_frames,
)
from talkface.pipelines.motion.motion import Lips

# These place the upper teeth.
EDGE_BELOW_LIPS_CM = 0.22  # Their biting edge lies this far below the line where closed lips meet.
ARCH_DEPTH_CM = 0.7  # The dental arch is a parabola that starts this far behind the lips.
ARCH_CURVATURE = 0.2  # It recedes by this many centimetres for each squared centimetre across.
MOUTH_WIDTH_CM = 5.2  # The modelled teeth suit a closed mouth of this width.
SCALE_RANGE = (0.9, 1.1)  # They are scaled to the portrait's mouth, within these limits.
MAX_EDGE_RISE_CM = 0.1  # A portrait's teeth that end further above the usual edge would stay behind the lip.
OVERLAP_CM = 0.03  # The modelled teeth end this far above the portrait's, which hide them.
SOFTNESS_CM = 0.04  # Their outlines are this soft, and never sharper than one of the portrait's pixels.
MAX_GRAIN = 0.04  # They get the portrait's grain, up to this deviation as a fraction of their light.

# These place the lower teeth.
OVERBITE_CM = 0.06  # In a bite, their edge is this far behind the upper row's.
MAX_LOWER_SHOWN_CM = 0.55  # The lower lip never bares more of them.
HIDDEN_DROP_CM = 0.45  # Behind a tucked or a rounded lower lip, they are this much lower.
HINGE_RELIEF = 0.09  # The jaw is hinged, so it drops this fraction less for each squared centimetre across.
TEETH_GAP_SCALE = 0.8  # The lip model overstates the gap, as its labels took teeth in shadow for open space.

# These govern the lips' shadow. Light is a fraction of the unshaded level.
LIP_SHADOW_CM = 0.3  # The upper lip shades this far down.
LIP_SHADOW_LIGHT = 0.8  # This much light is left just under it.
NARROW_GAP_CM = 0.5  # Less light gets through a gap below this.
NARROW_GAP_LIGHT = 0.55  # This much gets through the narrowest.
ROUNDED_LIGHT = 0.7  # This much gets down the tube that fully rounded lips make.
CORNER_SHADOW_CM = 0.7  # The light fades from this far inside each corner to as far beyond it.


class MouthInterior:
    """The inside of one canvas's mouth. `rest_mesh` [468, 2] is its mesh with the lips closed."""

    def __init__(self, canvas: Canvas, mouth: MouthRegion, rest_mesh: Floats) -> None:
        pixels_per_cm = self._pixels_per_cm = canvas.pixels_per_cm
        self._y = mouth.y
        # Projecting the arch tells which part of it each column of the canvas shows.
        along_cm = np.linspace(-4, 4, 81, dtype=np.float32)
        depth_cm = ARCH_DEPTH_CM + ARCH_CURVATURE * np.minimum(along_cm**2, 6)
        arch = np.column_stack([along_cm, 0 * along_cm, depth_cm]) @ canvas.rotation.T * pixels_per_cm
        arch_x = np.maximum.accumulate(rest_mesh[UPPER_LIP, 0] + arch[:, 0])
        width_cm = np.ptp(rest_mesh[INNER_TOP, 0]) / pixels_per_cm / canvas.rotation[0, 0]
        scale = np.clip(width_cm / MOUTH_WIDTH_CM, *SCALE_RANGE)
        across_cm = np.interp(mouth.x, arch_x, along_cm) / scale
        self._hinge = np.maximum(1 - HINGE_RELIEF * across_cm**2, 0.5).astype(np.float32)
        self._middle = int(np.abs(across_cm).argmin())
        # The biting edge curves half like the arch, and half like the lips, which show the angle of view.
        arch_y = rest_mesh[UPPER_LIP, 1] + np.interp(mouth.x, arch_x, arch[:, 1] - arch[len(arch) // 2, 1])
        lips_y = contour_heights(rest_mesh[INNER_TOP], mouth.x)
        edge = (lips_y + arch_y) / 2 + EDGE_BELOW_LIPS_CM * pixels_per_cm

        enamel_colour, own_teeth = estimate_enamel_colour(canvas, mouth.palette[0]), None
        teeth = extract_upper_teeth(canvas, mouth)
        if teeth and (edge - teeth.edge)[np.abs(across_cm) < 1].mean() < MAX_EDGE_RISE_CM * pixels_per_cm:
            enamel_colour, own_teeth = teeth.colour, teeth.image
            edge += (teeth.edge - edge)[self._middle] - OVERLAP_CM * pixels_per_cm
        self._edge = edge.astype(np.float32)
        # This matrix takes amounts of enamel and flesh to RGB and a teeth mask.
        colours = np.array([[*enamel_colour, 1], [*mouth.flesh_colour, 0]], np.float32)
        softness_cm = max(SOFTNESS_CM, canvas.zoom / pixels_per_cm)
        below_edge_cm = (mouth.y - self._edge) / pixels_per_cm / scale
        jaw = draw_lower_jaw(across_cm, below_edge_cm, softness_cm)
        grain = _make_grain(canvas, mouth)
        self._lower_jaw = cv2.convertScaleAbs(
            jaw @ colours * grain, alpha=255
        )  # Its teeth meet the upper row.
        row = draw_upper_row(across_cm, below_edge_cm, softness_cm)
        self._upper_row = cv2.convertScaleAbs(row[..., :2] @ colours * grain, alpha=255)
        self._upper_alpha = row[..., 2]
        if own_teeth is not None:
            own_alpha = np.divide(own_teeth[..., 3], 255, dtype=np.float32)
            self._upper_alpha = own_alpha + (1 - own_alpha) * self._upper_alpha
            self._upper_row = alpha_blend(self._upper_row, own_teeth, own_alpha / (self._upper_alpha + 1e-6))
        # This table takes a light level to a gain for each of those channels. The mask is never shaded.
        gains = np.linspace(0, 1, 256)[:, None, None] ** np.r_[mouth.shadow_gamma, 0]
        self._shadow_table = (255 * gains).astype(np.uint8)
        self._black_level = (*(mouth.black_level * 255).tolist(), 0)

    def draw(self, opening: MouthOpening, lips: Lips, rows: slice) -> Image:
        """Returns these `rows` of the mouth's box as [frames, rows, width, 4]: RGB and a teeth mask."""
        lip_heights = np.stack([opening.top, opening.bottom])[..., 0, self._middle]
        upper_cm, lower_cm = (lip_heights - self._edge[self._middle]) / self._pixels_per_cm
        drop_cm = np.maximum(upper_cm, 0) + TEETH_GAP_SCALE * lips.teeth_gap_cm - OVERBITE_CM
        drop_cm += HIDDEN_DROP_CM * np.maximum(lips.tuck, measure_rounding(lips))
        drop = np.maximum(drop_cm, lower_cm - MAX_LOWER_SHOWN_CM)[:, None, None] * self._pixels_per_cm
        jaw_rows = self._y[rows] - self._y[0] - drop * self._hinge
        interior = sample(self._lower_jaw, np.arange(len(self._hinge), dtype=np.float32), jaw_rows)
        upper_row, alpha = self._upper_row[rows], np.ascontiguousarray(self._upper_alpha[rows])
        for frame in interior:
            cv2.blendLinear(frame, upper_row, 1 - alpha, alpha, frame)
        shaded = cv2.multiply(stack_frames(interior), self._shadow(opening, lips, rows), scale=1 / 255)
        return cv2.max(shaded, self._black_level).reshape(interior.shape)

    def _shadow(self, opening: MouthOpening, lips: Lips, rows: slice) -> Image:
        """Returns stacked gains, out of 255, that darken the corners, a narrow gap and the opening's top."""
        top_cm, bottom_cm, beyond_corners_cm = (values / self._pixels_per_cm for values in opening)
        openness = smoothstep(bottom_cm - top_cm, 0, NARROW_GAP_CM)
        openness = np.maximum(openness, lips.tuck[:, None, None])  # Teeth on the lower lip are in the light.
        gap_light = NARROW_GAP_LIGHT + (1 - NARROW_GAP_LIGHT) * openness
        gap_light *= 1 - (1 - ROUNDED_LIGHT) * measure_rounding(lips)[:, None, None]
        column_light = smoothstep(beyond_corners_cm, CORNER_SHADOW_CM, -CORNER_SHADOW_CM) * gap_light
        below_lip = ((self._y[rows] / self._pixels_per_cm - top_cm) / LIP_SHADOW_CM).clip(0, 1)
        light = (LIP_SHADOW_LIGHT + (1 - LIP_SHADOW_LIGHT) * below_lip) * (255 * column_light)
        levels = stack_frames(light.astype(np.uint8)[..., None])
        return cv2.LUT(cv2.cvtColor(levels, cv2.COLOR_GRAY2RGBA), self._shadow_table)


def _make_grain(canvas: Canvas, mouth: MouthRegion) -> Floats:
    """Returns gains [height, width, 1] that vary as much as the finest detail of the skin around the lips."""
    light = (mouth.box.of(canvas.image)[..., :3] @ LUMA + 1).astype(np.float32)
    # A median leaves out the edges of the lips and of any creases.
    deviation = min(float(np.median(np.abs(light / blur(light, canvas.zoom) - 1))), MAX_GRAIN)
    height, width = light.shape
    noise = blur(np.random.default_rng(0).normal(size=(height, width)), canvas.zoom / 2)
    return (1 + deviation * noise / noise.std()).astype(np.float32)[..., None]
