"""Shows a person's head and shoulders in a window: a circle, a rounded rectangle or a cut-out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Image
from talkface.pipelines.compose.layers import flatten_within
from talkface.pipelines.compose.placement import Size, fade_edges, fill_gaps
from talkface.pipelines.compose.planes import (
    Overlay,
    PixelFormat,
    blend,
    colour_planes,
    mask_planes,
    masked,
    pixel_format_of,
    planes_within,
)
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.media.image.alpha import on_white
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.image.raster import Box, blur, limit_size, resize_sharply
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.options.layout import Shape


@dataclass(frozen=True)
class WindowStyle:
    """A face is measured from the top of the forehead to the chin."""

    face_in_circle: float = 0.41  # This is the face's height, in diameters.
    face_in_rectangle: float = 0.34  # This is the face's height, in heights of the window.
    face_of_width: float = 0.42  # In a narrow window, the face's height is at most this many of its widths.
    max_zoom: float = 1.6  # Faces are enlarged by up to this, so that a close-up fills its window unpadded.
    face_centre: float = 0.44  # The middle of the face is this many heights below the window's top.
    headroom: float = 1.16  # It is lower if need be, to have this many faces' heights above it for the hair,
    lowest_centre: float = 0.57  # but no lower than this many heights of the window.
    max_off_centre: float = 0.12  # A face may be this many diameters from its place in a circle.
    max_drift: float = 0.35  # The window follows a face that strays this many of its heights from the middle.
    pan_seconds: float = 0.4  # This is the standard deviation of the smoothing when it does.
    # The remaining lengths are in shorter sides of the frame.
    corner_radius: float = 0.022
    ring_width: float = 0.004
    shadow_sigma: float = 0.007
    shadow_opacity: float = 0.35


STYLE = WindowStyle()
PADDING_SIDE_PIXELS = 12  # What lies beyond a picture's edges is a blur of this resolution.


class Head(NamedTuple):
    picture: Size
    face_pixels: float  # This is the face's height.


class Window:
    """A fixed part of the frame, whose mask and border are made once."""

    def __init__(self, box: Box, shape: Shape, frame: Size, is_close: bool = True) -> None:
        """Without `is_close`, it shows all that it can of a picture, and not only the head and shoulders."""
        self.box, self.shape, self.is_close, self._frame = box, shape, is_close, frame
        self._masks: dict[PixelFormat, list[tuple[Image, Image]]] = {}
        if shape == "cutout":
            return
        reach = 2 * round(1.5 * STYLE.shadow_sigma * min(frame))
        radius = min(box.size) / 2 if shape == "circle" else STYLE.corner_radius * min(frame)
        depth = depth_inside(box.size, min(radius, min(box.size) / 2), reach)
        ring = STYLE.ring_width * min(frame) if shape == "circle" else 0
        inner, outer = (np.clip(depth - inset + 0.5, 0, 1) for inset in (ring, 0))
        self._mask = cv2.convertScaleAbs(
            inner[reach : reach + box.size[1], reach : reach + box.size[0]], alpha=255
        )
        shadow = STYLE.shadow_opacity * blur(outer, STYLE.shadow_sigma * min(frame))
        white = outer if ring else np.zeros_like(outer)
        border = cv2.convertScaleAbs(
            cv2.merge([white, white, white, white + (1 - white) * shadow]), alpha=255
        )
        self._border = Overlay(Layer(border, box.left - reach, box.top - reach))

    def draw(self, frame: Frame, layers: list[Layer], source: Box) -> None:
        """Draws the part `source` of a person's picture in the window. It may reach beyond the picture."""
        visible = source.within(Box(0, 0, *layers[0].image.shape[1::-1]))
        image = flatten_within(layers, visible)
        if self.shape == "cutout":
            self._draw_cutout(frame, image, visible.relative_to(source), source.size)
            return
        image, pixel_format = (
            _padded(on_white(image), visible.relative_to(source), source.size),
            pixel_format_of(frame),
        )
        if pixel_format not in self._masks:
            masks = mask_planes(self._mask, pixel_format)
            self._masks[pixel_format] = [(mask, cv2.bitwise_not(mask)) for mask in masks]
        self._border.draw_on(frame)
        # The picture is converted at the smaller of its two sizes.
        if image.shape[1] > self.box.size[0]:
            image = resize_sharply(image, self.box.size)
        planes = zip(
            planes_within(frame, self.box), colour_planes(image, pixel_format), self._masks[pixel_format]
        )
        for under, over, (mask, transparency) in planes:
            blend(under, masked(resize_sharply(over, size_of(under)), mask), transparency)

    def _draw_cutout(self, frame: Frame, image: Image, part: Box, whole: Size) -> None:
        zoom = np.tile(np.divide(self.box.size, whole), 2)
        box = Box(*(np.round(zoom * part).astype(int) + np.tile(self.box[:2], 2)).tolist())
        [image] = colour_planes(resize_sharply(image, box.size), 4)
        fade_edges(image, (box.left > 0, box.top > 0, box.right < self._frame[0]), len(image))
        Overlay(Layer(image, box.left, box.top)).draw_on(frame)


