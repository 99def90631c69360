"""Paints all that lies behind the people: a colour, a blur or a background, and any slide on top of it."""

from functools import cached_property

import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.backgrounds import resize_to_cover, resize_to_fit
from talkface.pipelines.compose.layers import paste
from talkface.pipelines.compose.placement import Size
from talkface.pipelines.compose.planes import colour_planes, to_yuv
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.media.video.yuv import Frame, YuvFrame

SURROUND_RGB = (22, 24, 29)  # This fills the frame wherever nothing else does.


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


def plain(colour: tuple[int, ...], size: Size) -> Image:
    return np.full((size[1], size[0], len(colour)), colour, np.uint8)


def with_slide(base: Image, slide: Image, box: Box, covers: bool = False) -> Image:
    """Returns a copy of `base` with the slide in the middle of the box: whole, unless it `covers` the box."""
    shown = resize_to_cover(slide, box.size) if covers else resize_to_fit(slide, box.size)
    left, top = np.add(box[:2], np.subtract(box.size, shown.shape[1::-1]) // 4 * 2).tolist()
    if base.shape[2] == 4:
        [shown] = colour_planes(shown, 4)
    paste(image := base.copy(), Layer(shown, left, top))
    return image
