"""Decides where a picture or a cut-out person goes in a frame.

A photo usually crops the body at its bottom or sides. Such a cropped edge would look wrong in the middle of a
frame, so it is moved to the frame's own edge if it can be, and is faded out if it cannot.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Image, Integers, smoothstep
from talkface.pipelines.compose.layers import flatten
from talkface.pipelines.compose.planes import Overlay
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.image.raster import Box, resize_to
from talkface.pipelines.media.video.yuv import Frame, to_rgb
from talkface.pipelines.options.layout import CORNERS, LayoutOptions

Size = tuple[int, int]  # Width and height, in pixels.

SOLID_ALPHA = 127  # A pixel with more alpha than this belongs to the person.
TOUCHING_ALPHA = 32  # With more alpha than this on an edge of the picture, the body is cropped there.


@dataclass(frozen=True)
class PlacementSettings:
    side_margin: float = 0.04  # The room beside a person at the left or right, in widths of the frame.
    border: float = 0.01  # A body this near the picture's side is cropped by it, in widths of the picture.
    neck: float = 0.3  # This much below the chin always shows, in heights of the face.
    sway: float = 0.05  # A cropped edge stays this far below the frame, as the body moves, in the same unit.
    long_crop: float = 0.15  # A cropped side is long above this fraction of the height down to the neck.
    fade: float = 0.06  # A cropped edge inside the frame fades over this many heights of the picture.
    face_margin: float = 0.1  # This much room around the face must be in the frame, in sizes of the face.
    corner_scale: float = 0.5  # A person in a corner has this scale, unless one is given.
    pan_seconds: float = 0.3  # The standard deviation of the smoothing when the frame follows a speaker.


SETTINGS = PlacementSettings()


class Placement(NamedTuple):
    size: Size  # The whole picture is scaled to this size.
    left: int
    top: int
    fades: tuple[bool, bool, bool] = (False, False, False)  # Whether its left, top and right edges fade.
    rows: int | None = None  # This many of its rows lie above the frame's bottom edge.

    def layer(self, image: Image) -> Layer:
        """Returns the image as a layer in this place. The image itself may be changed."""
        if self.size[0] > image.shape[1]:
            image = cv2.resize(image, self.size, interpolation=cv2.INTER_CUBIC)
        image = resize_to(image, self.size)
        fade_edges(image[: self.rows], self.fades, len(image))
        return Layer(image[: self.rows], self.left, self.top)

    def draw(self, frame: Frame, layers: list[Layer]) -> None:
        """Draws a person's layers in this place."""
        Overlay(self.layer(to_rgb(flatten(layers)))).draw_on(frame)

    def locate(self, box: AnyFloats, picture: Size) -> Box:
        """Returns where a box of the picture lies in the frame."""
        return Box.around(np.reshape(box, (2, 2)) * np.divide(self.size, picture) + (self.left, self.top))

    def body(self, image: Frame) -> Box:
        """Returns where the visible part of a cut-out, or else the whole picture, lies in the frame."""
        left, top, (height, width) = 0, 0, image.shape[:2]
        if image.shape[2] == 4:
            alpha = to_rgb(image)[: self.rows and ceil(self.rows * height / self.size[1]), :, 3]
            left, top, width, height = cv2.boundingRect((alpha > TOUCHING_ALPHA).astype(np.uint8))
        return self.locate(
            np.array([left, top, left + width, top + height]), (image.shape[1], image.shape[0])
        )


