"""Finds a pair of glasses on a canvas, so that the skin can move while their frame keeps its shape.

A frame is a thin, sharp line, so both searches look at the second difference down a column of the picture.
"""

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.faces import landmarks
from talkface.pipelines.media.image.raster import sample

BRIDGE_CONTRAST = 0.3  # A line across the nose with this fraction of the skin's light is a pair of glasses.
RIM_HEIGHTS_CM = np.arange(0, 2.2, 0.06)  # The upper rim is sought at these heights above the lids.
RIM_CONTRAST = 0.7  # It is the highest line with this share of the greatest contrast, since brows are softer.
RIM_PERCENTILE = 65  # The rim is arched, so this percentile of its heights is taken for its top.


def find_rim_height_cm(canvas: Canvas) -> float | None:
    """Returns how far above the upper lids the glasses reach, or None if the person wears none."""
    (x, top), bottom = canvas.mesh[landmarks.BETWEEN_BROWS, :2], canvas.mesh[landmarks.NOSE_BRIDGE, 1]
    columns = x + np.linspace(-0.4, 0.4, 5) * canvas.pixels_per_cm
    if _line_contrast(canvas, columns, np.linspace(top, bottom, 24)).mean(1).max() <= BRIDGE_CONTRAST:
        return None
    heights_cm: list[float] = []
    for lid in canvas.mesh[np.array(landmarks.UPPER_LIDS)]:
        rows = lid[:, 1].min() - RIM_HEIGHTS_CM * canvas.pixels_per_cm
        contrast = _line_contrast(canvas, np.linspace(lid[0, 0], lid[-1, 0], 24), rows)
        on_line = contrast >= RIM_CONTRAST * contrast.max(0)
        heights_cm.extend((on_line * RIM_HEIGHTS_CM[2:-2, None]).max(0))
    return float(np.percentile(heights_cm, RIM_PERCENTILE))


def _line_contrast(canvas: Canvas, columns: AnyFloats, rows: AnyFloats) -> Floats:
    """Returns [rows - 4, columns]: how sharp a level line each point lies on, as a share of the light."""
    colours = sample(canvas.image, columns, rows[:, None])[..., :3].astype(np.float32)
    return np.abs(colours[4:] + colours[:-4] - 2 * colours[2:-2]).mean(2) / (colours.mean() + 1e-3)
