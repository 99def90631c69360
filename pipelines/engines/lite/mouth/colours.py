"""Tells teeth from lips by their colour, since teeth are lit and less red."""

import numpy as np

from talkface.pipelines.arrays import Floats, smoothstep

# Each range runs from "not a tooth" to "surely a tooth".
PALENESS_RANGE = (0.01, 0.09)  # This is a pixel's ratio of green to red, less the lips' ratio.
BRIGHTNESS_RANGE = (0.3, 0.6)  # This is a pixel's green, as a fraction of the skin's.
GREY_LIPS_RATIO = 0.9  # Lips with this ratio of green to red cannot be told from teeth by their hue.


def teeth_probability(picture: Floats, palette: Floats) -> Floats:
    """Returns how surely each pixel [..., 3] is a tooth, from 0 to 1, given the skin's and lips' colours."""
    skin, lips = palette + 0.02
    red, green = picture[..., 0] + 0.02, picture[..., 1] + 0.02
    lip_ratio = min(lips[1] / lips[0], skin[1] / skin[0])
    pale = smoothstep(green / red - lip_ratio, *PALENESS_RANGE) if lip_ratio < GREY_LIPS_RATIO else 1
    return (pale * smoothstep(green / skin[1], *BRIGHTNESS_RANGE)).astype(np.float32)
