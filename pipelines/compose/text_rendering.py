"""Draws captions on finished frames, in the bundled font or the user's own."""

import io
from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from itertools import repeat
from math import ceil
from pathlib import Path

import numpy as np
import PIL.Image
import regex
from PIL import ImageDraw, ImageFont, features

from talkface.pipelines.compose.placement import Size
from talkface.pipelines.compose.planes import Overlay
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.errors import InputError
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.runtime.files import check_input, unreadable_error
from talkface.pipelines.speech.lines import Line

BUNDLED_FONT = Path(str(files("talkface.configs") / "fonts/DejaVuSans.ttf"))
MAX_FONT_BYTES = 64 * 2**20
CHECK_SIZE_PIXELS = 12  # A font is checked at this size.


@dataclass(frozen=True)
class CaptionStyle:
    """The layout of captions. An em is the font's size, which follows from the size of the frame."""

    min_frame_height_ems: float = 20
    min_width_ems: float = 25  # The captions' place is at least this wide.
    rows: int = 2  # It is high enough for this many rows.
    row_height_ems: float = 1.35
    padding_ems: float = 0.35  # A row's box goes this far past each end of its text.
    bottom_margin: float = 0.05  # This is a share of the frame's height.
    max_width: float = 0.96  # The font shrinks until each row fits in this share of the frame's width.
    box_rgba: tuple[int, int, int, int] = (0, 0, 0, 180)


STYLE = CaptionStyle()

INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\s]")
VARIATION_SELECTOR = regex.compile(r"[\ufe00-\ufe0f]")
# This is writing that runs from the right, or whose letters change with their neighbours.
NEEDS_SHAPING = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}\u0900-\u0dff\u0f00-\u109f\u1780-\u17ff]")


def caption_height(frame: Size) -> int:
    """Returns the height of the captions' place in a frame, in pixels. It is even."""
    em = min(frame[1] / STYLE.min_frame_height_ems, STYLE.max_width * frame[0] / STYLE.min_width_ems)
    return 2 * ceil(STYLE.rows * STYLE.row_height_ems * em / 2)


def caption_box(frame: Size) -> Box:
    """Returns the captions' usual place, at the foot of the frame."""
    margin, bottom = round(frame[0] * (1 - STYLE.max_width) / 2), round(frame[1] * (1 - STYLE.bottom_margin))
    return Box(margin, bottom - caption_height(frame), frame[0] - margin, bottom)


class FontError(InputError):
    code = "missing_characters"


class Font:
    """A validated TrueType or OpenType font, which is the bundled one if no path is given."""

    def __init__(self, path: Path | None) -> None:
        from fontTools.ttLib import TTFont  # It is slow to import.

        self._path = path or BUNDLED_FONT
        check_input(self._path, MAX_FONT_BYTES)
        self._bytes = self._path.read_bytes()
        try:
            self._at_size(CHECK_SIZE_PIXELS)
            self._characters = set(TTFont(io.BytesIO(self._bytes), fontNumber=0, lazy=True).getBestCmap())
        except Exception:  # fontTools raises many kinds of error for a damaged file.
            raise unreadable_error(self._path, "it is not a TrueType or OpenType font") from None
        if path:
            self._check_glyphs()

    def check(self, text: str) -> None:
        """Refuses text that would come out as empty boxes, or in the wrong order."""
        missing = [c for c in dict.fromkeys(INVISIBLE.sub("", text)) if ord(c) not in self._characters]
        if missing:
            raise FontError(
                f"The font {self._path.name} lacks {' '.join(missing[:10])}, which the captions need. "
                "Give a font that has them."
            )
        if NEEDS_SHAPING.search(text) and not features.check("raqm"):
            raise FontError("Captions in this writing need the FriBiDi library (libfribidi0): install it.")

    def draw(self, text: str, place: Box) -> Layer:
        """Draws each row of the text in white on a dark box, at the foot of a place in the frame."""
        with self._damage_as_bad_input():  # A font's hinting can fail at one size and not at another.
            return self._draw(VARIATION_SELECTOR.sub("", text).split("\n"), place)

    def _check_glyphs(self) -> None:
        """Draws every character, because FreeType finds a damaged glyph only when it loads it."""
        with self._damage_as_bad_input():
            font = ImageFont.truetype(
                io.BytesIO(self._bytes), CHECK_SIZE_PIXELS, layout_engine=ImageFont.Layout.BASIC
            )
            blank = {c for c in map(chr, self._characters) if not font.getmask(c).getbbox()}
        # Damage can also leave a glyph empty, and a letter or digit without ink is as good as missing.
        self._characters -= {ord(character) for character in blank if character.isalnum()}
        if not any(chr(code).isalnum() for code in self._characters):
            raise unreadable_error(self._path, "the font is damaged, or has no letters")

    @contextmanager
    def _damage_as_bad_input(self) -> Iterator[None]:
        try:
            yield
        except (OSError, PIL.Image.DecompressionBombError) as error:
            raise unreadable_error(self._path, "the font is damaged") from error

    def _draw(self, rows: Sequence[str], place: Box) -> Layer:
        width, height = place.size
        size = min(height / (STYLE.rows * STYLE.row_height_ems), width / STYLE.min_width_ems)
        widest = max(map(self._at_size(size).getlength, rows)) + 2 * STYLE.padding_ems * size
        size *= min(1, width / widest)
        font, row_height = self._at_size(size), max(int(STYLE.row_height_ems * size), 1)
        picture = PIL.Image.new("RGBA", (width, row_height * len(rows)))
        pen, middle = ImageDraw.Draw(picture), width / 2
        for index, row in enumerate(rows):
            half, top = font.getlength(row) / 2 + STYLE.padding_ems * size, index * row_height
            pen.rectangle((middle - half, top, middle + half, top + row_height - 1), STYLE.box_rgba)
        for index, row in enumerate(rows):  # The text comes last, so that no box covers a tall letter.
            pen.text((middle, (index + 0.5) * row_height), row, "white", font, anchor="mm")
        picture = picture.crop(picture.getbbox())
        left, top = place.left + (width - picture.width) // 2, place.bottom - picture.height
        return Layer(np.array(picture.convert("RGBa")), left, top)

    def _at_size(self, size: float) -> ImageFont.FreeTypeFont:
        return ImageFont.truetype(io.BytesIO(self._bytes), max(size, 1))


def burn_cues(
    frames: Iterable[Frame],
    times: Iterable[float],
    cues: Sequence[Line],
    font: Font,
    places: Iterable[Box] | None = None,
) -> Generator[Frame]:
    """Draws on each frame, in place, the cue that is due at its time. `places` has a box for each frame."""
    starts, drawn = [cue.start for cue in cues], None
    for frame, seconds, place in zip(frames, times, repeat(None) if places is None else places):
        index = bisect_right(starts, seconds) - 1
        if index >= 0 and seconds < cues[index].end:
            if (index, place) != drawn:
                layer = font.draw(cues[index].text, place or caption_box((frame.shape[1], frame.shape[0])))
                caption, drawn = Overlay(layer), (index, place)
            caption.draw_on(frame)
        yield frame
