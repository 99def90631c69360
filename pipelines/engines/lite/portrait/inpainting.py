"""Invents the background behind a person from patches of what is seen, so that its lines carry on."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.media.image.raster import alpha_blend, distance_inside, push_pull_fill

SEARCH_PIXELS_PER_CM = 4  # patches are matched at this scale, and copied at the picture's
RADIUS = 5  # of a patch, in those pixels
SIDE = 2 * RADIUS + 1
COMPARED_STEP = 2  # between the pixels of a patch that are compared
SPACING = 4  # between the patches that are laid
DEPTH_CM = 4.5  # how far into the hole they go; further in, colour is only spread
SOURCE_CM = 9  # how far from the hole they may come from
MAX_SOURCES = 8000
DISTANCE_COST = 1.5  # squared levels of mismatch that a patch's travelling one pixel is worth
GUESS_WEIGHT = 0.1  # of the spread colour, against what is seen: it keeps new edges out
SHIFT_LEVELS = 12  # the most that a patch is lightened or darkened to fit
ROUNDS = 6  # each lays the patches of one depth, and sees those before it


def inpaint(picture: Image, hole: Floats, pixels_per_cm: float) -> Image:
    """The picture with new content wherever `hole` [height, width] is true."""
    scale = min(1, SEARCH_PIXELS_PER_CM / pixels_per_cm)
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA).astype(np.float32)
    unknown = cv2.resize(hole.astype(np.float32), small.shape[1::-1], interpolation=cv2.INTER_AREA) > 0
    small = push_pull_fill(small, (~unknown).astype(np.float32))
    copies = _match(small, unknown, pixels_per_cm * scale)
    smooth = push_pull_fill(small, (~unknown).astype(np.float32))
    invented = cv2.resize(cv2.convertScaleAbs(smooth), picture.shape[1::-1])
    return np.where(hole[..., None], _lay(copies, picture, invented, scale), picture)


def _match(small: Floats, unknown: Floats, pixels_per_cm: float) -> list[tuple[Floats, Floats, Floats]]:
    """Each copy's target and source centres, as (row, column), and its change of colour.

    What is laid is written into `small`, and cleared from `unknown`.
    """
    whole = cv2.erode((~unknown).astype(np.uint8), np.ones((SIDE, SIDE)), borderValue=0) > 0
    sources = np.argwhere(whole & (distance_inside(~unknown) < SOURCE_CM * pixels_per_cm))
    if not len(sources):
        return []
    sources = sources[np.random.default_rng(0).permutation(len(sources))[:MAX_SOURCES]]
    patches = _patches(small, sources)
    terms = np.hstack([np.einsum("scp,scp->sp", patches, patches), patches.reshape(len(sources), -1)])

    depth = distance_inside(unknown)
    lattice = np.argwhere(depth[::SPACING, ::SPACING] > 0) * SPACING
    rounds = depth[*lattice.T] * ROUNDS // (DEPTH_CM * pixels_per_cm)
    copies = []
    for targets in (lattice[rounds == number] for number in range(ROUNDS)):
        if not len(targets):
            continue
        wanted, seen = (
            _patches(small, targets),
            _patches(np.where(unknown, GUESS_WEIGHT, 1).astype(np.float32)[..., None], targets),
        )
        seen /= seen.sum(2, keepdims=True) + 1e-6
        # The weighted squared difference, less what is the same for every source, as one product.
        cost = np.hstack([seen[:, 0], -2 * (wanted * seen).reshape(len(targets), -1)]) @ terms.T
        cost += _distances(DISTANCE_COST * targets, DISTANCE_COST * sources)
        best = cost.argmin(1)
        shifts = ((wanted - patches[best]) * seen).sum(2)
        shifts = shifts.clip(-SHIFT_LEVELS, SHIFT_LEVELS)
        laid = list(zip(targets, sources[best], shifts))
        reached = unknown & (depth <= depth[*targets.T].max())
        small[reached] = _lay(laid, small, small, 1)[reached]
        unknown &= ~reached
        copies += laid
    return copies


def _distances(first: Floats, second: Floats) -> Floats:
    """[len(first), len(second)], of points [n, 2]."""
    down, across = (np.subtract.outer(*axes, dtype=np.float32) for axes in zip(first.T, second.T))
    return cv2.magnitude(down, across, down)


def _patches(image: Floats, centres: Floats) -> Floats:
    """[centres, channels, compared pixels], with zeros outside the picture."""
    averaged = cv2.blur(image, (COMPARED_STEP, COMPARED_STEP)).reshape(image.shape)
    padded = np.pad(averaged, ((RADIUS, RADIUS), (RADIUS, RADIUS), (0, 0)))
    windows = sliding_window_view(padded, (SIDE, SIDE), axis=(0, 1))[..., ::COMPARED_STEP, ::COMPARED_STEP]
    return windows[*centres.T].reshape(len(centres), image.shape[2], -1)


def _lay(copies: list[tuple[Floats, Floats, Floats]], picture: Image, under: Image, scale: float) -> Image:
    """The copies from `picture`, blended over `under`. `scale` is the search's, against the picture's."""
    radius = int(RADIUS / scale)
    window = np.hanning(2 * radius + 3)[1:-1].astype(np.float32) ** 2
    window = np.outer(window, window)
    weights = cv2.merge([window] * 3)  # NumPy is slow to broadcast over so short an axis
    height, width, _ = picture.shape
    weight = np.zeros((height + 2 * radius + 1, width + 2 * radius + 1), np.float32)
    total = np.zeros((*weight.shape, 3), np.float32)
    for target, source, shift in copies:
        row, column = np.minimum((target + 0.5) / scale, (height, width)).astype(int)
        centre = np.array([row, column]) + np.round((source - target) / scale)
        patch = cv2.getRectSubPix(picture, window.shape, (float(centre[1]), float(centre[0])))
        part = np.s_[row : row + len(window), column : column + len(window)]
        total[part] += cv2.add(patch, (*shift.tolist(), 0), dtype=cv2.CV_32F) * weights
        weight[part] += window
    total, weight = (each[radius : radius + height, radius : radius + width] for each in (total, weight))
    colour = (total / cv2.merge([weight + 1e-6] * 3)).clip(0, 255).astype(under.dtype)
    return alpha_blend(under, colour, np.minimum(weight * 20, 1))
