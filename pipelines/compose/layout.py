"""A video's background and layout: the speaker's frames in, frames of the final size out."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import count, groupby
from math import dist
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.compose.backgrounds import (
    blurred_background,
    looped,
    open_background,
    resize_to_cover,
)
from talkface.pipelines.compose.layers import FRAMES_AHEAD, flatten
from talkface.pipelines.compose.placement import Placement, Size, frame_on, place_person, place_picture
from talkface.pipelines.context import Context
from talkface.pipelines.engines import ENGINES
from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.faces.models.pack import detect_faces
from talkface.pipelines.faces.portrait import Portrait
from talkface.pipelines.limits import Limits
from talkface.pipelines.matting.cutout import cut_out, cut_out_portrait, face_core
from talkface.pipelines.matting.fine import FOOTAGE_SIDE, fine_matte
from talkface.pipelines.matting.propagation import propagate_mattes
from talkface.pipelines.media.image.alpha import on_white
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.video.decode import Video
from talkface.pipelines.media.video.encode import is_folder
from talkface.pipelines.media.video.formats import VideoFormat, format_named, format_of
from talkface.pipelines.media.video.timeline import Timeline
from talkface.pipelines.media.video.yuv import Frame, to_rgb
from talkface.pipelines.options.layout import (
    BLUR,
    SIDE_RANGE_PIXELS,
    TRANSPARENT,
    LayoutOptions,
    parse_colour,
)
from talkface.pipelines.options.video import AnimateOptions, DubOptions
from talkface.pipelines.runtime.prefetch import map_ahead
from talkface.pipelines.tracking.shots import Shot
from talkface.pipelines.tracking.tracks import DETECTOR_PIXELS, SAME_PLACE

MIN_FACE_PIXELS = 200  # a portrait is shrunk no further, or its mouth would lose detail
LONGEST_SIDE = 1920  # pixels, of a video that takes its size from its background
LOST_ALPHA = 128  # of 255, over a face that the cut-out has taken for background


class Foreground(NamedTuple):
    """Of one frame."""

    image: Image  # the person as RGBA, or else the whole picture
    placement: Placement
    picture: Image  # with its old background


@dataclass(frozen=True, eq=False)
class Layout:
    options: AnimateOptions | DubOptions
    picture: Image | None  # a background file's, or its first frame
    video: Video | None
    limits: Limits
    models: Path | None

    @property
    def is_transparent(self) -> bool:
        return self.options.background == TRANSPARENT or bool(
            self.video and self.video.transparency == "kept"
        )

    @property
    def has_new_background(self) -> bool:
        return bool(self.options.background) or self.picture is not None

    def size(self, speaker: Size) -> Size:
        """Of the video, for a portrait or footage of that size."""
        if self.options.frame_size or self.picture is None:
            return self.options.frame_size or speaker
        longest = self.options.max_size if isinstance(self.options, AnimateOptions) else LONGEST_SIDE
        zoom = min(1, longest / max(size_of(self.picture)))
        width, height = (
            max(SIDE_RANGE_PIXELS[0], round(length * zoom) // 2 * 2) for length in size_of(self.picture)
        )
        return width, height

    def fitted(self, portrait: Portrait) -> Portrait:
        """As an engine should prepare it: cut out if need be, and not much larger than it will be shown."""
        if self.has_new_background:
            portrait = cut_out_portrait(portrait, self.models)
        if not self.options.size and self.picture is None:
            return portrait
        shown = self._place(portrait.foreground, portrait.face.box, self.size(portrait.size)).size
        zoom = max(shown[0] / portrait.size[0], MIN_FACE_PIXELS / portrait.face.size)
        return portrait.shrunk(zoom) if zoom < 1 else portrait

    def around_portrait(self, frames: Iterable[Frame], portrait: Portrait, fps: float) -> Generator[Frame]:
        """For the frames of a portrait that `fitted` gave."""
        if self._changes_nothing(portrait.size):
            yield from frames
            return
        size, person = self.size(portrait.size), portrait.foreground
        face = portrait.face.box
        [placement] = frame_on(face[None], self._place(person, face, size), person, size, self.options)
        if self.options.background == TRANSPARENT and (portrait.size, *placement[:3]) == (size, size, 0, 0):
            yield from frames
            return
        still = self._still(size)
        yield from self._arrange(
            (Foreground(to_rgb(frame), placement, portrait.image) for frame in frames),
            (frame / fps for frame in count()),
            size,
            blurred_background(portrait.image, person, size) if still is None else still,
        )

    def around_footage(
        self, frames: Iterable[Frame], picture: Size, shots: list[Shot], timeline: Timeline
    ) -> Generator[Frame]:
        """For footage of that size."""
        if self._changes_nothing(picture):
            yield from frames
            return
        size, times = self.size(picture), timeline.times
        numbers = np.searchsorted([shot.start for shot in shots], timeline.frames, "right") - 1
        fps = len(times) / max(times[-1] - times[0], 1)
        foregrounds = (
            foreground
            for number, group in groupby(zip(frames, timeline.frames, numbers), itemgetter(2))
            for foreground in self._foregrounds(
                ((to_rgb(frame), index) for frame, index, _ in group), shots[number], size, fps
            )
        )
        yield from self._arrange(foregrounds, times - times[0], size, self._still(size))

    def _changes_nothing(self, speaker: Size) -> bool:
        return not self.has_new_background and self.size(speaker) == speaker and self.options.scale == 1

    def _place(self, image: Image, face: Floats | None, size: Size) -> Placement:
        if self.has_new_background:
            return place_person(image, face, size, self.options)
        return place_picture(size_of(image), size, self.options)

    def _foregrounds(
        self, frames: Iterator[tuple[Image, int]], shot: Shot, size: Size, fps: float
    ) -> Iterator[Foreground]:
        """Takes a shot's pictures, each with its number in the footage. The first settles the layout."""
        first, first_index = next(frames)
        needs_faces = self.has_new_background or shot.speaker is None
        faces = detect_faces(builtin_pack(), on_white(first), DETECTOR_PIXELS) if needs_faces else []
        indices = deque([first_index])

        def pictures() -> Iterator[Image]:
            yield first
            for picture, index in frames:
                indices.append(index)
                yield picture

        if not faces and not shot.has_faces:
            yield from (self._whole(picture, size) for picture in pictures())
            return
        with ThreadPoolExecutor(FRAMES_AHEAD) as pool:
            pairs: Iterable[tuple[Image, Image]] = ((each, on_white(each)) for each in pictures())
            if self.has_new_background and first.shape[2] == 3:  # transparent footage is cut out already
                matted = propagate_mattes(
                    pictures(), partial(fine_matte, models=self.models, side=FOOTAGE_SIDE)
                )
                pairs = map_ahead(pool, lambda each: (cut_out(*each), each[0]), matted, FRAMES_AHEAD)
            placements: list[Placement] = []
            for image, picture in pairs:
                placements = placements or self._place_shot(image, faces, shot, size, fps)
                index = min(indices.popleft() - shot.start, len(placements) - 1)
                yield Foreground(image, placements[index], picture)

    def _place_shot(
        self, image: Image, faces: list[Face], shot: Shot, size: Size, fps: float
    ) -> list[Placement]:
        """Returns a placement for each frame of the shot, or one for all. `faces` are those on its first."""
        face = _speakers_box(image, faces, shot)
        placement = self._place(image, face, size)
        if shot.speaker is not None:
            return frame_on(shot.speaker, placement, image, size, self.options, fps)
        return [placement] if face is None else frame_on(face[None], placement, image, size, self.options)

    def _whole(self, picture: Image, size: Size) -> Foreground:
        """A shot with nobody in it, such as a slide, is fitted to the frame with nothing cut out or off."""
        needs_alpha = self.is_transparent and picture.shape[2] == 3
        image = cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA) if needs_alpha else picture
        is_inset = not self.has_new_background and self.options.scale < 1
        options = self.options if is_inset else LayoutOptions.parse({})
        return Foreground(image, place_picture(size_of(picture), size, options), on_white(picture))

    def _still(self, size: Size) -> Image | None:
        """None where the background is a blur of the speaker's picture."""
        if self.picture is not None:
            return resize_to_cover(self.picture, size)
        if not self.options.background or self.options.background == BLUR:
            return None
        colour = parse_colour(self.options.background) or (0, 0, 0, 0)
        return np.full((size[1], size[0], len(colour)), colour, np.uint8)

    def _arrange(
        self, foregrounds: Iterable[Foreground], times: Iterable[float], size: Size, still: Image | None
    ) -> Generator[Image]:
        def finish(parts: tuple[Foreground, Image | None]) -> Image:
            (image, placement, picture), background = parts
            if background is None:
                background = blurred_background(picture, image, size)
            return flatten([placement.layer(image)], background)

        backgrounds = looped(self.video, times, size, self.limits) if self.video else (still for _ in times)
        with closing(backgrounds), ThreadPoolExecutor(FRAMES_AHEAD) as pool:
            yield from map_ahead(pool, finish, zip(foregrounds, backgrounds), FRAMES_AHEAD)


