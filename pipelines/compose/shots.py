"""Lays footage out shot by shot, and cuts its speaker out when the background is replaced."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, starmap
from math import dist

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Image
from talkface.pipelines.compose.fades import Fade
from talkface.pipelines.compose.figures import Draw, Figure, Outline
from talkface.pipelines.compose.layers import flatten
from talkface.pipelines.compose.layout import Layout
from talkface.pipelines.compose.placement import Size, fill_gaps, frame_on, place_picture
from talkface.pipelines.compose.windows import (
    Head,
    Window,
    common_face_height,
    face_height,
    frame_head,
    frame_whole,
)
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.errors import InputError
from talkface.pipelines.matting.cutout import cut_out, face_core
from talkface.pipelines.matting.fine import FOOTAGE_SIDE_PX, fine_matte
from talkface.pipelines.matting.network import release_network_memory
from talkface.pipelines.matting.propagation import propagate_mattes
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.media.video.yuv import Frame, to_rgb
from talkface.pipelines.options.layout import LayoutOptions
from talkface.pipelines.runtime.prefetch import map_ahead
from talkface.pipelines.tracking.shots import Shot
from talkface.pipelines.tracking.tracks import SAME_FACE_DISTANCE

MIN_FACE_ALPHA = 128  # Of 255. With less over the face, the matte has taken the speaker for background.
CUTOUTS_AHEAD = 2  # This many frames are cut out at once, each on its own thread.


@dataclass(frozen=True, eq=False)
class FilmedPerson:
    """What a layout needs to know of footage and its speaker."""

    size: Size
    shots: Sequence[Shot]  # This may be empty if the footage is shown as it was filmed.
    fps: float = 1
    fades: Mapping[int, Fade] = field(default_factory=dict)  # These are keyed by the index of the frame.

    @property
    def heads(self) -> list[Head]:
        """The speaker's head in the first shot that has one."""
        faces = (_faces_in(shot) for shot in self.shots)
        return [Head(self.size, face_height(boxes)) for boxes in faces if boxes is not None][:1]


