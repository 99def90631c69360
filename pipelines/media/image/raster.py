"""Small picture helpers that the stages share.

Many take a whole window of frames: threads queue for the interpreter at each call, so few calls are best.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.polynomial.chebyshev import chebvander

from talkface.pipelines.arrays import Floats, Image

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
UNEXPLAINED_WEIGHT = 4  # of a colour's distance from any mixture of two others


class Box(NamedTuple):
    """Whole pixels; `right` and `bottom` are outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, points: Floats, margin: float | tuple[float, ...] | Floats = 0) -> "Box":
        """`margin` is one number, or (left, top, right, bottom)."""
        margins = np.broadcast_to(margin, 4)
        low, high = points[:, :2].min(0) - margins[:2], points[:, :2].max(0) + margins[2:]
        return cls(*map(int, np.floor(low)), *map(int, np.ceil(high) + 1))

    @property
    def size(self) -> tuple[int, int]:
        return self.right - self.left, self.bottom - self.top

    def within(self, other: "Box") -> "Box":
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def inset(self, x: Floats, y: Floats) -> Floats:
        """How far points are inside it."""
        return np.minimum(
            np.minimum(x - self.left, self.right - x), np.minimum(y - self.top, self.bottom - y)
        )

    def of(self, image: Image) -> Image:
        """A view of this part of pictures [..., height, width, channels]."""
        return image[..., self.top : self.bottom, self.left : self.right, :]

    def axes(self, size: tuple[int, int] | None = None) -> tuple[Floats, Floats]:
        """x [width] and y [height, 1] of the pixel centres, once the box is resized to `size`."""
        x, y = (
            start - 0.5 + (np.arange(count, dtype=np.float32) + 0.5) * (length / count)
            for start, length, count in zip(self[:2], self.size, size or self.size)
        )
        return x, y[:, None]

    def grid(self, size: tuple[int, int] | None = None) -> Floats:
        """[height, width, 2] of the same."""
        return np.stack(np.broadcast_arrays(*self.axes(size)), -1)


def stack_frames(frames: Floats) -> Floats:
    """[..., height, width, channels] -> one picture for OpenCV, with the frames one under another."""
    return frames.reshape(-1, *frames.shape[-2:])


def alpha_blend(under: Floats, over: Floats, amount: Floats) -> Floats:
    """Pictures [..., height, width, channels], by `amount` [..., height, width]."""
    amount = stack_frames(amount[..., None])
    return cv2.blendLinear(stack_frames(under), stack_frames(over), 1 - amount, amount).reshape(under.shape)


def blur(image: Floats, sigma: float) -> Floats:
    return cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)


def distance_inside(inside: Floats) -> Floats:
    """Each pixel's distance from the nearest that is not `inside`."""
    return np.minimum(cv2.distanceTransform(inside.astype(np.uint8), cv2.DIST_L2, 5), sum(inside.shape))


def resize_to(image: Floats, size: Iterable[int]) -> Floats:
    """A resize that does not alias. Exact halvings are many times quicker than one area resize."""
    width, height = size
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return image if image.shape[:2] == (height, width) else cv2.resize(image, (width, height))


def limit_size(image: Floats, side: int) -> Floats:
    """With no side above `side`. It may be the same array."""
    scale = min(1, side / max(image.shape[:2]))
    return resize_to(image, (max(1, round(length * scale)) for length in image.shape[1::-1]))


def resize_frames(frames: Floats, size: tuple[int, int]) -> Floats:
    """[frames, height, width, channels]. Enlarging mixes a frame's outermost rows with the next's."""
    how = cv2.INTER_AREA if size[0] < frames.shape[2] else cv2.INTER_LINEAR
    resized = cv2.resize(stack_frames(frames), (size[0], size[1] * len(frames)), interpolation=how)
    return resized.reshape(len(frames), size[1], size[0], -1)


def sample(image: Floats, x: Floats, y: Floats) -> Floats:
    """The image at coordinates that broadcast to [..., height, width]."""
    x, y = (np.ascontiguousarray(axis, np.float32) for axis in np.broadcast_arrays(x, y))
    maps = x.reshape(-1, x.shape[-1]), y.reshape(-1, x.shape[-1])
    return cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).reshape(
        x.shape + image.shape[2:]
    )


def push_pull_fill(image: Floats, known: Floats) -> Floats:
    """Spreads colour smoothly from where `known` [height, width] is 1 to where it is 0."""
    height, width = known.shape
    if max(height, width) <= 2:
        return np.broadcast_to(np.tensordot(known, image, 2) / (known.sum() + 1e-6), image.shape).copy()
    half = (width + 1) // 2, (height + 1) // 2
    share = cv2.resize(known, half, interpolation=cv2.INTER_AREA)
    colour = cv2.resize(image * known[..., None], half, interpolation=cv2.INTER_AREA)
    coarse = push_pull_fill(colour / (share[..., None] + 1e-6), np.minimum(4 * share, 1))
    return alpha_blend(cv2.resize(coarse, (width, height)), image, known)


def estimate_alpha(seen: Floats, near: Floats, behind: Floats, prior_levels: float) -> tuple[Floats, Floats]:
    """How far each `seen` colour [points, 3] lies from `behind` to `near`, and that guess's weight.

    The weight is 1 where the two colours are `prior_levels` apart and explain what is seen.
    """
    contrast, change = near - behind, seen - behind
    share = (_dot(change, contrast) / (_dot(contrast, contrast) + 1)).clip(0, 1)
    unexplained = change - share[:, None] * contrast
    doubt = prior_levels**2 + UNEXPLAINED_WEIGHT * _dot(unexplained, unexplained)
    return share, _dot(contrast, contrast) / doubt


def _dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("pc,pc->p", first, second)


@cache
def _spline(points: int) -> Floats:
    """The matrix that takes a contour's points to 48 on a smooth curve with the same ends."""
    at, weights = np.linspace(-1, 1, points), np.ones(points)
    weights[[0, -1]] = 100
    fit = np.linalg.pinv(chebvander(at, points // 2 + 1) * weights[:, None]) * weights
    return chebvander(np.linspace(-1, 1, 48), points // 2 + 1) @ fit


def contour_heights(points: Floats, x: Floats) -> Floats:
    """The height [..., len(x)] of smooth lines through points [..., n, 2], level beyond their ends."""
    xs, ys = (_spline(points.shape[-2]) @ points[..., :2]).reshape(-1, 48, 2).transpose(2, 0, 1)
    xs = np.maximum.accumulate(xs, 1)
    apart = np.arange(len(xs))[:, None] * 1e5  # laid end to end, they need only one call
    heights = np.interp(np.clip(x, xs[:, :1], xs[:, -1:]) + apart, (xs + apart).ravel(), ys.ravel())
    return heights.astype(np.float32).reshape(*points.shape[:-2], -1)


def coverage_between(top: Floats, bottom: Floats, y: Floats, softness: float = 1) -> Floats:
    """How much of each pixel lies between two lines; exactly nothing where they touch."""
    inside = np.minimum(bottom, y + softness / 2) - np.maximum(top, y - softness / 2)
    return np.maximum(inside / softness, 0)
