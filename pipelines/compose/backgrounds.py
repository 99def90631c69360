"""Makes what lies behind the speaker, at the frame's size."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.placement import Size
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.image.raster import blur, limit_size, push_pull_fill, resize_sharply
from talkface.pipelines.media.video.decode import Video

BLUR_SIDE_PIXELS = 160  # A picture is shrunk to this size to be blurred.
BLUR_SIGMA_PIXELS = 2.5


@dataclass(frozen=True, eq=False)
class Background:
    """A picture or a video that goes behind the speaker."""

    picture: Image  # For a video, this is its first frame.
    video: Video | None = None
    read_at: Callable[[Iterable[float]], Generator[Image]] | None = None  # Yields the video's frames.

    def frames(self, times: Iterable[float]) -> Generator[Image]:
        """Yields the picture at each of the rising `times`. One that has not changed is the same object."""
        yield from self.read_at(times) if self.read_at else (self.picture for _ in times)


def resize_to_fit(image: Image, size: Size) -> Image:
    """Scales a picture as far as it can go within the size. One that is within a pixel of that is kept."""
    fitted = np.round(min(np.divide(size, size_of(image))) * np.array(size_of(image))).clip(1)
    is_close = np.abs(fitted - size_of(image)).max() <= 1 and np.less_equal(size_of(image), size).all()
    return image if is_close else resize_sharply(image, fitted.astype(int).tolist())


def resize_to_cover(image: Image, size: Size) -> Image:
    """Scales a picture to fill the size, and crops the excess equally from both sides."""
    zoom = max(np.divide(size, size_of(image)))
    width, height = (max(1, round(length / zoom)) for length in size)
    left, top = (image.shape[1] - width) // 2, (image.shape[0] - height) // 2
    return resize_sharply(image[top : top + height, left : left + width], size)


def blurred_background(picture: Image, subject: Image, size: Size) -> Image:
    """Blurs a picture. If `subject` is a cut-out, it is painted out first, or it would spread as a halo."""
    small = limit_size(picture, BLUR_SIDE_PIXELS).astype(np.float32)
    if subject.shape[2] == 4:
        alpha = cv2.dilate(limit_size(cv2.extractChannel(subject, 3), BLUR_SIDE_PIXELS), np.ones((3, 3)))
        small = push_pull_fill(small, 1 - alpha / np.float32(255))
    return resize_to_cover(cv2.convertScaleAbs(blur(small, BLUR_SIGMA_PIXELS)), size)
