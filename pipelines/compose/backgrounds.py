"""Makes what lies behind the speaker, at the frame's size."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass

import cv2
import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.placement import Size
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.image.raster import blur, limit_size, push_pull_fill
from talkface.pipelines.media.video.decode import Video

BLUR_SIDE_PIXELS = 160  # A picture is shrunk to this size to be blurred.
BLUR_SIGMA_PIXELS = 2.5


@dataclass(frozen=True, eq=False)
class Background:
    """A picture or a video that goes behind the speaker."""

    picture: Image  # For a video, this is its first frame.
    video: Video | None = None
    read_at: Callable[[Iterable[float]], Generator[Image]] | None = None  # Yields the video's frames.

    def frames(self, times: Iterable[float], size: Size) -> Generator[Image]:
        """Yields the background at each of the rising `times`, resized to cover a frame."""
        last_image = None
        with closing(self.read_at(times) if self.read_at else (self.picture for _ in times)) as images:
            for image in images:
                if image is not last_image:
                    last_image, resized = image, resize_to_cover(image, size)
                yield resized


def resize_to_cover(image: Image, size: Size) -> Image:
    """Scales a picture to fill the size, and crops the excess equally from both sides."""
    zoom = max(np.divide(size, size_of(image)))
    width, height = (max(1, round(length / zoom)) for length in size)
    left, top = (image.shape[1] - width) // 2, (image.shape[0] - height) // 2
    interpolation = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return cv2.resize(image[top : top + height, left : left + width], size, interpolation=interpolation)


def blurred_background(picture: Image, subject: Image, size: Size) -> Image:
    """Blurs a picture. If `subject` is a cut-out, it is painted out first, or it would spread as a halo."""
    small = limit_size(picture, BLUR_SIDE_PIXELS).astype(np.float32)
    if subject.shape[2] == 4:
        alpha = cv2.dilate(limit_size(cv2.extractChannel(subject, 3), BLUR_SIDE_PIXELS), np.ones((3, 3)))
        small = push_pull_fill(small, 1 - alpha / np.float32(255))
    return resize_to_cover(cv2.convertScaleAbs(blur(small, BLUR_SIGMA_PIXELS)), size)
