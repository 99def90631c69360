"""The options of a video's background, size and layout."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Literal, get_args

from PIL import ImageColor
from pydantic import Field, field_validator

from talkface.pipelines.options.base import OptionSet

TRANSPARENT = "transparent"
BLUR = "blur"
SIDE_RANGE_PIXELS = (64, 4096)  # A frame can be no smaller or larger than this.
DEFAULT_LONGEST_SIDE = 1920  # In pixels.

Shape = Literal["circle", "rectangle", "cutout"]
Corner = Literal["top-left", "top-right", "bottom-left", "bottom-right"]
Position = Literal["centre", "center", "left", "right", Corner]
CORNERS = get_args(Corner)


class LayoutOptions(OptionSet):
    # A presentation has a size of its own, and shows its people in windows that keep clear of its slides.
    is_presentation: ClassVar[bool] = False

    background: str | None = Field(
        None, description="transparent, blur, a colour such as white or #0b3d91, or a picture or video file."
    )
    background_fit: Literal["cover", "contain"] | None = Field(
        None,
        description="Whether a background file or a slide fills the frame, or is shown whole. If not given, "
        "a background fills it and a slide is whole.",
    )
    size: str | None = Field(
        None, description="WIDTHxHEIGHT in pixels. If not given, the background file's or else the speaker's."
    )
    shape: Shape | None = Field(
        None, description="Show the head and shoulders in a circle or a rectangle, or cut the person out."
    )
    scale: float | None = Field(
        None,
        ge=0.1,
        le=2,
        description="The person's size; at 1 they fit the frame. If not given, it suits their position.",
    )
    position: Position | None = Field(None, description="Where the person is in the frame.")

    @field_validator("background")
    @classmethod
    def _is_no_file(cls, text: str | None) -> str | None:
        """Refuses a file's name, since options may come from remote callers. A file is passed separately."""
        if names_a_file(text):
            raise ValueError("it must be transparent, blur or a colour, unless it is sent as a file")
        return text and text.strip().lower()

    @field_validator("size")
    @classmethod
    def _is_a_size(cls, text: str | None) -> str | None:
        if text is None:
            return None
        if not (found := re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7]\s*(\d{1,9})\s*", text)):
            raise ValueError("it must look like 1280x720")
        sides = [int(side) for side in found.groups()]
        if any(side % 2 or not SIDE_RANGE_PIXELS[0] <= side <= SIDE_RANGE_PIXELS[1] for side in sides):
            raise ValueError("each side must be even, and from {} to {}".format(*SIDE_RANGE_PIXELS))
        return "{}x{}".format(*sides)

    @property
    def longest_side(self) -> int:
        """The limit, in pixels, on a video that takes its size from its background."""
        return DEFAULT_LONGEST_SIDE

    @property
    def frame_size(self) -> tuple[int, int] | None:
        width, _, height = (self.size or "").partition("x")
        return (int(width), int(height)) if self.size else None


def parse_colour(text: str) -> tuple[int, ...] | None:
    """Returns the RGB of an opaque CSS colour. Six digits need no #, which a shell takes for a comment."""
    with suppress(ValueError):
        colour = ImageColor.getrgb(f"#{text}" if re.fullmatch(r"[0-9a-f]{6}", text) else text)
        return colour if len(colour) == 3 and max(colour) <= 255 else None
    return None


def names_a_file(background: Any) -> bool:
    """A `Path` names a file, and so does any text that is neither a keyword nor a colour."""
    if not isinstance(background, str):
        return isinstance(background, Path)
    word = background.strip().lower()
    return word not in ("", TRANSPARENT, BLUR) and not parse_colour(word)


def split_background(background: str | Path | None) -> tuple[Path | None, dict[str, Any]]:
    """Returns the background that a local user gave, either as a file or as the `background` option."""
    if background and names_a_file(background):
        return Path(background), {}
    return None, {"background": background} if background else {}
