"""Models the teeth and the tongue as they look from the front, at any resolution.

No talking clip bares a whole row of teeth sharply, so they are drawn tooth by tooth. The pictures have no
colour of their own: they hold amounts of enamel and of flesh, which `interior` colours to suit each portrait.
Every function takes `across_cm` [width] from the middle of the mouth, and heights [height, width].
"""

from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, smoothstep


class Tooth(NamedTuple):
    width_cm: float  # This is as seen from the front, where the arch turns away.
    height_cm: float
    setback_cm: float  # Its biting edge falls this far short of that of the middle two.
    rounding_cm: float  # The edge falls this much further short at its two sides.
    light: float  # Teeth that are deeper in the mouth get less.


# Each row runs outwards from the middle: two incisors, the canine, two premolars and a molar.
UPPER_TEETH = (
    Tooth(0.84, 1.02, 0, 0.07, 1),
    Tooth(0.57, 0.86, 0.06, 0.11, 0.93),
    Tooth(0.46, 0.98, 0.04, 0.17, 0.86),
    Tooth(0.34, 0.82, 0.14, 0.13, 0.68),
    Tooth(0.28, 0.72, 0.22, 0.11, 0.48),
    Tooth(0.3, 0.62, 0.3, 0.1, 0.3),
)
LOWER_TEETH = (
    Tooth(0.48, 0.9, 0, 0.03, 0.9),
    Tooth(0.5, 0.9, 0.02, 0.04, 0.86),
    Tooth(0.46, 1, -0.03, 0.1, 0.76),
    Tooth(0.38, 0.9, -0.03, 0.1, 0.58),
    Tooth(0.3, 0.9, -0.08, 0.08, 0.42),
    Tooth(0.34, 0.9, -0.12, 0.06, 0.26),
)
ASYMMETRY = 0.025  # One side is this much wider and lighter than the other, as no real row is symmetric.
SEAM_CM = 0.03  # The shadow between two teeth falls off over this distance.
SEAM_DARKNESS = 0.2
SIDE_DARKNESS = 0.09  # A tooth curves away at its sides, where it loses this fraction of its light.
EDGE_CM = 0.16  # Enamel is translucent, and so darker, within this distance of the biting edge.
EDGE_DARKNESS = 0.13
GLOSS = 0.1  # A wet tooth has a highlight, which adds this fraction to its light.
GLOSS_SPREAD = (0.55, 0.3)  # It has these radii, as shares of half the tooth's width and of its height.
NECK_FLESH = 0.25  # Towards the gum, a tooth takes on this much of its colour.
GUM_DIP_CM = 0.34  # The gum reaches this much further between two teeth.
GUM_LIGHT = 0.85
UPPER_SHADOW_CM = 0.6  # The upper row shades what is behind it for this distance below its edge.
UPPER_SHADOW_DARKNESS = 0.42

# The tongue is a dome behind the lower teeth. Its light is a fraction of that of lit flesh.
TONGUE_RADII_CM = (1.8, 0.9)
TONGUE_SOFTNESS = (1.25, 0.35)  # It comes out of the dark between these multiples of its radii.
TONGUE_LIGHT = 0.72
TONGUE_GROOVE_CM = 0.3  # A groove of this half width runs down its middle.
TONGUE_GROOVE_DARKNESS = 0.14
TEETH_SHADOW_CM = 0.22  # Its tip dips behind the teeth, and darkens over this distance.
TEETH_SHADOW_DARKNESS = 0.4
THROAT_LIGHT = 0.17


def draw_upper_row(across_cm: AnyFloats, below_edge_cm: AnyFloats, softness_cm: float) -> Floats:
    """Returns [height, width, 3]: the amounts of enamel and of flesh, and the row's alpha.

    Heights are measured from the incisors' biting edge. Outlines are soft for `softness_cm` on each side.
    """
    row = _draw_row(UPPER_TEETH, across_cm, -below_edge_cm, softness_cm)
    shadow = UPPER_SHADOW_DARKNESS * smoothstep(below_edge_cm, UPPER_SHADOW_CM, 0)[..., None]
    alpha = row[..., 2:] + (1 - row[..., 2:]) * shadow
    return np.dstack([row[..., :2] * row[..., 2:] / (alpha + 1e-6), alpha]).astype(np.float32)


