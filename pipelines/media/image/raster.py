"""Small image operations that many stages share.

Several take a whole batch of frames, because threads contend for the interpreter lock at each call to OpenCV.
"""

from collections.abc import Iterable
from functools import cache
from math import ceil, floor
from typing import NamedTuple

import cv2
import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import NDArray

from talkface.pipelines.arrays import AnyFloats, Floats, Integers, Mask, ScalarT

LUMA: Floats = np.array([0.299, 0.587, 0.114], np.float32)  # These are BT.601's weights for RGB.
RESIDUAL_WEIGHT = 4  # This weighs a colour's squared distance from any mixture of two others.
CURVE_POINTS = 48  # A contour is smoothed into a curve of this many points.
CURVE_END_WEIGHT = 100  # This weight pins the fitted curve to the two ends of its contour.


class Box(NamedTuple):
    """A rectangle of whole pixels. The column `right` and the row `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, points: AnyFloats | Integers, margin: float | tuple[float, ...] | AnyFloats = 0) -> "Box":
        """Returns the box that holds `points`. `margin` is one number, or (left, top, right, bottom)."""
        margins = np.full(4, margin)
        low, high = points[:, :2].min(0) - margins[:2], points[:, :2].max(0) + margins[2:]
        return cls(*map(floor, low.tolist()), *(ceil(edge) + 1 for edge in high.tolist()))

    @property
    def size(self) -> tuple[int, int]:
        return self.right - self.left, self.bottom - self.top

    def within(self, other: "Box") -> "Box":
        """Returns the part of this box that lies inside `other`."""
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def relative_to(self, other: "Box") -> "Box":
        """Returns this box in the coordinates of an image that was cropped to `other`."""
        x, y = other.left, other.top
        return Box(self.left - x, self.top - y, self.right - x, self.bottom - y)

    def inset(self, x: AnyFloats, y: AnyFloats) -> AnyFloats:
        """Returns each point's distance from the nearest edge, which is negative outside the box."""
        return np.minimum(
            np.minimum(x - self.left, self.right - x), np.minimum(y - self.top, self.bottom - y)
        )

    def of(self, image: NDArray[ScalarT]) -> NDArray[ScalarT]:
        """Returns a view of this part of images [..., height, width, channels]."""
        return image[..., self.top : self.bottom, self.left : self.right, :]

    def axes(self, size: tuple[int, int] | None = None) -> tuple[Floats, Floats]:
        """Returns x [width] and y [height, 1] of the pixel centres, once the box is resized to `size`."""
        width, height = size or self.size
        x = _pixel_centres(self.left, self.right, width)
        return x, _pixel_centres(self.top, self.bottom, height)[:, None]

    def grid(self, size: tuple[int, int] | None = None) -> Floats:
        """Returns the same pixel centres as `axes`, as one array [height, width, 2]."""
        x, y = self.axes(size)
        grid = np.empty((len(y), len(x), 2), np.float32)
        grid[..., 0], grid[..., 1] = x, y
        return grid


def _pixel_centres(start: int, stop: int, count: int) -> Floats:
    centres = np.arange(count, dtype=np.float32) + np.float32(0.5)
    return np.float32(start - 0.5) + centres * np.float32((stop - start) / count)


def stack_frames(frames: NDArray[ScalarT]) -> NDArray[ScalarT]:
    """Joins frames [..., height, width, channels] into one tall image, which OpenCV takes in one call."""
    return frames.reshape(-1, *frames.shape[-2:])


def alpha_blend(under: NDArray[ScalarT], over: NDArray[ScalarT], alpha: AnyFloats) -> NDArray[ScalarT]:
    """Blends images [..., height, width, channels] by `alpha` [..., height, width], which must be float32."""
    alpha = stack_frames(alpha[..., None])
    return cv2.blendLinear(stack_frames(under), stack_frames(over), 1 - alpha, alpha).reshape(under.shape)


def blur(image: NDArray[ScalarT], sigma: float) -> NDArray[ScalarT]:
    return cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)


def distance_inside(inside: Mask | Integers | AnyFloats) -> Floats:
    """Returns each pixel's distance from the nearest pixel that is not `inside`."""
    return np.minimum(cv2.distanceTransform(inside.astype(np.uint8), cv2.DIST_L2, 5), sum(inside.shape))


def resize_to(image: NDArray[ScalarT], size: Iterable[int]) -> NDArray[ScalarT]:
    """Resizes an image without aliasing. Exact halvings are many times quicker than one area resize."""
    width, height = size
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return image if image.shape[:2] == (height, width) else cv2.resize(image, (width, height))


def resize_sharply(image: NDArray[ScalarT], size: Iterable[int]) -> NDArray[ScalarT]:
    """Resizes a picture that is to be shown, with the filter that keeps the most detail without aliasing."""
    width, height = size
    if image.shape[:2] == (height, width):
        return image
    interpolation = cv2.INTER_AREA if width < image.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(image, (width, height), interpolation=interpolation)


