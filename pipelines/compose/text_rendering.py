"""Draws captions on finished frames, in a font that ships or the user's own."""

import io
from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import numpy as np
import PIL.Image
import regex
from PIL import ImageDraw, ImageFont, features

from talkface.pipelines.compose.layers import paste
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.errors import InputError
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.runtime.files import check_input, unreadable_error
from talkface.pipelines.speech.subtitles.cues import Cue

SHIPPED_FONT = Path(str(files("talkface.configs") / "fonts/DejaVuSans.ttf"))
MAX_FONT_BYTES = 64 * 2**20
EMS_HIGH, EMS_WIDE = 20, 26  # a frame is at least so many times the font's size
BOTTOM_MARGIN, WIDEST = 0.05, 0.96  # of the frame
LINE_EMS, PADDING_EMS = 1.35, 0.35
TRIAL_PIXELS = 12  # the size at which a font is checked
BOX = (0, 0, 0, 180)

UNDRAWN = regex.compile(r"[\p{Default_Ignorable_Code_Point}\s]")
# Writing that runs from the right, or whose letters change with their neighbours.
SHAPED = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}\u0900-\u0dff\u0f00-\u109f\u1780-\u17ff]")


class FontError(InputError):
    code = "missing_characters"


class Font:
    def __init__(self, path: Path | None) -> None:
        from fontTools.ttLib import TTFont  # slow to import

        self._path = path or SHIPPED_FONT
        check_input(self._path, MAX_FONT_BYTES)
        self._bytes = self._path.read_bytes()
        try:
            self._sized(TRIAL_PIXELS)
            self._characters = set(TTFont(io.BytesIO(self._bytes), fontNumber=0, lazy=True).getBestCmap())
        except Exception:  # fontTools raises many kinds for a damaged file
            raise unreadable_error(self._path, "it is not a TrueType or OpenType font") from None
        if path:
            self._check_glyphs()

    def check(self, text: str) -> None:
        """Refuses text that would come out as empty boxes, or in the wrong order."""
        missing = [c for c in dict.fromkeys(UNDRAWN.sub("", text)) if ord(c) not in self._characters]
        if missing:
            raise FontError(
                f"The font {self._path.name} lacks {' '.join(missing[:10])}, which the captions need. "
                "Give a font that has them."
            )
        if SHAPED.search(text) and not features.check("raqm"):
            raise FontError("Captions in this writing need the FriBiDi library (libfribidi0): install it.")

    def draw(self, lines: Sequence[str], width: int, height: int) -> Layer:
        """White lines on dark boxes, at the foot of a frame of this size."""
        with self._damage_as_bad_input():  # A font's hinting can fail at one size and not at another.
            return self._draw(lines, width, height)

    def _check_glyphs(self) -> None:
        """Draws every character, because FreeType finds a damaged glyph only when it loads it."""
        with self._damage_as_bad_input():
            font = ImageFont.truetype(
                io.BytesIO(self._bytes), TRIAL_PIXELS, layout_engine=ImageFont.Layout.BASIC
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

    def _draw(self, lines: Sequence[str], width: int, height: int) -> Layer:
        lines = [regex.sub(r"[\ufe00-\ufe0f]", "", line) for line in lines]
        size = min(height / EMS_HIGH, width / EMS_WIDE)
        widest = max(map(self._sized(size).getlength, lines)) + 2 * PADDING_EMS * size
        size *= min(1, WIDEST * width / widest)
        font, line_height = self._sized(size), max(round(LINE_EMS * size), 1)
        picture = PIL.Image.new("RGBA", (width, line_height * len(lines)))
        pen = ImageDraw.Draw(picture)
        for row, line in enumerate(lines):
            half, top = font.getlength(line) / 2 + PADDING_EMS * size, row * line_height
            pen.rectangle((width / 2 - half, top, width / 2 + half, top + line_height - 1), BOX)
        for row, line in enumerate(lines):
            pen.text((width / 2, (row + 0.5) * line_height), line, "white", font, anchor="mm")
        picture = picture.crop(picture.getbbox())
        left, top = (width - picture.width) // 2, round(height * (1 - BOTTOM_MARGIN)) - picture.height
        return Layer(np.array(picture.convert("RGBa")), left, top)

    def _sized(self, size: float) -> ImageFont.FreeTypeFont:
        return ImageFont.truetype(io.BytesIO(self._bytes), max(size, 1))


def burn(
    frames: Iterable[Frame], times: Iterable[float], cues: Sequence[Cue], font: Font
) -> Generator[Frame]:
    """Draws on each frame, in place, the cue of its time."""
    starts, drawn = [cue.start for cue in cues], -1
    for frame, seconds in zip(frames, times):
        index = bisect_right(starts, seconds) - 1
        if index >= 0 and seconds < cues[index].end:
            if index != drawn:
                caption, drawn = font.draw(cues[index].lines, frame.shape[1], frame.shape[0]), index
            paste(frame, caption)
        yield frame
