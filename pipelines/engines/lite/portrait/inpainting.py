"""Fills in the background behind a person by exemplar-based inpainting, so that its lines carry on.

The hole is first filled with smoothly spread colour. Then, in rounds that go from its edge inwards, each
patch of the hole is replaced by the visible patch that best matches what is known there so far. Patches are
matched in a reduced picture, and the same copies are finally made at full size.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from talkface.pipelines.arrays import AnyFloats, Floats, Image, Integers, Mask, ScalarT
from talkface.pipelines.media.image.raster import alpha_blend, distance_inside, push_pull_fill, resize_to

SEARCH_PIXELS_PER_CM = 4  # Patches are matched at this scale, and the pixels below are of this size.
PATCH_RADIUS_PIXELS = 5
PATCH_SHAPE = (2 * PATCH_RADIUS_PIXELS + 1,) * 2
PATCH_SPACING_PIXELS = 4  # Patches are placed this far apart, so they overlap.
COMPARISON_STRIDE_PIXELS = 2  # Only pixels that are this far apart are compared.
FILL_DEPTH_CM = 4.5  # Patches go this far into the hole. Further in, the spread colour stays.
ROUNDS = 6  # Each round fills one band of that depth.
MAX_SOURCE_DISTANCE_CM = 9  # Patches come from within this distance of the hole.
MAX_SOURCES = 8000
DISTANCE_COST = 1.5  # Each pixel that a patch travels costs as much as this many squared levels of mismatch.
UNKNOWN_WEIGHT = 0.1  # The spread colour counts this much in a match, which keeps new edges out.
SEAM_PIXELS = 2  # The fill is matched to the picture within this distance of the hole.
MAX_COLOUR_OFFSET_LEVELS = 12  # A patch may be lightened or darkened by this much to fit.


class PatchCopy(NamedTuple):
    """One patch to copy. Its centres are a row and a column of the reduced picture."""

    target: Integers
    source: Integers
    colour_offset: Floats  # RGB.


def inpaint(picture: Image, hole: Mask, pixels_per_cm: float) -> Image:
    """Returns the picture with new content wherever `hole` [height, width] is true."""
    scale = min(1, SEARCH_PIXELS_PER_CM / pixels_per_cm)
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA).astype(np.float32)
    unknown = cv2.resize(hole.astype(np.float32), small.shape[1::-1], interpolation=cv2.INTER_AREA) > 0
    small = push_pull_fill(small, (~unknown).astype(np.float32))
    around_hole = ~unknown & (distance_inside(~unknown) < SEAM_PIXELS)
    copies = _match_patches(small, unknown, pixels_per_cm * scale)
    # What the patches did not reach takes its colour from them.
    spread = push_pull_fill(small, (~unknown).astype(np.float32))
    base = cv2.resize(cv2.convertScaleAbs(spread), picture.shape[1::-1])
    filled = _match_surroundings(_paste_patches(copies, picture, base, scale), picture, around_hole)
    return np.where(hole[..., None], filled, picture)


def _match_surroundings(filled: Image, picture: Image, around_hole: Mask) -> Image:
    """Spreads the fill's error inwards from around the hole, or the person's outline would show in it."""
    error = resize_to(picture, around_hole.shape[::-1]).astype(np.float32) - resize_to(
        filled, around_hole.shape[::-1]
    )
    correction = push_pull_fill(error, around_hole.astype(np.float32)).round().astype(np.int16)
    return cv2.add(filled, cv2.resize(correction, picture.shape[1::-1]), dtype=cv2.CV_8U)


def _match_patches(small: Floats, unknown: Mask, pixels_per_cm: float) -> list[PatchCopy]:
    """Returns the copies that fill the hole. It also updates `small` and `unknown` with them."""
    fully_known = cv2.erode((~unknown).astype(np.uint8), np.ones(PATCH_SHAPE), borderValue=0) > 0
    sources = np.argwhere(fully_known & (distance_inside(~unknown) < MAX_SOURCE_DISTANCE_CM * pixels_per_cm))
    if not len(sources):
        return []
    sources = sources[np.random.default_rng(0).permutation(len(sources))[:MAX_SOURCES]]
    patches = _extract_patches(small, sources)
    source_terms = np.hstack([np.einsum("scp,scp->sp", patches, patches), patches.reshape(len(sources), -1)])

    depth = distance_inside(unknown)
    lattice = np.argwhere(depth[::PATCH_SPACING_PIXELS, ::PATCH_SPACING_PIXELS] > 0) * PATCH_SPACING_PIXELS
    rounds = depth[*lattice.T] * ROUNDS // (FILL_DEPTH_CM * pixels_per_cm)
    copies = []
    for targets in (lattice[rounds == number] for number in range(ROUNDS)):
        if not len(targets):
            continue
        current = _extract_patches(small, targets)
        confidence = np.where(unknown, UNKNOWN_WEIGHT, 1).astype(np.float32)
        weights = _extract_patches(confidence[..., None], targets)
        weights /= weights.sum(2, keepdims=True) + 1e-6
        # The cost is the sum of w (s - t)². Without w t², which no source changes, it is one matrix product.
        cost = np.hstack([weights[:, 0], -2 * (current * weights).reshape(len(targets), -1)]) @ source_terms.T
        cost += _pairwise_distances(DISTANCE_COST * targets, DISTANCE_COST * sources)
        best = cost.argmin(1)
        offsets = ((current - patches[best]) * weights).sum(2)
        offsets = offsets.clip(-MAX_COLOUR_OFFSET_LEVELS, MAX_COLOUR_OFFSET_LEVELS)
        new_copies = list(map(PatchCopy, targets, sources[best], offsets))
        filled = unknown & (depth <= depth[*targets.T].max())
        small[filled] = _paste_patches(new_copies, small, small, 1)[filled]
        unknown &= ~filled
        copies += new_copies
    return copies


def _pairwise_distances(first: AnyFloats, second: AnyFloats) -> Floats:
    """Returns the distances [n, m] between points [n, 2] and points [m, 2]."""
    down, across = (np.subtract.outer(*axes, dtype=np.float32) for axes in zip(first.T, second.T))
    return cv2.magnitude(down, across, down)


def _extract_patches(image: Floats, centres: Integers) -> Floats:
    """Returns the patches [centres, channels, compared pixels], with zeros outside the picture."""
    stride, radius = COMPARISON_STRIDE_PIXELS, PATCH_RADIUS_PIXELS
    averaged = cv2.blur(image, (stride, stride)).reshape(image.shape)
    padded = np.pad(averaged, ((radius, radius), (radius, radius), (0, 0)))
    windows = sliding_window_view(padded, PATCH_SHAPE, axis=(0, 1))[..., ::stride, ::stride]
    return windows[*centres.T].reshape(len(centres), image.shape[2], -1)


def _paste_patches(
    copies: list[PatchCopy], picture: NDArray[ScalarT], base: NDArray[ScalarT], scale: float
) -> NDArray[ScalarT]:
    """Copies patches of `picture` over `base` by overlap-add. They were matched at `scale` of its size."""
    radius = int(PATCH_RADIUS_PIXELS / scale)
    taper = np.hanning(2 * radius + 3)[1:-1].astype(np.float32) ** 2
    window = np.outer(taper, taper)
    rgb_window = cv2.merge([window] * 3)  # NumPy is slow to broadcast over so short an axis.
    height, width, _ = picture.shape
    weight = np.zeros((height + len(window), width + len(window)), np.float32)  # It is padded by the radius.
    total = np.zeros((*weight.shape, 3), np.float32)
    for target, source, colour_offset in copies:
        row, column = np.minimum((target + 0.5) / scale, (height, width)).astype(int)
        source_y, source_x = (np.array([row, column]) + np.round((source - target) / scale)).tolist()
        patch = cv2.getRectSubPix(picture, window.shape, (source_x, source_y))
        area = np.s_[row : row + len(window), column : column + len(window)]
        total[area] += cv2.add(patch, (*colour_offset.tolist(), 0), dtype=cv2.CV_32F) * rgb_window
        weight[area] += window
    total, weight = (padded[radius : radius + height, radius : radius + width] for padded in (total, weight))
    colour = (total / cv2.merge([weight + 1e-6] * 3)).clip(0, 255).astype(base.dtype)
    return alpha_blend(base, colour, np.minimum(weight * 20, 1))  # Only the outermost fringe is translucent.
