"""A matte that follows hair, from a large network."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, ramp
from talkface.pipelines.faces.matte import person_matte
from talkface.pipelines.faces.matte_network import INPUT, load_matte_network
from talkface.pipelines.raster import scaled_to

SIDE = 1024  # of the network's input; the lengths below are in its pixels
FOOTAGE_SIDE = 768  # takes 55% of the time. At 512 the network takes clutter for a part of the person
KEPT_MATTES = 4  # so that a batch or an avatar cuts its portrait out once
FINE_RANGE, ROUGH_RANGE = (0.08, 0.92), (0.3, 0.7)  # what counts as none and as all of the person
MOST_UNSURE = 0.3  # of the person; above it, as on some tight close-ups, the network has failed
HAIR_PIXELS = 40  # haze that is further from the solid person is background
EDGE_PIXELS = 30  # and what is deeper inside is solid
LEAST_PART = 0.1  # of the largest part's area; less is a speck of the background


def fine_matte(image: Image, models: Path | None = None, side: int = SIDE) -> Floats:
    """[height, width] from 0 to 1, of the people in the foreground. The network sees a square of `side`."""
    return scaled_to(_matte(scaled_to(image, (SIDE, SIDE)).tobytes(), models, side), image.shape[1::-1])


@lru_cache(KEPT_MATTES)
def _matte(pixels: bytes, models: Path | None, side: int) -> Floats:
    image = np.frombuffer(pixels, np.uint8).reshape(SIDE, SIDE, 3)
    planes = scaled_to(image, (side, side)).transpose(2, 0, 1)[None]
    seen = load_matte_network(models).run(None, {INPUT: planes})[0][0, 0]
    matte = ramp(scaled_to(seen, (SIDE, SIDE)), *FINE_RANGE)
    if np.count_nonzero((matte > 0.02) & (matte < 0.9)) > MOST_UNSURE * np.count_nonzero(matte > 0.02):
        matte = ramp(person_matte(image), *ROUGH_RANGE)
    return _cleaned(matte)


def _cleaned(matte: Floats) -> Floats:
    _, labels, stats, _ = cv2.connectedComponentsWithStats((matte > 0.5).astype(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    solid = np.r_[False, areas >= LEAST_PART * areas.max(initial=0)][labels]
    outside, inside = (
        np.minimum(cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, 3), SIDE)
        for part in (~solid, solid)
    )
    matte = matte * ramp(outside, HAIR_PIXELS, 0)
    return np.maximum(matte, ramp(inside, 0, EDGE_PIXELS))