def _speakers_box(person: Image, faces: list[Face], shot: Shot) -> Floats | None:
    """In a shot without the speaker, that of the largest face. Refuses a cut-out that has lost them."""
    if shot.speaker is None or not faces:
        return faces[0].box if faces else None
    speaker = shot.speaker[~np.isnan(shot.speaker[:, 0])][0].reshape(2, 2).mean(0)
    face = min(faces, key=lambda face: dist(face.centre, speaker))
    is_speaker = dist(face.centre, speaker) < SAME_PLACE * face.size
    if is_speaker and person[face_core(face, person) > 0, 3].mean() < LOST_ALPHA:
        raise InputError(
            "The background cannot be changed: the speaker does not stand out from it in the shot that "
            f"starts at frame {shot.start}."
        )
    return face.box


def open_layout(
    options: AnimateOptions | DubOptions,
    background: Path | None,
    output: str | Path | None,
    context: Context,
) -> Layout:
    """Refuses what the engine or the output's format cannot honour, and a background that cannot be read."""
    if (background or options.background) and not ENGINES[options.engine].alpha:
        raise OptionError(f"Bad option: the {options.engine} engine cannot change the background.")
    if options.position and not (background or options.background or options.size or options.scale != 1):
        raise OptionError("Bad option: position needs a background, a size or a scale.")
    named = format_named(options.format)
    if output is None:
        kind: VideoFormat | None = named
    else:
        kind = None if is_folder(output) else format_of(output)
    if options.format and kind != named:
        raise OptionError(
            f"Bad option: the format is {options.format}, but the output is {Path(output or '').name}."
        )
    if options.background == TRANSPARENT and kind and not kind.alpha:
        raise OptionError(
            f"Bad option: {kind.name.upper()} cannot be transparent. Ask for webm or mov, by the output's "
            "name or the format option, or for a folder of PNG frames."
        )
    keep_alpha = not kind or kind.alpha
    picture, video = open_background(background, context, keep_alpha) if background else (None, None)
    return Layout(options, picture, video, context.limits, context.models)
