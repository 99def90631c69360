"""Decides a video's size, what lies behind the speaker, and where the speaker goes."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Image
from talkface.pipelines.compose.backgrounds import Background, blurred_background
from talkface.pipelines.compose.compositor import Arrangement
from talkface.pipelines.compose.placement import Placement, Size, frame_on, place_person, place_picture
from talkface.pipelines.faces.portrait import Portrait
from talkface.pipelines.matting.cutout import cut_out_portrait
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.video.decode import Transparency
from talkface.pipelines.options.layout import (
    BLUR,
    SIDE_RANGE_PIXELS,
    TRANSPARENT,
    LayoutOptions,
    parse_colour,
)

MIN_FACE_PIXELS = 200  # A portrait is not shrunk past this, or its mouth would lose detail.


@dataclass(frozen=True, eq=False)
class Layout:
    options: LayoutOptions
    background: Background | None = None  # This is a background file, as opposed to a colour or a blur.
    models: Path | None = None  # The matting network is looked for here.

    @property
    def has_new_background(self) -> bool:
        return bool(self.options.background or self.background)

    @property
    def background_transparency(self) -> Transparency | None:
        return self.background.video.transparency if self.background and self.background.video else None

    @property
    def is_transparent(self) -> bool:
        return self.options.background == TRANSPARENT or self.background_transparency == "kept"

    def rearmost_transparency(self, of_footage: Transparency | None) -> Transparency | None:
        """Tells what becomes of the alpha of the rearmost layer: a background video, or else the footage."""
        if self.background and self.background.video:
            return self.background_transparency
        return None if self.has_new_background and not self.is_transparent else of_footage

    def frame_size(self, subject_size: Size) -> Size:
        if self.options.frame_size or not self.background:
            return self.options.frame_size or subject_size
        size = size_of(self.background.picture)
        zoom = min(1, self.options.longest_side / max(size))
        width, height = (max(SIDE_RANGE_PIXELS[0], round(length * zoom) // 2 * 2) for length in size)
        return width, height

    def changes_nothing(self, subject_size: Size) -> bool:
        is_same_size = self.frame_size(subject_size) == subject_size and self.options.scale == 1
        return is_same_size and not self.has_new_background

    def with_transparent_margins(self, footage_size: Size) -> "Layout":
        """Where a size or scale leaves room around transparent footage, leaves it clear and not blurred."""
        if self.has_new_background or self.changes_nothing(footage_size):
            return self
        return replace(self, options=self.options.model_copy(update={"background": TRANSPARENT}))

    def place(self, subject: Image, face_box: AnyFloats | None, size: Size) -> Placement:
        if self.has_new_background:
            return place_person(subject, face_box, size, self.options)
        return place_picture(size_of(subject), size, self.options)

    def backgrounds(self, times: Iterable[float], size: Size) -> Generator[Image | None]:
        """Yields the background at each time, or None where it is a blur of the subject's own picture."""
        if self.background:
            yield from self.background.frames(times, size)
            return
        plain = None
        if self.options.background and self.options.background != BLUR:
            colour = parse_colour(self.options.background) or (0, 0, 0, 0)
            plain = np.full((size[1], size[0], len(colour)), colour, np.uint8)
        yield from (plain for _ in times)

    def fit_portrait(self, portrait: Portrait) -> Portrait:
        """Cuts the person out if need be, and shrinks the portrait to about the size at which it is shown."""
        if self.has_new_background:
            portrait = cut_out_portrait(portrait, self.models)
        if not self.options.size and not self.background:
            return portrait
        shown_size = self.place(portrait.foreground, portrait.face.box, self.frame_size(portrait.size)).size
        zoom = max(shown_size[0] / portrait.size[0], MIN_FACE_PIXELS / portrait.face.size)
        return portrait.shrunk(zoom) if zoom < 1 else portrait

    def arrange_portrait(self, portrait: Portrait, times: Iterable[float]) -> Generator[Arrangement]:
        """Yields the arrangement at each time, for a portrait that `fit_portrait` returned."""
        size, placement = self.frame_size(portrait.size), self._place_portrait(portrait)
        if placement is None:
            yield from (Arrangement(size) for _ in times)
            return
        blur = None
        for background in self.backgrounds(times, size):
            if background is None and blur is None:
                blur = blurred_background(portrait.image, portrait.foreground, size)
            yield Arrangement(size, placement, blur if background is None else background)

    def _place_portrait(self, portrait: Portrait) -> Placement | None:
        """Returns None if the engine's frames are already the finished ones."""
        if self.changes_nothing(portrait.size):
            return None
        size, subject, box = self.frame_size(portrait.size), portrait.foreground, portrait.face.box
        [placement] = frame_on(box[None], self.place(subject, box, size), subject, size, self.options)
        fills_frame = portrait.size == placement.size == size and placement.left == placement.top == 0
        return None if fills_frame and self.options.background == TRANSPARENT else placement
