"""Paints all that lies behind the people: a colour, a blur or a background, and any slide on top of it."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import tee
from operator import is_not

import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.backgrounds import (
    Background,
    blurred_background,
    resize_to_cover,
    resize_to_fit,
)
from talkface.pipelines.compose.layers import paste
from talkface.pipelines.compose.layout import SURROUND_RGB, Layout
from talkface.pipelines.compose.placement import Size
from talkface.pipelines.compose.planes import colour_planes, to_yuv
from talkface.pipelines.compose.regions import Regions
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.faces.portrait import Portrait
from talkface.pipelines.media.image.alpha import on_white
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.media.video.yuv import Frame, YuvFrame


class Backdrop:
    """A frame without its people. It never changes, so one can serve many frames."""

    def __init__(self, image: Image) -> None:
        self.image = image

    def new_frame(self, yuv: bool) -> Frame:
        """Returns a copy to draw on. It is YUV if that was asked for and can hold the picture."""
        height, width, channels = self.image.shape
        return self._yuv.copy() if yuv and channels == 3 and not width % 2 + height % 2 else self.image.copy()

    @cached_property
    def _yuv(self) -> YuvFrame:
        return to_yuv(self.image)


@dataclass(frozen=True, eq=False)
class BackdropPainter:
    """Paints a backdrop only when its background or slide has changed."""

    layout: Layout
    size: Size
    regions: Regions
    portrait: Portrait | None  # A blur is made of this. There is none for footage.
    background_is_slide: bool  # A background file that is to be shown whole takes the slide's place.

    def backdrops(
        self, times: Iterable[float], slide: Background | None, start: float
    ) -> Generator[Backdrop | None]:
        """Yields the backdrop at each time, or None where it is a blur of footage."""
        background = self.layout.background
        if not slide and not (background and background.video):
            yield from (self._still_backdrop for _ in times)
            return
        background_times, slide_times = tee(times)
        with (
            closing(_pictures(background, (start + seconds for seconds in background_times))) as backgrounds,
            closing(_pictures(slide, slide_times)) as slides,
        ):
            painted: tuple[Image | None, ...] = ()
            for pictures in zip(backgrounds, slides):
                if not painted or any(map(is_not, pictures, painted)):
                    backdrop, painted = Backdrop(self._paint(*pictures)), pictures
                yield backdrop

    @cached_property
    def _still_backdrop(self) -> Backdrop | None:
        background = self.layout.background
        return (
            None
            if self._still_base is None
            else Backdrop(self._paint(background.picture if background else None, None))
        )

    @cached_property
    def _still_base(self) -> Image | None:
        """What lies behind any slide, or None if that changes from frame to frame."""
        if (background := self.layout.background) and not self.background_is_slide:
            return None if background.video else resize_to_cover(background.picture, self.size)
        if colour := self.layout.plain_colour():
            return np.full((self.size[1], self.size[0], len(colour)), colour, np.uint8)
        if self.portrait:
            return blurred_background(self.portrait.image, self.portrait.foreground, self.size)
        return None

    def _paint(self, background: Image | None, slide: Image | None) -> Image:
        if slide is not None and not self.layout.plain_colour():
            image = blurred_background(slide, on_white(slide), self.size)
        elif self._still_base is not None:
            image = self._still_base
        else:
            assert background is not None
            image = resize_to_cover(background, self.size)
        slide = background if self.background_is_slide else slide
        if slide is not None and self.regions.slide:
            image = _with_slide(
                image, slide, self.regions.slide, self.layout.options.background_fit == "cover"
            )
        if self.regions.bar:
            image = image.copy()
            self.regions.bar.of(image)[:] = (*SURROUND_RGB, 255)[: image.shape[2]]
        return image


def _with_slide(base: Image, slide: Image, box: Box, covers: bool) -> Image:
    """Returns a copy of `base` with the slide in the middle of the box: whole, unless it `covers` the box."""
    shown = resize_to_cover(slide, box.size) if covers else resize_to_fit(slide, box.size)
    left, top = np.add(box[:2], np.subtract(box.size, shown.shape[1::-1]) // 4 * 2).tolist()
    if base.shape[2] == 4:
        [shown] = colour_planes(shown, 4)
    paste(image := base.copy(), Layer(shown, left, top))
    return image


def _pictures(source: Background | None, times: Iterable[float]) -> Generator[Image | None]:
    yield from source.frames(times) if source else (None for _ in times)
