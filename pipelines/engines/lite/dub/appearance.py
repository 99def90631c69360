"""Describes what sets each exemplar apart from others of its shape, such as how its teeth and tongue show.

Retrieval uses this as unit selection in speech synthesis uses a join cost: the next mouth should look like
the last, apart from the change of shape.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats
from talkface.pipelines.engines.lite.dub.exemplar import LIP_OUTLINE, Exemplar
from talkface.pipelines.media.image.raster import blur

THUMBNAIL_SIZE = (20, 12)
CELL_CM = 0.25  # This is the side of a thumbnail's pixel.
NEIGHBOURHOOD_UNITS = 1.5  # Exemplars whose features are about this near should look alike.
TYPICAL_UNITS = 1.2  # A typical exemplar's appearance is this far from theirs, in the units of a feature.


def describe_appearance(exemplars: Sequence[Exemplar], features: Doubles) -> Floats:
    """Returns [exemplars, pixels]: each one's thumbnail, less the mean of those with similar `features`."""
    thumbnails = np.array([_thumbnail(exemplar) for exemplar in exemplars], np.float32)
    nearness = np.exp(np.square(features[:, None] - features).sum(2) / (-2 * NEIGHBOURHOOD_UNITS**2))
    residuals = thumbnails - nearness @ thumbnails / nearness.sum(1, keepdims=True)
    typical = np.sqrt(np.square(residuals).sum(1).mean()) + 1  # Identical frames differ only by rounding.
    return (residuals * TYPICAL_UNITS / typical).astype(np.float32)


def _thumbnail(exemplar: Exemplar) -> AnyFloats:
    """Returns the grey levels around the middle of the lips, upright and flattened."""
    outline, (x, y) = exemplar.lips.points[LIP_OUTLINE], exemplar.axis * CELL_CM
    axes = np.array([[x, -y], [y, x]])
    corner = (outline.min(0) + outline.max(0) - axes @ np.subtract(THUMBNAIL_SIZE, 1)) / 2
    grey = blur(cv2.cvtColor(exemplar.lips.image, cv2.COLOR_RGB2GRAY), 0.4 * np.hypot(x, y))
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    return cv2.warpAffine(
        grey, np.c_[axes, corner], THUMBNAIL_SIZE, None, flags, cv2.BORDER_REPLICATE
    ).ravel()
