"""Reads what a portrait shows of its teeth: their colour, and the upper row itself if the person smiles.

The upper row is cut out down to its biting edge, and extended upwards for lips that rise higher than the
portrait's. Where no teeth show, their colour is estimated from the whites of the eyes and from the skin.
"""

from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Image, Mask, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.mouth.colours import teeth_probability
from talkface.pipelines.engines.lite.mouth.opening import inner_lip_heights
from talkface.pipelines.engines.lite.mouth.region import MouthRegion
from talkface.pipelines.faces.landmarks import LOWER_LIDS, UPPER_LIDS, UPPER_LIP
from talkface.pipelines.media.image.raster import LUMA, blur, coverage_between, push_pull_fill, sample

# These estimate the colour of teeth that are not seen.
GAIN_OVER_EYE_WHITES = 1.08  # The best lit teeth are at least this much lighter than the eyes' whites.
GAIN_OVER_SKIN = 1.24  # They are also at least this much lighter than the skin.
MAX_ENAMEL_LIGHT = 0.9  # They are never lighter than this fraction of white.
SKIN_TINT = np.array([0.2, 0.33, 0.33])  # They take on the skin's hue, raised to these powers.
LIGHT_TINT = np.array([0.2, 0.2, 0.3])  # They also take on the light's hue, raised to these.

# These govern how the upper row is cut out.
INCISORS_HALF_WIDTH_CM = 1.2
UPPER_ROW_CM = 0.8  # Teeth that are this near the upper lip belong to the upper row.
MIN_SHOWN_CM = 0.35  # A row that shows less of its height is not worth keeping.
MAX_SHOWN_CM = 1.15  # No smile bares more of it.
EDGE_BENDS = (0, 0.3, 0.6, 1)  # The biting edge may curve like the upper lip (0), the lower (1) or between.
EDGE_STEP_CM = 0.07  # An edge's contrast is read this far to each side of it.
LIP_MARGIN_CM = 0.05  # Pixels this near a lip are not used, since they may be partly lip.
EDGE_FADE_CM = (0.06, -0.02)  # The row fades in between these distances below its edge.
OUTLINE_CM = (-0.08, -0.25)  # Nearer the edge than this, only pixels with the colour of teeth are kept.
EXTENSION_FADE_CM = (-0.2, 0.1)  # The row fades in between these distances below the portrait's upper lip.
CORNER_GAP_CM = 0.3  # Towards the corners, the row fades out where the lips are nearer than this.


class UpperTeeth(NamedTuple):
    """The upper row, as the portrait shows it."""

    image: Image  # RGBA, of the size of the mouth's box.
    edge: Floats  # [width]: the biting edge's height on the canvas.
    colour: Floats  # RGB, from 0 to 1.


def estimate_enamel_colour(canvas: Canvas, skin: Floats) -> Floats:
    """Returns the colour of teeth in the portrait's light, which the eyes' whites show whatever the skin."""
    midlines = (canvas.mesh[np.array(UPPER_LIDS)[:, 1:-1]] + canvas.mesh[np.array(LOWER_LIDS)[:, 1:-1]]) / 2
    colours = sample(canvas.image, midlines[..., 0], midlines[..., 1])[..., :3].reshape(-1, 3) / 255
    whites = colours[np.argsort(colours @ LUMA)[-3:]].mean(0)
    light = max(GAIN_OVER_EYE_WHITES * float(whites @ LUMA), GAIN_OVER_SKIN * float(skin @ LUMA))
    skin_hue = (skin + 1e-3) / (skin.max() + 1e-3)
    # Lenses may be tinted, so the light is never taken to be more coloured than the skin.
    light_hue = np.clip(whites / (whites.max() + 1e-3), skin_hue, 1)
    tint = skin_hue**SKIN_TINT * light_hue**LIGHT_TINT
    return (min(light, MAX_ENAMEL_LIGHT) * tint / (tint @ LUMA)).clip(0, 1).astype(np.float32)


def extract_upper_teeth(canvas: Canvas, mouth: MouthRegion) -> UpperTeeth | None:
    """Cuts out the upper row, or returns None if the portrait shows too little of it."""
    x, y, pixels_per_cm = mouth.x, mouth.y, canvas.pixels_per_cm
    top, bottom = inner_lip_heights(mouth.points, x)
    picture = np.divide(mouth.box.of(canvas.image)[..., :3], 255, dtype=np.float32)
    incisors = np.abs(x - mouth.points[UPPER_LIP, 0]) < INCISORS_HALF_WIDTH_CM * pixels_per_cm
    teeth = teeth_probability(picture, mouth.palette) * coverage_between(top, bottom, y)
    upper_row = teeth * (y < top + UPPER_ROW_CM * pixels_per_cm)
    if upper_row[:, incisors].sum(0).mean() < MIN_SHOWN_CM * pixels_per_cm:
        return None
    light = picture @ LUMA * (1 + teeth) / 2
    edge = _find_biting_edge(light, top - y[0], bottom - y[0], incisors, pixels_per_cm) + y[0]
    inset = LIP_MARGIN_CM * pixels_per_cm + 0.5
    known_bottom = np.minimum(edge + EDGE_STEP_CM / 2 * pixels_per_cm, bottom - inset)
    known = coverage_between(top + inset, known_bottom, y)
    if not (surely_teeth := (known * teeth > 0.5) & incisors).any():
        return None  # The teeth are too small to make out.
    # Above the portrait's upper lip, each tooth is extended by repeating its top row.
    rows = np.maximum(y, np.minimum(top + 2 * inset, (top + edge) / 2))
    picture = sample(push_pull_fill(picture, known), x - x[0], rows - y[0])
    alpha = smoothstep(y - edge, EDGE_FADE_CM[0] * pixels_per_cm + 0.5, EDGE_FADE_CM[1] * pixels_per_cm - 0.5)
    alpha *= smoothstep(bottom - top, 0, CORNER_GAP_CM * pixels_per_cm)
    alpha *= smoothstep((y - top) / pixels_per_cm, *EXTENSION_FADE_CM)
    # Near the edge, each tooth keeps its own outline.
    alpha *= np.maximum(smoothstep((y - edge) / pixels_per_cm, *OUTLINE_CM), blur(teeth, 0.5) ** 2)
    colour = np.percentile(picture[surely_teeth], 75, axis=0)
    return UpperTeeth(cv2.convertScaleAbs(np.dstack([picture, alpha]), alpha=255), edge, colour)


def _find_biting_edge(
    light: AnyFloats, top: Floats, bottom: Floats, incisors: Mask, pixels_per_cm: float
) -> Floats:
    """Tries arcs of every depth and bend, and returns the one below which `light` falls most."""
    gap = float((bottom - top)[incisors].max())
    depths = np.arange(MIN_SHOWN_CM * pixels_per_cm, min(gap + 1, MAX_SHOWN_CM * pixels_per_cm), 0.5)
    curves = [top + bend * (bottom - top - gap) for bend in EDGE_BENDS]
    arcs = np.minimum([curve + depth for curve in curves for depth in depths], bottom)
    step = EDGE_STEP_CM * pixels_per_cm
    light = blur(light, step / 2)
    above, below = (sample(light, np.arange(len(top)), arcs + offset) for offset in (-step, step))
    return arcs[(above - below)[:, incisors].mean(1).argmax()].astype(np.float32)
