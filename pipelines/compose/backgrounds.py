"""What lies behind the person, at the frame's size."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, pairwise
from math import inf
from pathlib import Path

import cv2
import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.placement import Size
from talkface.pipelines.context import Context
from talkface.pipelines.errors import OptionError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image.io import is_picture, read_image, size_of
from talkface.pipelines.media.image.raster import blur, limit_size, push_pull_fill
from talkface.pipelines.media.video.decode import Video, open_video, read_frames, with_transparency
from talkface.pipelines.options.layout import SIDE_RANGE_PIXELS

BLUR_SIDE, BLUR_PIXELS = 160, 2.5  # a blur is made at this size
TIME_SLACK = 1e-3  # seconds, since containers round their times


def open_background(path: Path, context: Context, keep_alpha: bool = False) -> tuple[Image, Video | None]:
    """Returns the picture; or a video's first frame, and the video.

    A transparent video's frames are RGBA with `keep_alpha`, and are otherwise put on white.
    """
    if not path.exists():
        raise OptionError(f"Bad option: background: {path} is not transparent, blur, a colour or a file.")
    if is_picture(path) and not _is_gif(path):
        return read_image(path, context, SIDE_RANGE_PIXELS[1]), None
    video = with_transparency(open_video(path, context), keep_alpha, context)
    with closing(read_frames(video, context.limits, only=[0], exact=True)) as frames:
        return next(frames)[1], video


def resize_to_cover(image: Image, size: Size) -> Image:
    """Scaled to fill the size, with the excess cut equally from both sides."""
    zoom = max(np.divide(size, size_of(image)))
    width, height = (max(1, round(length / zoom)) for length in size)
    left, top = (image.shape[1] - width) // 2, (image.shape[0] - height) // 2
    how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return cv2.resize(image[top : top + height, left : left + width], size, interpolation=how)


def blurred_background(picture: Image, person: Image, size: Size) -> Image:
    """Where `person` is RGBA, they are painted out first, or their colours would spread as a halo."""
    small = limit_size(picture, BLUR_SIDE).astype(np.float32)
    if person.shape[2] == 4:
        alpha = cv2.dilate(limit_size(cv2.extractChannel(person, 3), BLUR_SIDE), np.ones((3, 3)))
        small = push_pull_fill(small, 1 - alpha / np.float32(255))
    return resize_to_cover(cv2.convertScaleAbs(blur(small, BLUR_PIXELS)), size)


def looped(video: Video, times: Iterable[float], size: Size, limits: Limits) -> Generator[Image]:
    """What shows at each of the rising `times`, when the video starts again each time that it ends."""
    with closing(_endless(video, limits)) as frames:
        spans: Iterator[tuple[tuple[float, Image], tuple[float, Image]]] = pairwise(frames)
        until = -inf
        for seconds in times:
            if until <= seconds + TIME_SLACK:
                while until <= seconds + TIME_SLACK:
                    (_, image), (until, _) = next(spans)
                shown = resize_to_cover(image, size)
            yield shown


def _endless(video: Video, limits: Limits) -> Generator[tuple[float, Image]]:
    start = 0.0
    while True:
        with closing(read_frames(video, limits, exact=True)) as frames:
            first = next(frames)
            for seconds, image in chain([first], frames):
                yield start + seconds - first[0], image
        if seconds == first[0]:  # it has one frame
            yield inf, image
        start += max(video.seconds - video.start, seconds - first[0] + TIME_SLACK)


def _is_gif(path: Path) -> bool:
    """It is read as a video, since it may move."""
    with path.open("rb") as file:
        return file.read(4) == b"GIF8"