def place_picture(picture: Size, frame: Size, options: LayoutOptions) -> Placement:
    """Places a picture that keeps its own background. At scale 1, all of it shows."""
    zoom = _scale(options) * min(np.divide(frame, picture))
    width, height = (max(1, round(length * zoom)) for length in picture)
    room = frame[0] - width
    left = {"left": 0, "right": room}.get(options.position or "", room // 2)
    return Placement((width, height), left, (frame[1] - height) // 2)


def place_person(person: Image, face: AnyFloats | None, frame: Size, options: LayoutOptions) -> Placement:
    """Places an RGBA cut-out, given the box of its face. At scale 1, the picture's top is the frame's."""
    (width, height), solid = size_of(person), person[..., 3] > SOLID_ALPHA
    if (width, height) == frame and _scale(options) == 1 and not options.position:
        return _cut_out_at(frame, 0, 0, frame)
    left, _, body_width, _ = cv2.boundingRect(solid.astype(np.uint8)) if solid.any() else (0, 0, width, 0)
    cropped_rows, chin = _cropped_rows(person), _neck_row(face, height)

    # A long crop on one side alone is too high to lower out of sight, so it goes to that edge of the frame.
    cropped_sides = [
        side
        for side, rows in zip(("left", "right"), cropped_rows)
        if (rows < chin).sum() > SETTINGS.long_crop * chin
    ]
    position = _side(options) or (cropped_sides[0] if len(cropped_sides) == 1 else None)

    def standing_on(floor: float) -> Placement:
        """Returns the placement that puts this row of the picture on the frame's bottom edge."""
        zoom = _scale(options) * min(frame[1] / floor, frame[0] / body_width)
        size = max(1, round(width * zoom)), max(1, round(height * zoom))
        margins = [0 if len(rows) else SETTINGS.side_margin * frame[0] for rows in cropped_rows]
        x = (frame[0] - zoom * (2 * left + body_width)) / 2
        if position == "left":
            x = min(x, margins[0] - zoom * left)
        elif position == "right":
            x = max(x, frame[0] - margins[1] - zoom * (left + body_width))
        elif not position and size[0] >= frame[0]:
            x = min(max(x, frame[0] - size[0]), 0)
        y = frame[1] - zoom * floor
        if y < 0:  # The picture is too tall, so the face keeps its height in the frame.
            y *= 0.5 if face is None else float(face[1]) / floor
        return _cut_out_at(size, round(x), max(round(y), frame[1] - size[1]), frame)

    lowest = int(np.flatnonzero(solid.any(1)).max(initial=0)) + 1 if solid.any() else height
    floor = height if lowest == height else max(chin, lowest - _sway_rows(face))
    return standing_on(floor_above_crops(person, face, standing_on(floor).fades[::2], floor))


def floor_above_crops(person: Image, face: AnyFloats | None, exposed: Sequence[bool], floor: float) -> float:
    """Returns the lowest row of a cut-out to show, which is no lower than `floor` and keeps the neck.

    A shoulder that runs out of an `exposed` side of the picture, left or right, is below that row.
    """
    starts = [
        rows[0] - _sway_rows(face)
        for rows, shows in zip(_cropped_rows(person), exposed)
        if shows and len(rows)
    ]
    return max(_neck_row(face, len(person)), min([floor, *starts]))


def frame_on(
    faces: AnyFloats,
    placement: Placement,
    shape: tuple[int, ...],
    frame: Size,
    options: LayoutOptions,
    fps: float = 1,
) -> list[Placement]:
    """Moves the placement of an image of this shape to keep the speaker's face in view throughout a shot.

    `faces` is [frames, 4]: the face's boxes in the image, with NaN where it is not seen. The placement stays
    still if one position shows the face throughout, and otherwise pans with it.
    """
    boxes = fill_gaps(faces)
    margins = SETTINGS.face_margin * (boxes[:, 2:] - boxes[:, :2])
    zoom = np.divide(placement.size, shape[1::-1])
    starts, ends = (
        (zoom * corner).clip(0, placement.size) for corner in (boxes[:, :2] - margins, boxes[:, 2:] + margins)
    )
    is_pinned = _side(options) in ("left", "right")
    lefts = _offsets(starts[:, 0], ends[:, 0], placement.left, placement.size[0], frame[0], is_pinned, fps)
    tops = _offsets(starts[:, 1], ends[:, 1], placement.top, placement.size[1], frame[1], False, fps)
    if shape[2] == 3:
        return [Placement(placement.size, left, top) for left, top in zip(lefts, tops)]
    return [_cut_out_at(placement.size, left, top, frame) for left, top in zip(lefts, tops)]


def fill_gaps(faces: AnyFloats) -> AnyFloats:
    """Interpolates boxes [frames, 4] across the frames on which they are NaN."""
    visible = np.flatnonzero(~np.isnan(faces[:, 0]))
    return np.stack([np.interp(np.arange(len(faces)), visible, side[visible]) for side in faces.T], 1)


def fade_edges(image: Image, sides: tuple[bool, bool, bool], picture_height: int) -> None:
    """Fades a cut-out in place, where it touches those of its left, top and right edges that are given."""
    depth = max(1, round(SETTINGS.fade * picture_height))
    for lines, fades in zip((image.swapaxes(0, 1), image, image.swapaxes(0, 1)[::-1]), sides):
        if fades:
            _fade_edge(lines[:depth])


def _cropped_rows(person: Image) -> list[Integers]:
    """Returns the rows on which the body runs out of the picture's left side, and those of its right."""
    border = max(1, round(SETTINGS.border * person.shape[1]))
    return [
        np.flatnonzero((side > SOLID_ALPHA).any(1))
        for side in (person[:, :border, 3], person[:, -border:, 3])
    ]


def _neck_row(face: AnyFloats | None, height: int) -> float:
    return height if face is None else min(height, float(face[3] + SETTINGS.neck * (face[3] - face[1])))


def _sway_rows(face: AnyFloats | None) -> float:
    return 0 if face is None else SETTINGS.sway * float(face[3] - face[1])


def _scale(options: LayoutOptions) -> float:
    return options.scale or (SETTINGS.corner_scale if options.position in CORNERS else 1)


def _side(options: LayoutOptions) -> str | None:
    """Returns the position from left to right, since a cut-out always stands on the frame's bottom edge."""
    return options.position and options.position.removeprefix("bottom-")


def _offsets(
    starts: AnyFloats, ends: AnyFloats, offset: int, picture: int, frame: int, is_pinned: bool, fps: float
) -> list[int]:
    """Returns the picture's offset along one axis, for a face that reaches from `starts` to `ends` in it.

    A picture that the user has pinned to one side moves no further than it must.
    """
    lowest, highest = -starts.min(), frame - ends.max()  # Offsets between these always show the face.
    if lowest <= offset <= highest:
        return [offset] * len(starts)
    if lowest <= highest:
        still = np.clip(offset, lowest, highest) if is_pinned else (lowest + highest) / 2
        offsets = np.full(len(starts), still)
    else:
        centred = (frame - starts - ends)[None] / 2
        offsets = cv2.GaussianBlur(
            centred, (0, 1), SETTINGS.pan_seconds * fps, borderType=cv2.BORDER_REPLICATE
        )[0]
        offsets = offsets if (ends - starts).max() > frame else offsets.clip(-starts, frame - ends)
    # No more of the picture's edges may come into the frame than was there before.
    limits = 0, frame - picture, offset
    return offsets.clip(min(limits), max(limits)).round().astype(int).tolist()


def _cut_out_at(size: Size, left: int, top: int, frame: Size) -> Placement:
    """Places a cut-out, and fades those of its edges that lie inside the frame."""
    return Placement(size, left, top, (left > 0, top > 0, left + size[0] < frame[0]), frame[1] - top)


def _fade_edge(lines: Image) -> None:
    """Fades the RGBA lines next to an edge of the picture in place, only near where the body touches it."""
    depth = len(lines)
    touching = lines[: 1 + depth // 8, :, 3].max(0, keepdims=True)
    if len(near := np.flatnonzero(touching > TOUCHING_ALPHA)):
        cut = cv2.blur(cv2.dilate(touching, np.ones((1, depth))), (depth, 1)) / np.float32(255)
        span = slice(max(near[0] - depth, 0), near[-1] + depth)
        lost = cut[:, span] * smoothstep(np.arange(depth, dtype=np.float32), depth, 0)[:, None]
        lines[:, span] = lines[:, span] * (1 - lost[..., None])
