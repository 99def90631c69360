"""Turns an engine's layers into a finished frame. Files, previews and live sessions all come through here."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2

from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.backgrounds import blurred_background
from talkface.pipelines.compose.layers import flatten
from talkface.pipelines.compose.placement import Placement, Size
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.media.video.yuv import Frame, to_rgb
from talkface.pipelines.runtime.prefetch import map_ahead

FRAMES_AHEAD = 2  # This many frames are composed at once, each on its own thread.


class Arrangement(NamedTuple):
    """Where the subject goes in one frame, and what lies behind it."""

    size: Size
    placement: Placement | None = None  # Without a placement, the subject fills the frame.
    background: Image | None = None
    blur_source: Image | None = None  # If this is given, the background is a blur of it.


def compose_frame(layers: list[Layer], arrangement: Arrangement) -> Frame:
    """Returns a new frame. It keeps no state, so any thread may call it."""
    subject, (size, placement, background, blur_source) = flatten(layers), arrangement
    if placement is None:
        if subject.shape[1::-1] == size:
            return subject  # Footage stays in YUV, which saves converting it twice.
        return cv2.resize(to_rgb(subject), size, interpolation=cv2.INTER_AREA)
    if blur_source is not None:
        background = blurred_background(blur_source, to_rgb(subject), size)
    assert background is not None
    return flatten([Layer(background), placement.layer(to_rgb(subject))])


def compose(frames: Iterable[tuple[list[Layer], Arrangement]]) -> Generator[Frame]:
    with ThreadPoolExecutor(FRAMES_AHEAD) as pool:
        yield from map_ahead(pool, lambda frame: compose_frame(*frame), frames, FRAMES_AHEAD)
