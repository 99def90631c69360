"""Lays footage out shot by shot, and cuts its speaker out when the background is replaced."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import groupby
from math import dist
from operator import itemgetter
from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Image
from talkface.pipelines.compose.compositor import FRAMES_AHEAD, Arrangement, compose
from talkface.pipelines.compose.layout import Layout
from talkface.pipelines.compose.placement import Placement, Size, frame_on, place_picture
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.errors import InputError
from talkface.pipelines.matting.cutout import cut_out, face_core
from talkface.pipelines.matting.fine import FOOTAGE_SIDE_PX, fine_matte
from talkface.pipelines.matting.propagation import propagate_mattes
from talkface.pipelines.media.image.alpha import on_white
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.video.timeline import Timeline
from talkface.pipelines.media.video.yuv import to_rgb
from talkface.pipelines.options.layout import LayoutOptions
from talkface.pipelines.runtime.prefetch import map_ahead
from talkface.pipelines.tracking.shots import Shot
from talkface.pipelines.tracking.tracks import SAME_FACE_DISTANCE

MIN_FACE_ALPHA = 128  # Of 255. With less over the face, the matte has taken the speaker for background.


class _Foreground(NamedTuple):
    image: Image  # This is the person as RGBA, or else the whole picture.
    placement: Placement
    picture: Image  # This is the frame with its old background.


def arrange_footage(
    layout: Layout, frames: Iterable[list[Layer]], footage_size: Size, shots: list[Shot], timeline: Timeline
) -> Generator[tuple[list[Layer], Arrangement]]:
    """Yields the layers and the arrangement of each frame of the timeline."""
    as_filmed = ((layers, Arrangement(footage_size)) for layers in frames)
    if layout.changes_nothing(footage_size):
        yield from as_filmed
        return
    size, times = layout.frame_size(footage_size), timeline.times - timeline.times[0]
    fps = len(times) / max(times[-1], 1)
    shot_numbers = np.searchsorted([shot.start for shot in shots], timeline.frames, "right") - 1
    with closing(compose(as_filmed)) as dubbed, closing(layout.backgrounds(times, size)) as backgrounds:
        for number, group in groupby(zip(dubbed, timeline.frames, shot_numbers), itemgetter(2)):
            pictures = ((to_rgb(frame), index) for frame, index, _ in group)
            for image, placement, picture in _lay_out_shot(layout, pictures, shots[number], size, fps):
                background = next(backgrounds)
                yield (
                    [Layer(image)],
                    Arrangement(size, placement, background, picture if background is None else None),
                )


def _lay_out_shot(
    layout: Layout, frames: Iterator[tuple[Image, int]], shot: Shot, size: Size, fps: float
) -> Iterator[_Foreground]:
    """Takes a shot's pictures, each with its index in the footage. The first one settles the layout."""
    if not shot.has_faces:
        yield from (_show_whole(layout, picture, size) for picture, _ in frames)
        return
    first, first_index = next(frames)
    indices = deque([first_index])  # Matting reads ahead, so the indices wait here for their frames.

    def pictures() -> Iterator[Image]:
        yield first
        for picture, index in frames:
            indices.append(index)
            yield picture

    with ThreadPoolExecutor(FRAMES_AHEAD) as pool:
        pairs: Iterable[tuple[Image, Image]] = ((picture, on_white(picture)) for picture in pictures())
        if layout.has_new_background and first.shape[2] == 3:  # Transparent footage is already cut out.
            matted = propagate_mattes(
                pictures(), partial(fine_matte, models=layout.models, side=FOOTAGE_SIDE_PX)
            )
            pairs = map_ahead(pool, lambda pair: (cut_out(*pair), pair[0]), matted, FRAMES_AHEAD)
        placements: list[Placement] = []
        for image, picture in pairs:
            placements = placements or _place_shot(layout, image, shot, size, fps)
            index = min(indices.popleft() - shot.start, len(placements) - 1)
            yield _Foreground(image, placements[index], picture)


def _place_shot(layout: Layout, image: Image, shot: Shot, size: Size, fps: float) -> list[Placement]:
    """Returns a placement for each frame of the shot, or one for all of them."""
    needs_face = layout.has_new_background or shot.speaker is None
    box = _main_face_box(image, shot) if needs_face else None
    placement = layout.place(image, box, size)
    if shot.speaker is not None:
        return frame_on(shot.speaker, placement, image, size, layout.options, fps)
    return [placement] if box is None else frame_on(box[None], placement, image, size, layout.options)


def _main_face_box(cutout: Image, shot: Shot) -> AnyFloats | None:
    """Returns the speaker's box, or else the largest face's. Refuses a cut-out that has lost the speaker."""
    if shot.speaker is None or not shot.first_faces:
        return shot.first_faces[0].box if shot.first_faces else None
    speaker_centre = shot.speaker[~np.isnan(shot.speaker[:, 0])][0].reshape(2, 2).mean(0)
    face = min(shot.first_faces, key=lambda face: dist(face.centre, speaker_centre))
    is_speaker = dist(face.centre, speaker_centre) < SAME_FACE_DISTANCE * face.size
    if is_speaker and cutout[face_core(face, cutout) > 0, 3].mean() < MIN_FACE_ALPHA:
        raise InputError(
            "The background cannot be changed: the speaker does not stand out from it in the shot that "
            f"starts at frame {shot.start}."
        )
    return face.box


def _show_whole(layout: Layout, picture: Image, size: Size) -> _Foreground:
    """Fits a shot with nobody in it, such as a slide, to the frame with nothing cut out or off."""
    needs_alpha = layout.is_transparent and picture.shape[2] == 3
    image = cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA) if needs_alpha else picture
    is_inset = not layout.has_new_background and layout.options.scale < 1
    options = layout.options if is_inset else LayoutOptions.parse({})
    return _Foreground(image, place_picture(size_of(picture), size, options), on_white(picture))
