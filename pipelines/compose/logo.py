"""Prepares a logo: trims it, sizes it for the frame, and keeps it legible on a plain background."""

from math import sqrt

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Image
from talkface.pipelines.compose.layers import flatten
from talkface.pipelines.compose.placement import Size
from talkface.pipelines.compose.windows import depth_inside
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.image.raster import LUMA

# These are in shorter sides of the frame. Logos of any shape cover about the area of the square.
SQUARE_SIDE = 0.11
MAX_WIDTH = 0.28
MAX_HEIGHT = 0.11
MIN_INK_ALPHA = 8  # A margin with no more alpha than this is trimmed.
MIN_CONTRAST_LEVELS = 96  # Ink that differs less than this from the background in every channel is lost.
MAX_LOST_INK = 0.25  # A logo that would lose more of its outline than this is put on a plate.
PLATE_MARGIN = 0.25  # The plate reaches this far past the logo, in shorter sides of the logo.
PLATE_LEVELS = (245, 24)  # The plate is this light on a dark background, and this dark on a light one.


def trim(logo: Image) -> Image:
    """Removes the transparent margins of an RGBA picture. Nothing is left of one that has no ink."""
    left, top, width, height = cv2.boundingRect((logo[..., 3] > MIN_INK_ALPHA).astype(np.uint8))
    return logo[top : top + height, left : left + width]


def logo_size(logo: Image, frame: Size) -> Size:
    width, height = size_of(logo)
    zoom = min(frame) * min(SQUARE_SIDE / sqrt(width * height), MAX_WIDTH / width, MAX_HEIGHT / height)
    return max(round(width * zoom / 2) * 2, 2), max(round(height * zoom / 2) * 2, 2)


def legible_on(logo: Image, colour: AnyFloats) -> Image:
    """Puts a logo on a plate if it would vanish against this RGB colour, as black text does on black."""
    solid = cv2.copyMakeBorder((logo[..., 3] > logo[..., 3].max() / 2).astype(np.uint8), *[1] * 4, 0)
    outline = logo[(solid > cv2.erode(solid, None))[1:-1, 1:-1]].astype(np.float32)
    contrast = np.abs(255 * outline[:, :3] / outline[:, 3:] - colour).max(1)
    if logo[..., 3].min() == 255 or (contrast < MIN_CONTRAST_LEVELS).mean() <= MAX_LOST_INK:
        return logo
    margin, level = round(PLATE_MARGIN * min(size_of(logo))), PLATE_LEVELS[int(colour @ LUMA > 127)]
    size = logo.shape[1] + 2 * margin, logo.shape[0] + 2 * margin
    coverage = np.clip(depth_inside(size, margin, 0) + 0.5, 0, 1)
    plate = (coverage[..., None] * (level, level, level, 255)).astype(np.uint8)
    return np.asarray(flatten([Layer(plate), Layer(logo, margin, margin)]))
