"""Estimates a matte that follows hair with a large network, and repairs its failures with the coarse one."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, Mask, smoothstep
from talkface.pipelines.matting.coarse import coarse_matte
from talkface.pipelines.matting.network import run_matte_network
from talkface.pipelines.media.image.raster import resize_to

SIDE_PX = 1024  # By default, the matte is computed as a square of this side.
FOOTAGE_SIDE_PX = 768  # This takes 55% of the time. At 512, the network takes clutter for foreground.
MAX_CACHED_MATTES = 4  # The cache lets a batch or an avatar cut its portrait out only once.


@dataclass(frozen=True)
class Cleanup:
    """How the network's output becomes a matte. Lengths are in pixels of the square of `SIDE_PX`."""

    # Each network's output is stretched so that these values become transparent and opaque.
    fine_range: tuple[float, float] = (0.08, 0.92)
    coarse_range: tuple[float, float] = (0.3, 0.7)
    # The network has failed, as on some tight close-ups, if more of the foreground is translucent.
    max_soft_fraction: float = 0.3
    hair_px: int = 40  # Haze that is further from the solid foreground is background.
    edge_px: int = 30  # What lies deeper inside the foreground is opaque.
    min_part_fraction: float = 0.1  # A part with less of the largest part's area is a speck of background.
    # A part that only the coarse matte has is restored if it is this thick, this small a fraction of the
    # foreground, and this opaque on average.
    min_missed_px: int = 15
    max_missed_fraction: float = 0.2
    min_missed_alpha: float = 0.78


CLEANUP = Cleanup()


def fine_matte(
    image: Image, models: Path | None = None, side: int = SIDE_PX, keep_memory: bool = False
) -> Floats:
    """Returns the foreground's matte [height, width], from 0 to 1.

    The network sees a square of `side`. `keep_memory` is as in `run_matte_network`.
    """
    pixels = resize_to(image, (SIDE_PX, SIDE_PX)).tobytes()  # Bytes can be a key of the cache.
    return resize_to(_square_matte(pixels, models, side, keep_memory), image.shape[1::-1])


@lru_cache(MAX_CACHED_MATTES)
def _square_matte(pixels: bytes, models: Path | None, side: int, keep_memory: bool) -> Floats:
    image = resize_to(np.frombuffer(pixels, np.uint8).reshape(SIDE_PX, SIDE_PX, 3), (side, side))
    coarse = coarse_matte(image)
    matte = smoothstep(run_matte_network(image, models, keep_memory), *CLEANUP.fine_range)
    fallback, visible = smoothstep(coarse, *CLEANUP.coarse_range), matte > 0.02
    if np.count_nonzero(visible & (matte < 0.9)) > CLEANUP.max_soft_fraction * np.count_nonzero(visible):
        return _clean(fallback)
    return _clean(np.maximum(matte, _missed_parts(matte > 0.5, coarse) * fallback))


def _missed_parts(solid: Mask, coarse: Floats) -> Floats:
    """Returns 1 around the shoulders and hands that the network missed where the bottom edge cuts them."""
    kernel = np.ones((round(CLEANUP.min_missed_px * len(solid) / SIDE_PX),) * 2)
    missed = cv2.morphologyEx(((coarse > 0.5) & ~solid).astype(np.uint8), cv2.MORPH_OPEN, kernel)
    _, labels = cv2.connectedComponents(missed)
    nearby, parts = cv2.dilate(solid.astype(np.uint8), kernel) > 0, np.zeros_like(coarse)
    for label in set(labels[-1].tolist()) - {0}:
        part = labels == label
        is_small = part.sum() < CLEANUP.max_missed_fraction * solid.sum()
        if is_small and nearby[part].any() and coarse[part].mean() > CLEANUP.min_missed_alpha:
            parts[part] = 1
    return cv2.blur(cv2.dilate(parts, kernel, iterations=3), kernel.shape)


def _clean(matte: Floats) -> Floats:
    """Removes specks and haze from the background, and makes the inside of the foreground opaque."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats((matte > 0.5).astype(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    solid = np.r_[False, areas >= CLEANUP.min_part_fraction * areas.max(initial=0)][labels]
    outside, inside = (
        np.minimum(cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, 3), SIDE_PX)
        for part in (~solid, solid)
    )
    scale = len(matte) / SIDE_PX
    without_haze = matte * smoothstep(outside, scale * CLEANUP.hair_px, 0)
    return np.maximum(without_haze, smoothstep(inside, 0, scale * CLEANUP.edge_px))
