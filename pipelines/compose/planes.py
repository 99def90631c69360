"""Draws on RGB and YUV frames plane by plane, so that a frame is never converted to be drawn on."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.media.video.yuv import Colours, Frame, YuvFrame, half_size, to_rgb, to_ycbcr

# This says how a frame stores its pixels: as YUV with these tags, or with 3 or 4 channels for RGB or RGBA.
PixelFormat = Colours | int


def pixel_format_of(frame: Frame) -> PixelFormat:
    return frame.colours if isinstance(frame, YuvFrame) else frame.shape[2]


def planes_within(frame: Frame, box: Box) -> list[Image]:
    """Returns views of a part of the frame: its Y, Cb and Cr, or else its one plane of RGB or RGBA."""
    return frame.planes(box) if isinstance(frame, YuvFrame) else [box.of(frame)]


def colour_planes(image: Image, pixel_format: PixelFormat) -> list[Image]:
    """Converts RGB or RGBA to a frame's planes. Where they have no alpha, RGBA is put on black."""
    has_alpha = image.shape[2] == 4
    if isinstance(pixel_format, Colours):
        [colour] = colour_planes(image, 3)
        ycbcr = cv2.transform(colour, to_ycbcr(pixel_format))
        half = half_size(ycbcr)
        return [cv2.extractChannel(ycbcr, 0), cv2.extractChannel(half, 1), cv2.extractChannel(half, 2)]
    if image.shape[2] == pixel_format:
        return [image]
    return [cv2.cvtColor(image, cv2.COLOR_RGBA2RGB if has_alpha else cv2.COLOR_RGB2RGBA)]


def mask_planes(mask: Image, pixel_format: PixelFormat) -> list[Image]:
    """Returns a mask [height, width] in the shape of each of a frame's planes."""
    if isinstance(pixel_format, Colours):
        half = half_size(mask)
        return [mask, half, half]
    return [cv2.cvtColor(mask, cv2.COLOR_GRAY2RGB) if pixel_format == 3 else cv2.merge([mask] * 4)]


def masked(plane: Image, mask: Image) -> Image:
    """Multiplies a plane by a mask of the same shape, in which 255 stands for 1."""
    return cv2.multiply(plane, mask, scale=1 / 255)


def blend(under: Image, over: Image, transparency: Image) -> None:
    """Composites a premultiplied plane over `under`, in place."""
    under[:] = cv2.add(masked(under, transparency), over)


def to_yuv(image: Image) -> YuvFrame:
    """Converts an RGB picture with even sides as the encoder would."""
    samples = np.concatenate([plane.ravel() for plane in colour_planes(image, Colours())])
    return YuvFrame(samples, size_of(image), Colours())


class Overlay:
    """A layer that is converted once, and can then be drawn on any number of frames from any thread."""

    def __init__(self, layer: Layer) -> None:
        image, left, top = to_rgb(layer.image), layer.left, layer.top
        right, bottom = left + image.shape[1], top + image.shape[0]
        # No edge may run through the middle of a chroma sample.
        if any(padding := [edge % 2 for edge in (top, bottom, left, right)]):
            [image] = colour_planes(image, 4)
            image = cv2.copyMakeBorder(image, *padding, cv2.BORDER_CONSTANT)
        self._image = image
        self._box = Box(left - left % 2, top - top % 2, right + right % 2, bottom + bottom % 2)
        self._planes: dict[PixelFormat, list[tuple[Image, Image | None]]] = {}

    def draw_on(self, frame: Frame) -> None:
        """Draws in place, clipped to the frame's edges."""
        box, pixel_format = self._box.within(Box(0, 0, *frame.shape[1::-1])), pixel_format_of(frame)
        if min(box.size) <= 0:
            return
        if pixel_format not in self._planes:
            self._planes[pixel_format] = self._convert(pixel_format)
        visible = box.relative_to(self._box)
        for under, (over, transparency) in zip(planes_within(frame, box), self._planes[pixel_format]):
            step = len(self._image) // len(over)  # A chroma plane has one sample for every two pixels.
            top, left = visible.top // step, visible.left // step
            part = slice(top, top + under.shape[0]), slice(left, left + under.shape[1])
            if transparency is None:
                under[:] = over[part]
            else:
                blend(under, over[part], transparency[part])

    def _convert(self, pixel_format: PixelFormat) -> list[tuple[Image, Image | None]]:
        """Returns each plane with its transparency, which is None for an opaque layer."""
        colours = colour_planes(self._image, pixel_format)
        if self._image.shape[2] == 3:
            return [(plane, None) for plane in colours]
        masks = mask_planes(cv2.bitwise_not(cv2.extractChannel(self._image, 3)), pixel_format)
        if isinstance(pixel_format, Colours):  # Black is not zero in YUV, so its share is taken out.
            blacks = to_ycbcr(pixel_format)[:, 3]
            colours = [
                cv2.addWeighted(plane, 1, mask, -black / 255, 0)
                for plane, mask, black in zip(colours, masks, blacks)
            ]
        return list(zip(colours, masks))
