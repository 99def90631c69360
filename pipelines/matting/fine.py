"""A matte that follows hair, from a large network."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.matting.coarse import coarse_matte
from talkface.pipelines.matting.network import INPUT, load_matte_network
from talkface.pipelines.media.image.raster import resize_to

SIDE = 1024  # of the network's input; the lengths below are in its pixels
FOOTAGE_SIDE = 768  # takes 55% of the time. At 512 the network takes clutter for a part of the person
KEPT_MATTES = 4  # so that a batch or an avatar cuts its portrait out once
FINE_RANGE, ROUGH_RANGE = (0.08, 0.92), (0.3, 0.7)  # what counts as none and as all of the person
MAX_UNSURE = 0.3  # of the person; above it, as on some tight close-ups, the network has failed
HAIR_PIXELS = 40  # haze that is further from the solid person is background
EDGE_PIXELS = 30  # and what is deeper inside is solid
MIN_PART = 0.1  # of the largest part's area; less is a speck of the background
# A part that only the rough matte has is kept if it is so thick, so small against the person and so sure.
LOST_PIXELS, MAX_LOST, SURELY_LOST = 15, 0.2, 0.85


def fine_matte(image: Image, models: Path | None = None, side: int = SIDE) -> Floats:
    """[height, width] from 0 to 1, of the people in the foreground. The network sees a square of `side`."""
    return resize_to(_matte(resize_to(image, (SIDE, SIDE)).tobytes(), models, side), image.shape[1::-1])


@lru_cache(KEPT_MATTES)
def _matte(pixels: bytes, models: Path | None, side: int) -> Floats:
    image = np.frombuffer(pixels, np.uint8).reshape(SIDE, SIDE, 3)
    planes = resize_to(image, (side, side)).transpose(2, 0, 1)[None]
    seen = load_matte_network(models).run(None, {INPUT: planes})[0][0, 0]
    matte = smoothstep(resize_to(seen, (SIDE, SIDE)), *FINE_RANGE)
    rough = coarse_matte(image)
    if np.count_nonzero((matte > 0.02) & (matte < 0.9)) > MAX_UNSURE * np.count_nonzero(matte > 0.02):
        return _cleaned(smoothstep(rough, *ROUGH_RANGE))
    return _cleaned(np.maximum(matte, _lost_parts(matte > 0.5, rough) * smoothstep(rough, *ROUGH_RANGE)))


def _lost_parts(solid: Floats, rough: Floats) -> Floats:
    """1 around the shoulders and hands that the network dropped where the picture's bottom edge cuts them."""
    square = np.ones((LOST_PIXELS, LOST_PIXELS))
    lost = cv2.morphologyEx(((rough > 0.5) & ~solid).astype(np.uint8), cv2.MORPH_OPEN, square)
    _, labels = cv2.connectedComponents(lost)
    beside, parts = cv2.dilate(solid.astype(np.uint8), square) > 0, np.zeros_like(rough)
    for label in set(labels[-1].tolist()) - {0}:
        part = labels == label
        if beside[part].any() and part.sum() < MAX_LOST * solid.sum() and rough[part].mean() > SURELY_LOST:
            parts[part] = 1
    return cv2.blur(cv2.dilate(parts, square, iterations=3), square.shape)


def _cleaned(matte: Floats) -> Floats:
    _, labels, stats, _ = cv2.connectedComponentsWithStats((matte > 0.5).astype(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    solid = np.r_[False, areas >= MIN_PART * areas.max(initial=0)][labels]
    outside, inside = (
        np.minimum(cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, 3), SIDE)
        for part in (~solid, solid)
    )
    matte = matte * smoothstep(outside, HAIR_PIXELS, 0)
    return np.maximum(matte, smoothstep(inside, 0, EDGE_PIXELS))