class FootageFraming:
    """Places footage in a window, or else in the whole frame. A shot is placed when it is first shown."""

    def __init__(
        self, person: FilmedPerson, layout: Layout, size: Size, window: Window | None, others: Sequence[Head]
    ) -> None:
        self._person, self._layout, self._size = person, layout, size
        self._window, self._others = window, others
        self._starts = [shot.start for shot in person.shots]
        self._placed: dict[int, tuple[list[Draw], Outline]] = {}
        self.cuts_out = window.shape == "cutout" if window else layout.has_new_background

    def figure(self, layers: list[Layer], index: int) -> Figure:
        """Returns the figure on the footage's frame `index`. The layers are not cut out."""
        fade = self._person.fades.get(index)
        if fade and fade.is_blank:
            return Figure(layers, _draw_nothing, fade=fade)
        if fade:
            layers = [Layer(fade.undo(to_rgb(flatten(layers))))]
        return Figure(layers, self._draw_at(index, layers[0].image), fade=fade)

    def figures(self, frames: Iterable[list[Layer]], indices: Iterable[int]) -> Generator[Figure]:
        """Yields the figure on each frame, cut out if the layout asks for that."""

        def shot_to_cut_out(frame: tuple[list[Layer], int]) -> int | None:
            layers, index = frame
            fade, number = self._person.fades.get(index), self._shot_number(index)
            is_opaque = layers[0].image.shape[2] == 3  # Transparent footage is already cut out.
            is_wanted = self.cuts_out and is_opaque and self._person.shots[number].has_faces
            return number if is_wanted and not (fade and fade.is_blank) else None

        for number, group in groupby(zip(frames, indices), shot_to_cut_out):
            if number is None:
                yield from starmap(self.figure, group)
            else:
                yield from self._cut_out(group)

    def outline(self, index: int) -> Outline:
        """Returns where the speaker is throughout the shot of a frame. A cut-out must have been shown."""
        if not self._starts:
            return Outline([], [])
        number = self._shot_number(index)
        if number not in self._placed and not self.cuts_out:
            self._draw_at(index, np.broadcast_to(np.uint8(0), (*self._person.size[::-1], 3)))
        return self._placed[number][1] if number in self._placed else Outline([], [])

    def _cut_out(self, frames: Iterator[tuple[list[Layer], int]]) -> Iterator[Figure]:
        indices: deque[int] = deque()  # Matting reads ahead, so the indices wait here for their frames.

        def pictures() -> Iterator[Image]:
            for layers, index in frames:
                indices.append(index)
                picture, fade = to_rgb(flatten(layers)), self._person.fades.get(index)
                yield fade.undo(picture) if fade else picture

        models = self._layout.models
        matte_of = partial(fine_matte, models=models, side=FOOTAGE_SIDE_PX, keep_memory=True)
        with ThreadPoolExecutor(CUTOUTS_AHEAD) as pool, ExitStack() as stack:
            stack.callback(release_network_memory, models)
            matted = stack.enter_context(closing(propagate_mattes(pictures(), matte_of)))
            for image, picture in map_ahead(
                pool, lambda pair: (cut_out(*pair), pair[0]), matted, CUTOUTS_AHEAD
            ):
                index = indices.popleft()
                yield Figure(
                    [Layer(image)], self._draw_at(index, image), picture, self._person.fades.get(index)
                )

    def _shot_number(self, index: int) -> int:
        """A fade belongs to the shot that it starts or ends, even where its faces were too faint to find."""
        fade = self._person.fades.get(index)
        return int(np.searchsorted(self._starts, fade.steady_frame if fade else index, "right")) - 1

    def _draw_at(self, index: int, image: Frame) -> Draw:
        shot = self._person.shots[number := self._shot_number(index)]
        if number not in self._placed:
            self._placed[number] = self._place_shot(shot, image)
        draws, _ = self._placed[number]
        return draws[min(max(index - shot.start, 0), len(draws) - 1)]

    def _place_shot(self, shot: Shot, image: Frame) -> tuple[list[Draw], Outline]:
        """Returns how to draw each frame of a shot, or all of them. `image` is the first that is shown."""
        layout, window, picture, faces = self._layout, self._window, self._person.size, _faces_in(shot)
        if not shot.has_faces and not layout.options.is_presentation:
            is_inset = not window and not layout.has_new_background and (layout.options.scale or 1) < 1
            options = layout.options if is_inset else LayoutOptions.parse({})
            return [place_picture(picture, self._size, options).draw], Outline([], [])
        if window:
            sources = [frame_whole(picture, window)]
            if faces is not None:
                height = common_face_height([Head(picture, face_height(faces)), *self._others], window)
                sources = frame_head(faces, picture, window, height, self._person.fps)
            draws = {source: partial(window.draw, source=source) for source in set(sources)}
            return [draws[source] for source in sources], Outline([window.box], [window.box])
        if self.cuts_out:
            placement = layout.place(to_rgb(image), _main_face_box(to_rgb(image), shot), self._size)
        else:
            placement = place_picture(picture, self._size, layout.options)
        if faces is None:
            return [placement.draw], Outline([], [])
        shape = (*picture[::-1], 4 if self.cuts_out else 3)
        placements = frame_on(faces, placement, shape, self._size, layout.options, self._person.fps)
        shown = np.array([each.locate(face, picture) for each, face in zip(placements, fill_gaps(faces))])
        outline = Outline([Box.around(shown.reshape(-1, 2))], [placements[0].body(image)])
        return [each.draw for each in placements], outline


def _draw_nothing(frame: Frame, layers: list[Layer]) -> None:
    """Nothing can be seen of a person on a frame that has faded out."""


def _faces_in(shot: Shot) -> AnyFloats | None:
    """Returns [frames, 4]: the speaker's boxes, or else one box of the largest face at the shot's start."""
    if shot.speaker is not None:
        return shot.speaker
    return shot.first_faces[0].box[None] if shot.first_faces else None


def _main_face_box(cutout: Image, shot: Shot) -> AnyFloats | None:
    """Returns the speaker's box, or else the largest face's. Refuses a cut-out that has lost the speaker."""
    if shot.speaker is None or not shot.first_faces:
        return None if (faces := _faces_in(shot)) is None else fill_gaps(faces)[0]
    speaker_centre = shot.speaker[~np.isnan(shot.speaker[:, 0])][0].reshape(2, 2).mean(0)
    face = min(shot.first_faces, key=lambda face: dist(face.centre, speaker_centre))
    is_speaker = dist(face.centre, speaker_centre) < SAME_FACE_DISTANCE * face.size
    if is_speaker and cutout[face_core(face, cutout) > 0, 3].mean() < MIN_FACE_ALPHA:
        raise InputError(
            "The background cannot be changed: the speaker does not stand out from it in the shot that "
            f"starts at frame {shot.start}."
        )
    return face.box