def draw_lower_jaw(across_cm: AnyFloats, below_edge_cm: AnyFloats, softness_cm: float) -> Floats:
    """Returns [height, width, 2]: the enamel and flesh of the lower row, the tongue and the throat."""
    row = _draw_row(LOWER_TEETH, across_cm, below_edge_cm, softness_cm)
    radius = np.hypot(across_cm / TONGUE_RADII_CM[0], below_edge_cm / TONGUE_RADII_CM[1])
    tongue = TONGUE_LIGHT * smoothstep(radius, *TONGUE_SOFTNESS)
    tongue *= 1 - TONGUE_GROOVE_DARKNESS * np.exp(-np.square(across_cm / TONGUE_GROOVE_CM))
    tongue *= 1 - TEETH_SHADOW_DARKNESS * smoothstep(below_edge_cm, -TEETH_SHADOW_CM, 0)
    behind = np.dstack([np.zeros_like(tongue), np.maximum(tongue, THROAT_LIGHT)])
    return (behind + (row[..., :2] - behind) * row[..., 2:]).astype(np.float32)


def _draw_row(
    teeth: tuple[Tooth, ...], across_cm: AnyFloats, to_gum_cm: AnyFloats, softness_cm: float
) -> Floats:
    """Returns a row's enamel, flesh and alpha. `to_gum_cm` runs from the biting edge towards the gum."""
    lopsided = 1 + ASYMMETRY * np.tanh(across_cm)
    outwards_cm = np.abs(across_cm) / lopsided
    ends_cm = np.cumsum([tooth.width_cm for tooth in teeth])
    index = np.minimum(np.searchsorted(ends_cm, outwards_cm), len(teeth) - 1)
    width_cm, height_cm, setback_cm, rounding_cm, _ = np.array(teeth)[index].T
    # This is 0 in the middle of each tooth, and 1 at its sides.
    sideways = np.minimum(np.abs(2 * (ends_cm[index] - outwards_cm) / width_cm - 1), 1)
    to_gum_cm = to_gum_cm - setback_cm
    inside_cm = to_gum_cm - rounding_cm * sideways ** (2 + 4 * width_cm)  # A wide tooth is squarer.
    alpha = smoothstep(inside_cm, -softness_cm, softness_cm) * smoothstep(
        outwards_cm, ends_cm[-1], ends_cm[-2]
    )

    # A seam that is finer than a pixel is spread over it, and so is fainter.
    seam_cm = np.hypot(SEAM_CM, softness_cm / 2)
    seam = SEAM_DARKNESS * SEAM_CM / seam_cm * np.exp(-np.square((1 - sideways) * width_cm / 2 / seam_cm))
    middles_cm = ends_cm - [tooth.width_cm / 2 for tooth in teeth]
    light = np.interp(outwards_cm, middles_cm, [tooth.light for tooth in teeth]) * lopsided
    shading = (1 - SIDE_DARKNESS * sideways**2) * (1 - EDGE_DARKNESS * smoothstep(inside_cm, EDGE_CM, 0))
    from_middle = np.hypot(sideways / GLOSS_SPREAD[0], (to_gum_cm / height_cm - 0.4) / GLOSS_SPREAD[1])
    shading *= 1 + GLOSS * np.exp(-np.square(from_middle))
    gum = smoothstep(to_gum_cm - height_cm + GUM_DIP_CM * sideways**2, -softness_cm, 2 * softness_cm)
    flesh = np.maximum(gum, NECK_FLESH * smoothstep(to_gum_cm, height_cm / 3, height_cm))
    enamel = (1 - flesh) * (1 - seam) * shading
    return np.dstack([light * enamel, light * GUM_LIGHT * (flesh + seam / 3), alpha]).astype(np.float32)
