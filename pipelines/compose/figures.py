"""A figure is one person on one frame, ready to be drawn. This also fits portraits to their places."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.compose.fades import Fade
from talkface.pipelines.compose.layout import Layout
from talkface.pipelines.compose.placement import Size, floor_above_crops, frame_on
from talkface.pipelines.compose.windows import Window, face_height, frame_head
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.faces.portrait import Portrait
from talkface.pipelines.matting.cutout import cut_out_portrait
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.media.video.yuv import Frame

CROP_MARGIN = 0.3  # The engine gets this much around what a window shows, in faces, as the head moves.

Draw = Callable[[Frame, list[Layer]], None]  # This draws a person's layers on a frame, in place.


class Figure(NamedTuple):
    layers: list[Layer]
    draw: Draw
    picture: Image | None = None  # If the layers are a cut-out, this is the picture that it came from.
    fade: Fade | None = None


class Outline(NamedTuple):
    """The parts of a frame that captions and logos keep off."""

    faces: list[Box]
    bodies: list[Box]


class FittedPortrait(NamedTuple):
    portrait: Portrait  # The engine renders this, which is no larger than it is shown.
    draw: Draw
    outline: Outline


def face_box(portrait: Portrait) -> Floats:
    """Returns [1, 4]: the box of the face's mesh, which is what footage records too."""
    assert portrait.face.mesh is not None
    points = portrait.face.mesh[:, :2]
    return np.hstack([points.min(0), points.max(0)])[None]


def fit_to_window(portrait: Portrait, window: Window, shown_height: float, layout: Layout) -> FittedPortrait:
    """Crops a portrait to the head and shoulders, for a face that is shown `shown_height` pixels high."""
    if window.shape == "cutout":
        portrait = cut_out_portrait(portrait, layout.models)
    [source] = frame_head(face_box(portrait), portrait.size, window, shown_height)
    height = face_height(face_box(portrait))
    if portrait.cutout is not None and not window.is_close:
        source = _above_cropped_shoulders(source, portrait.cutout, portrait.face.box)
    # Where it can be, the source is made exactly the window's size, so that no frame is resampled.
    least_zoom = layout.min_face_pixels / height
    size = max(window.box.size, _scaled(source.size, least_zoom, step=2))
    if size < source.size:
        zoom = size[1] / source.size[1]
        portrait, height = portrait.resized(_scaled(portrait.size, zoom)), height * zoom
        left, top = round(source.left * zoom), min(round(source.top * zoom), portrait.size[1] - size[1])
        source = Box(left, top, left + size[0], top + size[1])
    crop = Box.around(np.reshape(source, (2, 2)), CROP_MARGIN * height).within(Box(0, 0, *portrait.size))
    draw = partial(window.draw, source=source.relative_to(crop))
    return FittedPortrait(portrait.cropped(crop), draw, Outline([window.box], [window.box]))


def fit_to_frame(portrait: Portrait, size: Size, layout: Layout) -> FittedPortrait:
    """Places a whole portrait, or the person cut out of it if there is a new background."""
    if layout.has_new_background:
        portrait = cut_out_portrait(portrait, layout.models)
    subject, box = portrait.foreground, portrait.face.box
    [placement] = frame_on(box[None], layout.place(subject, box, size), subject.shape, size, layout.options)
    outline = Outline([placement.locate(face_box(portrait)[0], portrait.size)], [placement.body(subject)])
    least_zoom = layout.min_face_pixels / face_height(face_box(portrait))
    drawn_size = max(placement.size, _scaled(portrait.size, least_zoom))
    if drawn_size < portrait.size:
        portrait = portrait.resized(drawn_size)
    return FittedPortrait(portrait, placement.draw, outline)


def _above_cropped_shoulders(source: Box, cutout: Image, face: Floats) -> Box:
    """Zooms in from below, until no shoulder is seen to run out of the side of the picture."""
    is_exposed = source.left < 0, source.right > cutout.shape[1]
    bottom = min(round(floor_above_crops(cutout, face, is_exposed, source.bottom)), source.bottom)
    inset = round(source.size[0] * (source.bottom - bottom) / source.size[1] / 2)
    return Box(source.left + inset, source.top, source.right - inset, bottom)


def _scaled(size: Size, zoom: float, step: int = 1) -> Size:
    """Scales a size, and rounds each side to a multiple of `step` above zero."""
    width, height = (max(round(length * zoom / step), 1) * step for length in size)
    return width, height
