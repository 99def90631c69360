"""The person alone, with none of the old background's colour at the edge."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.errors import InputError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.portrait import Portrait
from talkface.pipelines.matting.fine import fine_matte
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.image.raster import estimate_alpha, limit_size, push_pull_fill, sample

COLOUR_SIDE = 400  # pixels, at which the colours on each side of the edge are found
EDGE_SHARE = 0.003  # of the picture's longer side: how far colour may move the network's edge
PRIOR_LEVELS = 40  # colours closer than this tell less than the network does
ALPHA_RANGE = (0.06, 0.97)  # what counts as none and as all of the person
FACE_COVERED = 0.9  # a matte that holds less of the face has seen no person
FACE_CORE = 0.9  # of the mesh's size, which is solid whatever the matte says


def cut_out_portrait(portrait: Portrait, models: Path | None = None) -> Portrait:
    matte, face = fine_matte(portrait.image, models), face_core(portrait.face, portrait.image)
    if matte[face > 0].mean() < FACE_COVERED:
        raise InputError(
            "The background cannot be changed: the person in the portrait does not stand out from it."
        )
    return replace(portrait, person=cut_out(portrait.image, np.maximum(matte, face)))


def face_core(face: Face, image: Image) -> Floats:
    """[height, width]: 1 well inside the face, and 0 elsewhere."""
    assert face.mesh is not None
    points = face.mesh[:, :2]
    core = points.mean(0) + FACE_CORE * (points - points.mean(0))
    return cv2.fillConvexPoly(np.zeros(image.shape[:2], np.float32), cv2.convexHull(core.astype(np.int32)), 1)


def cut_out(image: Image, matte: Floats) -> Image:
    """RGBA, its colour multiplied by alpha. The `matte`, from 0 to 1, may be smaller than the picture."""
    opacity = cv2.resize(cv2.convertScaleAbs(matte, alpha=255), size_of(image))
    reach = 2 * max(1, round(EDGE_SHARE * max(image.shape))) + 1
    soft = cv2.blur(opacity, (reach, reach))
    person = cv2.copyTo(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), cv2.inRange(soft, 255, 255))
    edge = cv2.findNonZero(cv2.inRange(soft, 1, 254))
    if edge is None:
        return person
    x, y = edge.reshape(-1, 2).T.astype(np.intp)
    near, behind = _colours_at(image, matte, x, y)
    seen, alpha, soft = (
        image[y, x].astype(np.float32),
        opacity[y, x] / np.float32(255),
        soft[y, x] / np.float32(255),
    )

    # Where the two colours differ, a pixel's place between them tells its alpha better than the network.
    share, evidence = estimate_alpha(seen, near, behind, PRIOR_LEVELS)
    evidence *= 4 * soft * (1 - soft) * np.minimum(2 * soft, 1) ** 2  # clutter outside must not pass for hair
    alpha = (evidence * share + alpha) / (evidence + 1)
    alpha = ((alpha - ALPHA_RANGE[0]) / (ALPHA_RANGE[1] - ALPHA_RANGE[0])).clip(0, 1)[:, None]

    # Forte and Pitié's estimate: the person's colour nearby, and its share of what the mixture leaves over.
    colour = (near + alpha * (seen - behind - alpha * (near - behind))).clip(0, 255)
    person[y, x] = np.hstack([colour * alpha, 255 * alpha]) + 0.5
    return person


def _colours_at(image: Image, matte: Floats, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The person's and the background's, each [points, 3], spread from where they are unmixed."""
    small = limit_size(image, COLOUR_SIDE).astype(np.float32)
    matte = cv2.resize(matte, size_of(small))
    # Rows of points, since OpenCV samples no line that is longer than 32,767.
    at = [
        np.resize((axis + 0.5) * (new / old) - 0.5, (len(axis) // 1024 + 1, 1024))
        for axis, new, old in zip((x, y), size_of(small), size_of(image))
    ]
    near, behind = (
        sample(push_pull_fill(small, cv2.erode(smoothstep(side, 0.9, 1), np.ones((3, 3)))), *at).reshape(
            -1, 3
        )[: len(x)]
        for side in (matte, 1 - matte)
    )
    return near, behind
