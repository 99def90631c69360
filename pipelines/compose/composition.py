"""Turns the engines' layers into finished frames. Files, previews and live sessions all come through here."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, repeat

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Image
from talkface.pipelines.compose.backdrops import Backdrop, BackdropPainter
from talkface.pipelines.compose.backgrounds import Background, blurred_background
from talkface.pipelines.compose.figures import (
    Figure,
    FittedPortrait,
    Outline,
    face_box,
    fit_to_frame,
    fit_to_window,
)
from talkface.pipelines.compose.layers import flatten
from talkface.pipelines.compose.layout import Layout
from talkface.pipelines.compose.logo import legible_on, logo_size
from talkface.pipelines.compose.placement import Size
from talkface.pipelines.compose.planes import Overlay
from talkface.pipelines.compose.regions import (
    Contents,
    Regions,
    behind_person,
    beside_slide,
    clear_caption_box,
    clear_logo_box,
    over_background,
    side_by_side,
)
from talkface.pipelines.compose.shots import FilmedPerson, FootageFraming
from talkface.pipelines.compose.windows import Head, Window, common_face_height, face_height
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.errors import OptionError
from talkface.pipelines.faces.portrait import Portrait
from talkface.pipelines.media.image.alpha import on_white
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.image.raster import Box, resize_sharply
from talkface.pipelines.media.video.yuv import Frame, to_rgb
from talkface.pipelines.options.layout import CORNERS
from talkface.pipelines.runtime.prefetch import map_ahead

FRAMES_AHEAD = 2  # This many frames are composed at once, each on its own thread.
LOGO_CORNER = (0.25, 0.15)  # A logo lies on about this share of a picture's width and height.


class Composition:
    """A layout of certain people. It is made once, and any number of threads can then draw with it.

    `slide_size` gives the shape of a presentation's slides, and is None if there are none.
    """

    def __init__(
        self, layout: Layout, people: Sequence[Portrait | FilmedPerson], slide_size: Size | None = None
    ) -> None:
        if layout.options.background_fit and not (slide_size or layout.background):
            raise OptionError(
                "Bad option: background_fit needs slides, or a picture or video as the background."
            )
        self._layout, self._first = layout, people[0]
        self.size = layout.frame_size(people[0].size)
        self._shape = layout.window_shape(slide_size is not None, len(people))
        self._is_unchanged = layout.changes_nothing(people[0].size)
        self._slides_cover = slide_size is not None and layout.options.background_fit == "cover"
        # A background that is to be shown whole is laid out as a slide is.
        self._whole = (
            layout.background if not slide_size and layout.options.background_fit == "contain" else None
        )
        self._is_on_slide = bool(slide_size) and (self._slides_cover or layout.options.position in CORNERS)
        logo = self._legible_logo()
        self.regions = self._divide(
            len(people),
            size_of(self._whole.picture) if self._whole else slide_size,
            None if logo is None else logo_size(logo, self.size),
        )
        self._people = self._fit(people)
        blurred = people[0] if self._shape else next(iter(self.portraits), None)
        self._painter = BackdropPainter(
            layout,
            self.size,
            self.regions,
            blurred if isinstance(blurred, Portrait) else None,
            bool(self._whole),
        )
        self._logo = None if logo is None else self._place_logo(logo)

    @property
    def portraits(self) -> list[Portrait]:
        """The portraits for the engine to prepare: cropped, cut out and shrunk as they are shown."""
        return [person.portrait for person in self._people if isinstance(person, FittedPortrait)]

    @property
    def slide_size(self) -> Size:
        """A slide that fits this size exactly is shown without being resampled."""
        return self.regions.slide.size if self.regions.slide else self.size

    @property
    def cuts_out_footage(self) -> bool:
        """Whether footage is cut out. That needs lookahead, so `frames` can do it and `draw` cannot."""
        return any(isinstance(person, FootageFraming) and person.cuts_out for person in self._people)

    def frames(
        self,
        layers: Sequence[Iterable[list[Layer]]],
        times: Iterable[float],
        slide: Background | None = None,
        footage_frames: Iterable[int] | None = None,
        start: float = 0,
    ) -> Generator[Frame]:
        """Yields a finished frame for each time, given each person's layers on each frame.

        `footage_frames` holds the index in the footage of each frame. `times` are on the slide's clock, which
        starts `start` seconds into the video.
        """
        indices = repeat(0) if footage_frames is None else list(footage_frames)
        with ThreadPoolExecutor(FRAMES_AHEAD) as pool, ExitStack() as stack:
            if self._is_unchanged:
                yield from map_ahead(pool, self._as_rendered, layers[0], FRAMES_AHEAD)
                return
            figures = [
                stack.enter_context(closing(person.figures(own, indices)))
                if isinstance(person, FootageFraming)
                else map(partial(Figure, draw=person.draw), own)
                for person, own in zip(self._people, layers, strict=True)
            ]
            backdrops = stack.enter_context(closing(self.backdrops(times, slide, start)))
            finish = partial(self._finish, yuv=self._layout.prefers_yuv)
            yield from map_ahead(
                pool, lambda frame: finish(*frame), zip(zip(*figures), backdrops), FRAMES_AHEAD
            )

    def draw(
        self,
        layers: Sequence[list[Layer]],
        backdrop: Backdrop | None,
        footage_frame: int = 0,
        yuv: bool = False,
    ) -> Frame:
        """Returns one new frame, given each person's layers and one of the `backdrops`."""
        if self._is_unchanged:
            return self._as_rendered(layers[0])
        figures = [
            person.figure(own, footage_frame)
            if isinstance(person, FootageFraming)
            else Figure(own, person.draw)
            for person, own in zip(self._people, layers, strict=True)
        ]
        return self._finish(figures, backdrop, yuv)

    def backdrops(
        self, times: Iterable[float], slide: Background | None = None, start: float = 0
    ) -> Generator[Backdrop | None]:
        """Yields the backdrop at each of the rising `times`. It is None where it depends on the footage."""
        yield from (
            (None for _ in times) if self._is_unchanged else self._painter.backdrops(times, slide, start)
        )

    def caption_boxes(self, footage_frames: Iterable[int] | None = None) -> Iterator[Box]:
        """Yields the place for captions on each frame. Read each one after its frame has been composed."""
        last_outline, box = None, self.regions.captions
        for index in repeat(0) if footage_frames is None else footage_frames:
            if not self._shape and (outline := self._outline(index)) != last_outline:
                last_outline, box = outline, clear_caption_box(self.size, *outline)
            yield box

    def _divide(self, people: int, slide: Size | None, logo: Size | None) -> Regions:
        layout, options = self._layout, self._layout.options
        if not self._shape:
            return behind_person(self.size, slide)
        aspect = self._first.size[0] / self._first.size[1] if people == 1 and not options.shape else None
        contents = Contents(
            self.size, people, self._shape, options.position, options.scale, layout.has_captions, logo, aspect
        )
        if self._slides_cover:
            return over_background(contents, self.size)
        if slide and options.position not in CORNERS:
            return beside_slide(contents, slide)
        is_inset = layout.background and not options.is_presentation and not options.position
        if slide or is_inset or options.position in (*CORNERS, "left", "right"):
            return over_background(contents, slide)
        return side_by_side(contents)

    def _fit(self, people: Sequence[Portrait | FilmedPerson]) -> list[FittedPortrait | FootageFraming]:
        layout, shape = self._layout, self._shape
        heads = [
            person.heads
            if isinstance(person, FilmedPerson)
            else [Head(person.size, face_height(face_box(person)))]
            for person in people
        ]
        # Someone who has the frame to themselves keeps their own framing.
        is_close = bool(len(people) > 1 or layout.options.shape or shape == "circle")
        fitted: list[FittedPortrait | FootageFraming] = []
        for index, person in enumerate(people):
            window = Window(self.regions.windows[index], shape, self.size, is_close) if shape else None
            others = [head for own in heads[:index] + heads[index + 1 :] for head in own]
            if isinstance(person, FilmedPerson):
                fitted.append(FootageFraming(person, layout, self.size, window, others))
            elif window:
                fitted.append(
                    fit_to_window(person, window, common_face_height(heads[index] + others, window), layout)
                )
            else:
                fitted.append(fit_to_frame(person, self.size, layout))
        return fitted

    def _outline(self, footage_frame: int) -> Outline:
        [person] = self._people
        return person.outline(footage_frame) if isinstance(person, FootageFraming) else person.outline

    def _legible_logo(self) -> Image | None:
        logo, colour = self._layout.logo, self._colour_behind_logo()
        return logo if logo is None or colour is None else legible_on(logo, colour)

    def _colour_behind_logo(self) -> AnyFloats | None:
        """Returns the colour in the top right corner, or None if it changes."""
        layout, picture = self._layout, None
        if self._is_on_slide or layout.is_transparent:
            return None
        if layout.background and not self._whole:
            picture = layout.background.picture
        elif colour := layout.plain_colour():
            return np.array(colour, float)
        elif isinstance(self._first, Portrait):
            picture = self._first.image
        if picture is None:
            return None
        width, height = np.ceil(np.multiply(size_of(picture), LOGO_CORNER)).astype(int)
        return picture[:height, -width:, :3].mean((0, 1))

    def _place_logo(self, logo: Image) -> Overlay:
        box = self.regions.logo
        if not box:
            people = [*chain(*self._outline(0))]
            if not people and self._layout.options.position == "right":  # A cut-out is not placed yet.
                people = [Box(self.size[0] // 2, 0, *self.size)]
            box = clear_logo_box(self.size, logo_size(logo, self.size), people)
        assert box
        return Overlay(Layer(resize_sharply(logo, box.size), box.left, box.top))

    def _as_rendered(self, layers: list[Layer]) -> Frame:
        frame = flatten(layers)  # Footage stays in YUV, which saves converting it twice.
        if frame.shape[1::-1] != self.size:
            frame = cv2.resize(to_rgb(frame), self.size, interpolation=cv2.INTER_AREA)
        if self._logo:
            self._logo.draw_on(frame)
        return frame

    def _finish(self, figures: Sequence[Figure], backdrop: Backdrop | None, yuv: bool) -> Frame:
        first = figures[0]
        if backdrop:
            frame = backdrop.new_frame(yuv and not first.fade)
        else:
            subject = to_rgb(flatten(first.layers))
            figures = [first._replace(layers=[Layer(subject)]), *figures[1:]]
            frame = blurred_background(
                on_white(subject) if first.picture is None else first.picture, subject, self.size
            )
        for figure in figures:
            figure.draw(frame, figure.layers)
        if self._logo:
            self._logo.draw_on(frame)
        return first.fade.apply(to_rgb(frame)) if first.fade else frame
