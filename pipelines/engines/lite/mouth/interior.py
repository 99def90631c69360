"""The inside of the mouth: real ones from the bank, in the portrait's light and behind its own teeth."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.mouth.bank import ORIGIN, PIXELS_PER_CM, SIZE, MouthShapes, bundled_bank
from talkface.pipelines.engines.lite.mouth.opening import Opening
from talkface.pipelines.engines.lite.mouth.region import MouthRegion
from talkface.pipelines.engines.lite.mouth.teeth import enamel, own_teeth
from talkface.pipelines.faces.landmarks import INNER_TOP, UPPER_LIP
from talkface.pipelines.media.image.raster import alpha_blend, contour_heights, sample, stack_frames
from talkface.pipelines.motion.motion import Lips

BELOW_LIPS_CM = 0.22  # the upper teeth's edge, from where shut lips meet
ARCH_DEPTH_CM, ARCH_BEND_PER_CM = 0.7, 0.2  # the teeth curve back from just behind the lips
BANK_MOUTH_CM = 5.2  # the width of the bank's own shut mouth
SIZES = (0.9, 1.1)  # of a portrait's teeth, against the bank's
OWN_HIDDEN_CM = 0.1  # own teeth that end this much above the usual place would stay behind the lip
TUCK_CM = 0.08  # the bank's upper teeth end so far above the portrait's own, which hide them
JAW_FROM_CM = (0.05, 0.35)  # below the upper teeth, where the bank's picture starts to follow the lower lip
TEETH_GAP_SHARE = 0.8  # the speech model's teacher took teeth in shadow for open space
LIP_SHADOW_CM, LIP_SHADOW = 0.3, 0.8  # how far the upper lip shades, and the light left just under it
NARROW_CM, NARROW_LIGHT = 0.5, 0.55  # less light gets through a gap below this; and the least that does
CORNER_CM = 0.7  # the light fades over this distance to each corner


class Interior:
    def __init__(self, canvas: Canvas, mouth: MouthRegion, rest: Floats) -> None:
        """`rest` [468, 2] is the mesh with the lips shut."""
        pixels_per_cm = self._pixels_per_cm = canvas.pixels_per_cm
        x, self._y = mouth.axes
        along = np.linspace(-4, 4, 81, dtype=np.float32)
        arch = np.column_stack([along, 0 * along, ARCH_DEPTH_CM + ARCH_BEND_PER_CM * np.minimum(along**2, 6)])
        arch = arch @ canvas.rotation.T * pixels_per_cm
        arch_x = np.maximum.accumulate(rest[UPPER_LIP, 0] + arch[:, 0])
        size = np.clip(
            np.ptp(rest[INNER_TOP, 0]) / pixels_per_cm / canvas.rotation[0, 0] / BANK_MOUTH_CM, *SIZES
        )
        across_cm = np.interp(x, arch_x, along) / size
        self._columns, self._middle = ORIGIN[0] + across_cm * PIXELS_PER_CM, int(np.abs(across_cm).argmin())
        # The bite is as level as the head, but half way to the line of the lips, which shows how it is seen.
        level = rest[UPPER_LIP, 1] + np.interp(x, arch_x, arch[:, 1] - arch[40, 1])
        edge = (contour_heights(rest[INNER_TOP], x) + level) / 2 + BELOW_LIPS_CM * pixels_per_cm

        colour, self._own = enamel(canvas, mouth.palette[0]), None
        own = own_teeth(canvas, mouth)
        if own and (own.edge - edge)[np.abs(across_cm) < 1].mean() > -OWN_HIDDEN_CM * pixels_per_cm:
            self._own, colour = own.layer, own.colour
            edge += (own.edge - edge)[self._middle] - TUCK_CM * pixels_per_cm
        self._edge = edge.astype(np.float32)
        # From the bank's two lights to RGB, and to how much is teeth.
        self._colours = np.column_stack([np.r_[colour, 1], np.r_[mouth.flesh, 0]]).astype(np.float32)
        self._shades = (255 * np.linspace(0, 1, 256)[:, None, None] ** np.r_[mouth.warmth, 0]).astype(
            np.uint8
        )
        self._black = tuple(np.r_[mouth.black * 255, 0].tolist())

    def draw(self, opening: Opening, lips: Lips, band: slice) -> Image:
        """[frames, height, width, 4] for a `band` of the mouth's box: RGB, and how much of it is teeth."""
        upper, lower = (
            (lip[:, 0, self._middle] - self._edge[self._middle]) / self._pixels_per_cm for lip in opening[:2]
        )
        blends = _blend(MouthShapes(upper, lower, TEETH_GAP_SHARE * lips.teeth_gap_cm, lips.width_cm))
        rows = (ORIGIN[1] + (self._y[band] - self._edge) / self._pixels_per_cm * PIXELS_PER_CM).clip(
            0, SIZE[1] - 1
        )
        lights = sample(
            stack_frames(blends), self._columns, rows + SIZE[1] * np.arange(len(lips))[:, None, None]
        )
        inside = cv2.convertScaleAbs(cv2.transform(stack_frames(lights), self._colours)).reshape(
            *lights.shape[:3], 4
        )
        if self._own is not None:
            own = np.broadcast_to(self._own[band], inside.shape)
            inside = alpha_blend(inside, own, own[..., 3] / np.float32(255))
        lit = cv2.multiply(stack_frames(inside), self._shade(opening, band), scale=1 / 255)
        return cv2.max(lit, self._black).reshape(inside.shape)

    def _shade(self, opening: Opening, band: slice) -> Image:
        """The lips shade what is behind them: under the upper one, at the corners, and in a narrow gap."""
        top, bottom, beyond = (lengths / self._pixels_per_cm for lengths in opening)
        columns = smoothstep(beyond, CORNER_CM, -CORNER_CM) * (
            NARROW_LIGHT + (1 - NARROW_LIGHT) * smoothstep(bottom - top, 0, NARROW_CM)
        )
        below_lip = ((self._y[band] / self._pixels_per_cm - top) / LIP_SHADOW_CM).clip(0, 1)
        light = (LIP_SHADOW + (1 - LIP_SHADOW) * below_lip) * (255 * columns)
        return cv2.LUT(
            cv2.cvtColor(stack_frames(light.astype(np.uint8)[..., None]), cv2.COLOR_GRAY2RGBA), self._shades
        )


def _blend(wanted: MouthShapes) -> Floats:
    """[frames, height, width, 2] at the bank's size. Each lower jaw is first moved to the wanted lip."""
    bank, shapes = bundled_bank()
    chosen, weights = bank.nearest(wanted.as_points())
    drop_cm = np.maximum(wanted.lower_lip_cm, JAW_FROM_CM[1])[:, None] - np.maximum(
        shapes.lower_lip_cm[chosen], JAW_FROM_CM[1]
    )
    y_cm = (np.arange(SIZE[1], dtype=np.float32) - ORIGIN[1]) / PIXELS_PER_CM
    share = smoothstep(y_cm, JAW_FROM_CM[0], JAW_FROM_CM[1] + np.maximum(drop_cm, 0)[..., None])
    rows = (np.arange(SIZE[1]) - drop_cm[..., None] * share * PIXELS_PER_CM).clip(0, SIZE[1] - 1)
    rows += chosen[..., None] * SIZE[1]
    moved = sample(stack_frames(np.asarray(bank.pictures)), np.arange(SIZE[0]), rows[..., None])
    return np.einsum("fk,fkyxc->fyxc", weights, moved.astype(np.float32))
