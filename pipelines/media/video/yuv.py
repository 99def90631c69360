"""Holds frames as most video stores them, so that a dub converts only the pixels that it changes."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from talkface.pipelines.arrays import Doubles, Image, ScalarT

Bounds = tuple[int, int, int, int]  # (left, top, right, bottom), where the last two are exclusive.

# These are the weights of red and blue in luma. As in ffmpeg, untagged video is BT.601.
BT601 = 0.299, 0.114
LUMA_WEIGHTS = {"bt709": (0.2126, 0.0722), "smpte170m": BT601, "bt470bg": BT601, "unknown": BT601}


class Colours(NamedTuple):
    """A video's tags, in ffmpeg's words. The defaults suit sRGB, which players show as they do BT.709."""

    range: str = "tv"
    matrix: str = "bt709"
    primaries: str = "bt709"
    transfer: str = "bt709"
    chroma_location: str = "center"


@dataclass(frozen=True, eq=False)
class YuvFrame:
    """A frame in 8-bit YUV 4:2:0, which has chroma at half size."""

    samples: Image  # This flat array holds Y, then Cb, then Cr.
    size: tuple[int, int]  # (width, height)
    colours: Colours

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape that the frame would have in RGB."""
        return self.size[1], self.size[0], 3

    def copy(self) -> Self:
        return replace(self, samples=self.samples.copy())

    def planes(self, bounds: Bounds) -> list[Image]:
        """Returns views of Y, Cb and Cr, within bounds whose left and top are even."""
        (width, height), (left, top, right, bottom) = self.size, bounds
        luma = self.samples[: width * height].reshape(height, width)
        chroma = self.samples[width * height :].reshape(2, _half(height), _half(width))
        cb, cr = chroma[:, top // 2 : _half(bottom), left // 2 : _half(right)]
        return [luma[top:bottom, left:right], cb, cr]

    def rgb(self, bounds: Bounds) -> Image:
        """Converts a part of the frame to RGB."""
        left, top, right, bottom = bounds
        luma, *chroma = self.planes((left - left % 2, top - top % 2, right, bottom))
        doubled = (cv2.resize(plane, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST) for plane in chroma)
        samples = cv2.merge([luma, *(plane[: luma.shape[0], : luma.shape[1]] for plane in doubled)])
        return cv2.transform(samples[top % 2 :, left % 2 :], _to_rgb(self.colours))

    def put(self, image: Image, bounds: Bounds) -> None:
        """Writes RGB into a part of the frame.

        Only the difference is converted and added, so unchanged pixels keep their exact samples.
        """
        left, top, right, bottom = bounds
        change = cv2.subtract(image, self.rgb(bounds), dtype=cv2.CV_32F)
        change = cv2.transform(change, to_ycbcr(self.colours)[:, :3])
        change = cv2.copyMakeBorder(change, top % 2, bottom % 2, left % 2, right % 2, cv2.BORDER_CONSTANT)
        changes = cv2.extractChannel(change, 0), *cv2.split(half_size(change))[1:]
        for plane, added in zip(self.planes((left - left % 2, top - top % 2, right, bottom)), changes):
            plane[:] = cv2.add(plane, added[: plane.shape[0], : plane.shape[1]], dtype=cv2.CV_8U)


Frame = Image | YuvFrame


def to_rgb(frame: Frame, bounds: Bounds | None = None) -> Image:
    """Returns a frame, or a part of it, as RGB. A frame that is already RGB or RGBA gives a view."""
    left, top, right, bottom = bounds = bounds or (0, 0, frame.shape[1], frame.shape[0])
    return frame.rgb(bounds) if isinstance(frame, YuvFrame) else frame[top:bottom, left:right]


def samples_of(frame: Frame) -> Image:
    """Returns the array that holds the frame's samples."""
    return frame.samples if isinstance(frame, YuvFrame) else frame


def sample_count(width: int, height: int) -> int:
    return width * height + 2 * _half(width) * _half(height)


def half_size(image: NDArray[ScalarT]) -> NDArray[ScalarT]:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


@cache
def to_ycbcr(colours: Colours) -> Doubles:
    """Returns the affine matrix [3, 4] from RGB to YCbCr."""
    red, blue = LUMA_WEIGHTS[colours.matrix]
    luma = np.array([red, 1 - red - blue, blue])
    cb, cr = (np.eye(3)[2] - luma) / (2 - 2 * blue), (np.eye(3)[0] - luma) / (2 - 2 * red)
    black, *spans = (0, 255, 255, 255) if colours.range == "pc" else (16, 219, 224, 224)
    return np.column_stack([np.array([luma, cb, cr]) * np.c_[spans] / 255, [black, 128, 128]])


@cache
def _to_rgb(colours: Colours) -> Doubles:
    return np.linalg.inv(np.vstack([to_ycbcr(colours), [0, 0, 0, 1]]))[:3]


def _half(length: int) -> int:
    return (length + 1) // 2