def limit_size(image: NDArray[ScalarT], side: int) -> NDArray[ScalarT]:
    """Shrinks an image until no side is longer than `side`. One that already fits is returned as it is."""
    scale = min(1, side / max(image.shape[:2]))
    return resize_to(image, (max(1, round(length * scale)) for length in image.shape[1::-1]))


def resize_frames(frames: NDArray[ScalarT], size: tuple[int, int]) -> NDArray[ScalarT]:
    """Resizes frames [frames, height, width, channels] in one call.

    When they are enlarged, a frame's first and last rows are mixed with those of its neighbours.
    """
    width, height = size
    interpolation = cv2.INTER_AREA if width < frames.shape[2] else cv2.INTER_LINEAR
    resized = cv2.resize(stack_frames(frames), (width, height * len(frames)), interpolation=interpolation)
    return resized.reshape(len(frames), height, width, -1)


def sample(image: NDArray[ScalarT], x: AnyFloats | Integers, y: AnyFloats | Integers) -> NDArray[ScalarT]:
    """Samples an image bilinearly at coordinates that broadcast to [..., height, width]."""
    x, y = (np.ascontiguousarray(axis, np.float32) for axis in np.broadcast_arrays(x, y))
    maps = x.reshape(-1, x.shape[-1]), y.reshape(-1, x.shape[-1])
    sampled = cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return sampled.reshape(x.shape + image.shape[2:])


def push_pull_fill(image: AnyFloats, known: AnyFloats) -> Floats:
    """Spreads colour smoothly from where `known` [height, width] is 1 to where it is 0. Both are float32."""
    height, width, channels = image.shape
    if max(height, width) <= 2:
        return np.broadcast_to(np.tensordot(known, image, 2) / (known.sum() + 1e-6), image.shape).copy()
    half = (width + 1) // 2, (height + 1) // 2
    # On even sides, bilinear interpolation takes the same means as area interpolation, and is much quicker.
    interpolation = cv2.INTER_AREA if width % 2 or height % 2 else cv2.INTER_LINEAR
    weight = cv2.resize(known, half, interpolation=interpolation)
    # Weights are repeated for each channel, because NumPy is slow to broadcast along so short an axis.
    colour = cv2.resize(image * cv2.merge([known] * channels), half, interpolation=interpolation)
    mean = colour / cv2.merge([weight + 1e-6] * channels)
    coarse = push_pull_fill(mean, np.minimum(4 * weight, 1))
    return alpha_blend(cv2.resize(coarse, (width, height)), image, known)


def estimate_alpha(
    observed: AnyFloats, foreground: AnyFloats, background: AnyFloats, prior_levels: float
) -> tuple[Floats, Floats]:
    """Returns the alpha that best explains each `observed` colour [points, 3], and a confidence in it.

    The confidence is 1 where foreground and background are `prior_levels` apart and explain the colour fully.
    """
    contrast, change = foreground - background, observed - background
    alpha = (_dot(change, contrast) / (_dot(contrast, contrast) + 1)).clip(0, 1)
    residual = change - alpha[:, None] * contrast
    variance = prior_levels**2 + RESIDUAL_WEIGHT * _dot(residual, residual)
    return alpha, _dot(contrast, contrast) / variance


def _dot(first: AnyFloats, second: AnyFloats) -> Floats:
    return np.einsum("pc,pc->p", first, second)


@cache
def _curve_matrix(points: int) -> AnyFloats:
    """Returns the matrix that maps a contour's points to a smooth curve with the same ends."""
    degree = points // 2 + 1
    weights = np.ones(points)
    weights[[0, -1]] = CURVE_END_WEIGHT
    fit = np.linalg.pinv(chebvander(np.linspace(-1, 1, points), degree) * weights[:, None]) * weights
    return chebvander(np.linspace(-1, 1, CURVE_POINTS), degree) @ fit


def contour_heights(points: AnyFloats, x: AnyFloats | Integers) -> Floats:
    """Returns the heights [..., len(x)] of smooth curves through `points` [..., n, 2].

    Each curve stays level beyond its ends.
    """
    curves = _curve_matrix(points.shape[-2]) @ points[..., :2]
    xs, ys = curves.reshape(-1, CURVE_POINTS, 2).transpose(2, 0, 1)
    xs = np.maximum.accumulate(xs, 1)
    offsets = np.arange(len(xs))[:, None] * 1e5  # With the curves far apart on one axis, one call does all.
    clipped: AnyFloats = np.clip(x, xs[:, :1], xs[:, -1:])
    heights = np.interp(clipped + offsets, (xs + offsets).ravel(), ys.ravel())
    return heights.astype(np.float32).reshape(*points.shape[:-2], -1)


def coverage_between(top: AnyFloats, bottom: AnyFloats, y: AnyFloats, softness: float = 1) -> Floats:
    """Returns how much of each pixel lies between two curves, which is exactly zero where they touch."""
    inside = np.minimum(bottom, y + softness / 2) - np.maximum(top, y - softness / 2)
    return np.maximum(inside / softness, 0)
