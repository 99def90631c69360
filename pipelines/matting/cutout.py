"""Cuts out the foreground, with none of the old background's colour left at its edge."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, Integers, smoothstep
from talkface.pipelines.errors import InputError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.portrait import Portrait
from talkface.pipelines.matting.fine import fine_matte
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.image.raster import estimate_alpha, push_pull_fill, resize_to, sample

COLOUR_SIDE_PX = 400  # The colours on each side of the edge are estimated at this size.
COLOUR_STEP_PX = 16  # Both sides are multiples of this, because even sides are quicker to halve.
EDGE_FRACTION = 0.003  # Colour may move the matte's edge by this fraction of the picture's longer side.
PRIOR_LEVELS = 40  # Colours that are closer than this tell less about alpha than the network does.
MIN_ALPHA = 0.06  # A pixel with less becomes transparent.
MAX_ALPHA = 0.97  # A pixel with more becomes opaque.
MIN_FACE_COVERAGE = 0.9  # A matte that holds a smaller fraction of the face has failed.
FACE_CORE_SCALE = 0.9  # The mesh, shrunk to this scale, is opaque whatever the matte says.
ROW_POINTS = 1024  # Points are sampled in rows, since OpenCV samples no line that is longer than 32,767.


def cut_out_portrait(portrait: Portrait, models: Path | None = None) -> Portrait:
    """Returns the portrait with its `cutout`, or raises an `InputError` if the matte misses the face."""
    matte, face = fine_matte(portrait.image, models), face_core(portrait.face, portrait.image)
    if matte[face > 0].mean() < MIN_FACE_COVERAGE:
        raise InputError(
            "The background cannot be changed: the person in the portrait does not stand out from it."
        )
    return replace(portrait, cutout=cut_out(portrait.image, np.maximum(matte, face)))


def face_core(face: Face, image: Image) -> Floats:
    """Returns [height, width], which is 1 well inside the face, and 0 elsewhere."""
    assert face.mesh is not None
    points = face.mesh[:, :2]
    core = points.mean(0) + FACE_CORE_SCALE * (points - points.mean(0))
    return cv2.fillConvexPoly(np.zeros(image.shape[:2], np.float32), cv2.convexHull(core.astype(np.int32)), 1)


def cut_out(image: Image, matte: Floats) -> Image:
    """Returns the foreground in premultiplied RGBA. The matte, from 0 to 1, may be smaller than the image."""
    opacity = cv2.resize(cv2.convertScaleAbs(matte, alpha=255), size_of(image))
    kernel_px = 2 * max(1, round(EDGE_FRACTION * max(image.shape))) + 1
    blurred = cv2.blur(opacity, (kernel_px, kernel_px))
    cutout = cv2.copyTo(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), cv2.inRange(blurred, 255, 255))
    edge = cv2.findNonZero(cv2.inRange(blurred, 1, 254))
    if edge is None:
        return cutout
    x, y = edge.reshape(-1, 2).T.astype(np.intp)
    foreground, background = _unmixed_colours(image, matte, x, y)
    observed = image[y, x].astype(np.float32)
    prior, soft = opacity[y, x] / np.float32(255), blurred[y, x] / np.float32(255)

    # Where the two colours differ, a pixel's position between them tells its alpha better than the network.
    estimate, weight = estimate_alpha(observed, foreground, background, PRIOR_LEVELS)
    weight *= 4 * soft * (1 - soft) * np.minimum(2 * soft, 1) ** 2  # Clutter outside must not pass for hair.
    alpha = (weight * estimate + prior) / (weight + 1)
    alpha = ((alpha - MIN_ALPHA) / (MAX_ALPHA - MIN_ALPHA)).clip(0, 1)[:, None]

    # Forte and Pitié's estimate adds the foreground's share of what the mixture leaves unexplained.
    colour = (foreground + alpha * (observed - background - alpha * (foreground - background))).clip(0, 255)
    cutout[y, x] = np.hstack([colour * alpha, 255 * alpha]) + 0.5
    return cutout


def _unmixed_colours(image: Image, matte: Floats, x: Integers, y: Integers) -> list[Floats]:
    """Returns the foreground's and the background's colours [points, 3], spread from where they are pure."""
    scale = min(1, COLOUR_SIDE_PX / max(image.shape))
    size = (max(round(scale * side / COLOUR_STEP_PX), 1) * COLOUR_STEP_PX for side in size_of(image))
    small = resize_to(image, size).astype(np.float32)
    matte = cv2.resize(matte, size_of(small))
    rows = [
        np.resize((axis + 0.5) * (new / old) - 0.5, (len(axis) // ROW_POINTS + 1, ROW_POINTS))
        for axis, new, old in zip((x, y), size_of(small), size_of(image))
    ]
    pure_regions = [cv2.erode(smoothstep(side, 0.9, 1), np.ones((3, 3))) for side in (matte, 1 - matte)]
    return [sample(push_pull_fill(small, pure), *rows).reshape(-1, 3)[: len(x)] for pure in pure_regions]
