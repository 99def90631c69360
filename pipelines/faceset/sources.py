"""Lists and reads the pictures and video frames from which `extract` crops faces."""

import os
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, os_errors_as
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image.decoders import IMAGE_SUFFIXES
from talkface.pipelines.media.image.io import is_picture
from talkface.pipelines.media.video.decode import open_video, read_native_frames
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.progress import OnProgress, Stage
from talkface.pipelines.runtime.digests import file_digest

MAX_STEM_BYTES = 200  # This leaves room for a number and a suffix in the 255 that file systems allow.


class Item(NamedTuple):
    """One picture or frame that is waiting to be processed."""

    record: dict[str, Any]  # These are the first fields of its line in the alignments, such as its name.
    picture: Path | Frame


class Listing(NamedTuple):
    """The names in a folder, in sorted order."""

    folder: Path
    pictures: list[str]
    others: list[str]  # These are subfolders, other kinds of file, and hidden pictures.


def is_video(path: Path) -> bool:
    """Tells whether a source is read as a video. A GIF is, unless it is part of a folder."""
    return not path.is_dir() and (path.suffix.lower() == ".gif" or not _counts_as_picture(path))


def list_pictures(path: Path) -> Listing:
    """Lists a folder's pictures, whatever their names. A file is listed as the only picture."""
    if not path.is_dir():
        return Listing(path.parent, [path.name], [])
    listing = Listing(path, [], [])
    with os_errors_as(InputError, f"Cannot read {path}"):
        for entry in sorted(path.iterdir(), key=lambda entry: entry.name):
            if not entry.name.startswith("."):
                (listing.pictures if _counts_as_picture(entry) else listing.others).append(entry.name)
            elif is_picture(entry):
                listing.others.append(entry.name)
    if not listing.pictures:
        raise InputError(f"{path} holds no pictures: give the folder that holds them, or one video.")
    return listing


def _counts_as_picture(path: Path) -> bool:
    """Accepts a picture's suffix as well as its content, so that a damaged picture is reported."""
    return not path.is_dir() and (path.suffix.lower() in IMAGE_SUFFIXES or is_picture(path))


def select_every(every: int, names: Iterable[str], earlier: dict[str, bool]) -> dict[str, bool]:
    """Returns whether each picture is taken. New names continue the count, so earlier choices stay."""
    selection = dict(earlier)
    skipped = len(list(takewhile(lambda taken: not taken, reversed(earlier.values())))) if earlier else every
    for name in names:
        if name not in selection:
            selection[name] = skipped + 1 >= every
            skipped = 0 if selection[name] else skipped + 1
    return selection


def picture_item(path: Path) -> Item:
    """Describes a picture before it is read, so a file that is replaced in between counts as changed."""
    record = {"name": path.name, "stem": _shorten(path.stem), "bytes": byte_count(path)}
    return Item(record | {"sha256": file_digest(path)}, path)


def byte_count(path: Path) -> int | None:
    """Returns the size of a file, or None if it cannot be read."""
    try:
        return path.stat().st_size
    except OSError:  # The cause is reported when the file is opened.
        return None


class FrameReader:
    """Decodes every Nth frame that is not done. It runs in a worker, so a hung decoder can be ended."""

    def __init__(self, path: Path, limits: Limits, every: int, done: set[int]) -> None:
        self._path, self._limits, self._every, self._done = path, limits, every, done
        self._items: Iterator[tuple[Item, float]] | None = None

    def __call__(self, _: None, on_progress: OnProgress) -> tuple[Item, float] | None:
        """Returns the next frame and an estimate of the video's frame count, or None at the end."""
        self._items = self._items or self._read(Context(self._limits, on_progress=on_progress))
        return next(self._items, None)

    def _read(self, context: Context) -> Iterator[tuple[Item, float]]:
        video = open_video(self._path, context)
        for index, (seconds, image) in enumerate(read_native_frames(video, self._limits)):
            total = max(index + 1, index * video.seconds / seconds) if index and seconds > 0 else 0
            context.report(Stage.EXTRACTING, index, total)  # Skipping would otherwise look like a stall.
            if index % self._every == 0 and index + 1 not in self._done:
                yield self._item(index + 1, seconds, image), total

    def _item(self, frame: int, seconds: float, image: Frame) -> Item:
        stem = f"{_shorten(self._path.stem)}_{frame:06d}"  # This is how faceswap names frames.
        record = {"name": stem + self._path.suffix, "stem": stem, "frame": frame, "seconds": seconds}
        return Item(record, image)


def _shorten(stem: str) -> str:
    """Cuts a long stem to a length that fits even at four bytes for each character."""
    return stem if len(os.fsencode(stem)) <= MAX_STEM_BYTES else stem[: MAX_STEM_BYTES // 4]