def common_face_height(heads: Sequence[Head], window: Window) -> float:
    """Returns how many pixels high all faces are shown, so that each person's picture fills their window."""
    width, height = window.box.size
    if window.shape == "circle":
        usual = STYLE.face_in_circle * height
    else:
        usual = min(STYLE.face_in_rectangle * height, STYLE.face_of_width * width)
    if window.shape == "cutout":
        return usual
    filling = max(head.face_pixels * max(np.divide(window.box.size, head.picture)) for head in heads)
    if not window.is_close:
        return float(filling)
    return float(np.clip(filling, usual, usual * STYLE.max_zoom))


def face_height(boxes: AnyFloats) -> float:
    """Returns the usual height of a face that has these boxes [frames, 4]. It may lie on its side."""
    return float(np.nanmedian((boxes[:, 2:] - boxes[:, :2]).max(1)))


def frame_head(
    faces: AnyFloats, picture: Size, window: Window, shown_height: float, fps: float = 1
) -> list[Box]:
    """Returns the part of the picture that the window shows on each frame of a shot.

    `faces` is [frames, 4]: the face's boxes, with NaN where it is not seen. The face is shown `shown_height`
    pixels high. The part stays still unless the person moves far.
    """
    faces, height = fill_gaps(faces), face_height(faces)
    size = np.maximum(np.round(np.multiply(window.box.size, height / shown_height / 2)) * 2, 2)
    centres = (faces[:, :2] + faces[:, 2:]) / 2
    if np.ptp(centres, axis=0).max() <= 2 * STYLE.max_drift * height:
        centres[:] = (centres.min(0) + centres.max(0)) / 2
    else:
        centres = cv2.GaussianBlur(
            centres, (1, 0), 1, sigmaY=STYLE.pan_seconds * fps, borderType=cv2.BORDER_REPLICATE
        )
    above = min(max(STYLE.face_centre * size[1], STYLE.headroom * height), STYLE.lowest_centre * size[1])
    corners, room = centres - (size[0] / 2, above), picture - size
    if window.shape != "cutout":
        # The window keeps within the picture, unless a circle would then cut the head.
        inside = corners.clip(np.minimum(room, 0), np.maximum(room, 0))
        slack = STYLE.max_off_centre * size if window.shape == "circle" else np.inf
        corners += (inside - corners).clip(-slack, slack)
    corners[:, 1] = np.minimum(corners[:, 1], room[1])  # The body always reaches the window's bottom.
    corners = corners.round()
    return [Box(*box) for box in np.hstack([corners, corners + size]).astype(int).tolist()]


def frame_whole(picture: Size, window: Window) -> Box:
    """Returns the source that shows all of a picture in the window."""
    zoom = max(np.divide(picture, window.box.size))
    width, height = (max(round(length * zoom / 2) * 2, 2) for length in window.box.size)
    left, top = (picture[0] - width) // 2, (picture[1] - height) // 2
    return Box(left, top, left + width, top + height)


def _padded(image: Image, part: Box, size: Size) -> Image:
    """Puts a picture in a part of a larger one, the rest of which continues its edges as a blur."""
    if part.size == size:
        return image
    margins = part.top, size[1] - part.bottom, part.left, size[0] - part.right
    padded = cv2.copyMakeBorder(image, *margins, cv2.BORDER_REPLICATE)
    padded = cv2.resize(blur(limit_size(padded, PADDING_SIDE_PIXELS), 1), size, interpolation=cv2.INTER_CUBIC)
    part.of(padded)[:] = image
    return padded


def depth_inside(size: Size, radius: float, margin: int) -> Floats:
    """Returns each pixel's signed distance into a rounded rectangle that has a margin around it."""
    x, y = Box(-margin, -margin, size[0] + margin, size[1] + margin).axes()
    x, y = (np.abs(axis - (length - 1) / 2) - (length / 2 - radius) for axis, length in zip((x, y), size))
    return (radius - np.hypot(np.maximum(x, 0), np.maximum(y, 0)) - np.minimum(np.maximum(x, y), 0)).astype(
        np.float32
    )
