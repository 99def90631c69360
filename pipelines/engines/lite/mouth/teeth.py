"""What a portrait tells of its teeth: their colour, and the upper row itself where it smiles."""

from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.mouth.region import MouthRegion
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP, LOWER_LIDS, UPPER_LIDS, UPPER_LIP
from talkface.pipelines.media.image.raster import (
    LUMA,
    blur,
    contour_heights,
    coverage_between,
    push_pull_fill,
    sample,
)

PALER_THAN_LIPS = (0.01, 0.09)  # in green over red: from lip to tooth
GREY_LIPS = 0.9  # with so much green over red, colour cannot tell them from teeth
LIT_AGAINST_SKIN = (0.3, 0.6)  # in green: from shadow to tooth
OVER_WHITES, OVER_SKIN, BRIGHTEST = 1.08, 1.17, 0.9  # the light of the best lit teeth
SKIN_TINT, LIGHT_TINT = np.array([0.2, 0.2, 0.27]), np.array([0.2, 0.2, 0.3])  # powers of those two hues
INCISORS_CM = 1.2  # to each side of the middle
SHOWN_CM = (0.35, 1.15)  # the least of the upper row that is worth keeping, and the most that a smile bares
UPPER_ROW_CM = 0.8  # teeth this near the upper lip are the upper row
EDGE_BENDS = (0, 0.3, 0.6, 1)  # from the upper lip's curve to the lower's
EDGE_STEP_CM = 0.07  # to each side of an edge, where its contrast is read
LIP_MARGIN_CM = 0.05
EDGE_FADE_CM, OUTLINE_CM, CORNER_GAP_CM = (0.06, -0.02), (-0.08, -0.25), 0.3  # where the row's layer fades in


class OwnTeeth(NamedTuple):
    layer: Image  # RGBA, over the mouth's box
    edge: Floats  # [width]: the height of their biting edge
    colour: Floats


def teeth_probability(picture: Floats, palette: Floats) -> Floats:
    """From 0 to 1: how far each pixel [..., 3] is lit, and less red than the lips of `palette`."""
    skin, lips = palette + 0.02
    red, green = picture[..., 0] + 0.02, picture[..., 1] + 0.02
    lip_ratio = min(lips[1] / lips[0], skin[1] / skin[0])
    pale = smoothstep(green / red - lip_ratio, *PALER_THAN_LIPS) if lip_ratio < GREY_LIPS else 1
    return (pale * smoothstep(green / skin[1], *LIT_AGAINST_SKIN)).astype(np.float32)


def enamel(canvas: Canvas, skin: Floats) -> Floats:
    """The colour of teeth in this light. The whites of the eyes show the light whatever the skin."""
    middles = (canvas.mesh[np.array(UPPER_LIDS)[:, 1:-1]] + canvas.mesh[np.array(LOWER_LIDS)[:, 1:-1]]) / 2
    seen = sample(canvas.image, middles[..., 0], middles[..., 1])[..., :3].reshape(-1, 3) / 255
    whites = seen[np.argsort(seen @ LUMA)[-3:]].mean(0)
    light = min(max(OVER_WHITES * float(whites @ LUMA), OVER_SKIN * float(skin @ LUMA)), BRIGHTEST)
    hue = (skin + 1e-3) / (skin.max() + 1e-3)
    cast = np.clip(whites / (whites.max() + 1e-3), hue, 1)  # no further than the skin's: lenses may be tinted
    tint = hue**SKIN_TINT * cast**LIGHT_TINT
    return (light * tint / (tint @ LUMA)).clip(0, 1).astype(np.float32)


def own_teeth(canvas: Canvas, mouth: MouthRegion) -> OwnTeeth | None:
    """None if it shows too little of them."""
    (x, y), pixels_per_cm = mouth.axes, canvas.pixels_per_cm
    top, bottom = (contour_heights(mouth.points[lip], x) for lip in (INNER_TOP, INNER_BOTTOM))
    picture = mouth.box.of(canvas.image)[..., :3] / np.float32(255)
    middle = np.abs(x - mouth.points[UPPER_LIP, 0]) < INCISORS_CM * pixels_per_cm
    teeth = teeth_probability(picture, mouth.palette) * coverage_between(top, bottom, y)
    if (teeth * (y < top + UPPER_ROW_CM * pixels_per_cm))[:, middle].sum(0).mean() < SHOWN_CM[
        0
    ] * pixels_per_cm:
        return None
    light = picture @ LUMA * (1 + teeth) / 2
    edge = _biting_edge(light, top - y[0], bottom - y[0], middle, pixels_per_cm) + y[0]
    inset = LIP_MARGIN_CM * pixels_per_cm + 0.5
    known = coverage_between(
        top + inset, np.minimum(edge + EDGE_STEP_CM / 2 * pixels_per_cm, bottom - inset), y
    )
    if not (sure := (known * teeth > 0.5) & middle).any():
        return None  # too small to make out
    # Above the portrait's lip line, each tooth carries on upwards.
    rows = np.maximum(y, np.minimum(top + 2 * inset, (top + edge) / 2))
    picture = sample(push_pull_fill(picture, known), x - x[0], rows - y[0])
    cover = smoothstep(y - edge, EDGE_FADE_CM[0] * pixels_per_cm + 0.5, EDGE_FADE_CM[1] * pixels_per_cm - 0.5)
    cover *= smoothstep(bottom - top, 0, CORNER_GAP_CM * pixels_per_cm)
    cover *= np.maximum(
        smoothstep((y - edge) / pixels_per_cm, *OUTLINE_CM), blur(teeth, 0.5) ** 2
    )  # each tooth's own outline
    colour = np.percentile(picture[sure], 75, axis=0)
    return OwnTeeth(cv2.convertScaleAbs(np.dstack([picture, cover]), alpha=255), edge, colour)


def _biting_edge(light: Floats, top: Floats, bottom: Floats, middle: Floats, pixels_per_cm: float) -> Floats:
    """The arc, between the lips' own two, below which the picture darkens most."""
    depth = float((bottom - top)[middle].max())
    drops = np.arange(SHOWN_CM[0] * pixels_per_cm, min(depth + 1, SHOWN_CM[1] * pixels_per_cm), 0.5)
    arcs = np.array(
        [
            np.minimum(top + bend * (bottom - top - depth) + drop, bottom)
            for bend in EDGE_BENDS
            for drop in drops
        ]
    )
    light, step = blur(light, EDGE_STEP_CM / 2 * pixels_per_cm), EDGE_STEP_CM * pixels_per_cm
    above, below = (sample(light, np.arange(len(top)), arcs + shift) for shift in (-step, step))
    return arcs[(above - below)[:, middle].mean(1).argmax()].astype(np.float32)
