"""Lists the formats in which videos are written."""

from pathlib import Path
from typing import NamedTuple


class VideoFormat(NamedTuple):
    name: str  # This is also ffmpeg's name for the format.
    media_type: str
    alpha: bool  # The format can be transparent.
    signed: bool  # Content Credentials can be embedded in it.

    @property
    def suffix(self) -> str:
        return f".{self.name}"


MP4 = VideoFormat("mp4", "video/mp4", alpha=False, signed=True)
WEBM = VideoFormat("webm", "video/webm", alpha=True, signed=False)
MOV = VideoFormat("mov", "video/quicktime", alpha=True, signed=True)
FORMATS = (MP4, WEBM, MOV)
DEFAULT_FORMAT = MP4


def format_of(name: str | Path) -> VideoFormat | None:
    """Returns the format that a file's name asks for, or None if its suffix is unknown."""
    return next((candidate for candidate in FORMATS if str(name).lower().endswith(candidate.suffix)), None)


def format_named(name: str | None) -> VideoFormat:
    return next((candidate for candidate in FORMATS if candidate.name == name), DEFAULT_FORMAT)
