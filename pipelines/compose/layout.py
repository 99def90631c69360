"""Decides a video's size, what lies behind the speaker, and where the speaker goes."""

from dataclasses import dataclass, replace
from pathlib import Path

from talkface.pipelines.arrays import AnyFloats, Image
from talkface.pipelines.compose.backgrounds import Background
from talkface.pipelines.compose.placement import Placement, Size, place_person, place_picture
from talkface.pipelines.engines.description import MIN_FACE_PIXELS
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.video.decode import Transparency
from talkface.pipelines.options.layout import (
    BLUR,
    CORNERS,
    SIDE_RANGE_PIXELS,
    TRANSPARENT,
    LayoutOptions,
    Shape,
    parse_colour,
)

PRESENTATION_SIZE = (1920, 1080)
SURROUND_RGB = (22, 24, 29)  # This fills the frame wherever nothing else does.


@dataclass(frozen=True, eq=False)
class Layout:
    """The layout that was asked for, with its files opened. A `Composition` applies it to certain people."""

    options: LayoutOptions
    background: Background | None = None  # This is a background file, as opposed to a colour or a blur.
    models: Path | None = None  # The matting network is looked for here.
    logo: Image | None = None  # This is premultiplied RGBA.
    has_captions: bool = False  # Whether captions will be drawn on the frames, and need room.
    min_face_pixels: int = MIN_FACE_PIXELS  # The engine needs this many, however small a face is shown.
    prefers_yuv: bool = False  # Whether the frames go to an encoder that takes YUV 4:2:0.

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
        if self.options.frame_size:
            return self.options.frame_size
        if self.options.is_presentation:
            size = PRESENTATION_SIZE
        elif self.background:
            size = size_of(self.background.picture)
        else:
            return subject_size
        zoom = min(1, self.options.longest_side / max(size))
        width, height = (max(SIDE_RANGE_PIXELS[0], round(length * zoom) // 2 * 2) for length in size)
        return width, height

    def window_shape(self, has_slides: bool = False, people: int = 1) -> Shape | None:
        """Returns the shape of the people's windows, or None if a whole picture or cut-out is placed."""
        options = self.options
        if options.shape:
            return options.shape if options.is_presentation or options.shape != "cutout" else None
        if options.position in CORNERS:
            can_stand = self.has_new_background and options.position in ("bottom-left", "bottom-right")
            return None if can_stand and not options.is_presentation else "circle"
        if not options.is_presentation:
            return None
        return (
            "circle" if has_slides else "cutout" if self.has_new_background and people == 1 else "rectangle"
        )

    def plain_colour(self) -> tuple[int, ...] | None:
        """Returns the RGB or RGBA behind everything, or None if a blur of the person's picture lies there."""
        name = self.options.background
        if name == BLUR or not (name or self.background or self.window_shape()):
            return None
        return (0, 0, 0, 0) if self.is_transparent else parse_colour(name or "") or SURROUND_RGB

    def changes_nothing(self, subject_size: Size) -> bool:
        """Tells whether the subject fills the frame as it is. A logo may still be drawn on it."""
        is_same_size = self.frame_size(subject_size) == subject_size and self.options.scale in (None, 1)
        return is_same_size and not self.has_new_background and not self.window_shape()

    def with_transparent_margins(self, footage_size: Size) -> "Layout":
        """Where a size or scale leaves room around transparent footage, leaves it clear and not blurred."""
        if self.has_new_background or self.changes_nothing(footage_size):
            return self
        return replace(self, options=self.options.model_copy(update={"background": TRANSPARENT}))

    def place(self, subject: Image, face_box: AnyFloats | None, size: Size) -> Placement:
        if self.has_new_background:
            return place_person(subject, face_box, size, self.options)
        return place_picture(size_of(subject), size, self.options)
