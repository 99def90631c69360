"""The images and frames that `extract` has yet to do."""

import os
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, os_errors_as
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image.decoders import SUFFIXES
from talkface.pipelines.media.image.io import is_picture
from talkface.pipelines.media.video.decode import open_video, read_native_frames
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.progress import OnProgress, Progress, Stage
from talkface.pipelines.runtime.digests import file_digest

STEM_BYTES = 200  # leaves room for a number and a suffix, within the 255 that file systems allow


class Item(NamedTuple):
    record: dict[str, Any]  # the start of its line in the alignments: name, stem…
    picture: Path | Frame


class Listing(NamedTuple):
    folder: Path
    pictures: list[str]  # sorted
    others: list[str]  # subfolders, other kinds of file, and hidden pictures


def is_video(path: Path) -> bool:
    """A GIF on its own is one."""
    return not path.is_dir() and (path.suffix.lower() == ".gif" or not _counts_as_picture(path))


def list_pictures(path: Path) -> Listing:
    """A folder's pictures, whatever their names; or the one file."""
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
    """A name is enough, so that a damaged picture is reported."""
    return not path.is_dir() and (path.suffix.lower() in SUFFIXES or is_picture(path))


def select_every(every: int, names: Iterable[str], earlier: dict[str, bool]) -> dict[str, bool]:
    """Whether each picture is taken. New names continue the count, so that no earlier choice changes."""
    selection = dict(earlier)
    skipped = len(list(takewhile(lambda taken: not taken, reversed(earlier.values())))) if earlier else every
    for name in names:
        if name not in selection:
            selection[name] = skipped + 1 >= every
            skipped = 0 if selection[name] else skipped + 1
    return selection


def picture_item(path: Path) -> Item:
    """The digest is taken before the pixels, so a file that is replaced in between counts as changed."""
    record = {"name": path.name, "stem": _short(path.stem), "bytes": byte_count(path)}
    return Item(record | {"sha256": file_digest(path)}, path)


def byte_count(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:  # reading it will tell why
        return None


class FrameReader:
    """Runs in a worker, where a decoder that hangs can be ended. Each call gives the next frame, or None."""

    def __init__(self, path: Path, limits: Limits, every: int, done: set[int]) -> None:
        self._path, self._limits, self._every, self._done = path, limits, every, done
        self._items: Iterator[tuple[Item, float]] | None = None

    def __call__(self, _: None, on_progress: OnProgress) -> tuple[Item, float] | None:
        """(item, frames in all, roughly)"""
        self._items = self._items or self._read(on_progress)
        return next(self._items, None)

    def _read(self, on_progress: OnProgress) -> Iterator[tuple[Item, float]]:
        video = open_video(self._path, Context(self._limits, on_progress=on_progress))
        for index, (seconds, image) in enumerate(read_native_frames(video, self._limits)):
            total = max(index + 1, index * video.seconds / seconds) if index and seconds > 0 else 0
            on_progress(Progress(Stage.EXTRACTING, index, total))  # or skipping would look like a stall
            if index % self._every == 0 and index + 1 not in self._done:
                yield self._item(index + 1, seconds, image), total

    def _item(self, frame: int, seconds: float, image: Frame) -> Item:
        stem = f"{_short(self._path.stem)}_{frame:06d}"  # as faceswap names frames
        return Item(
            {"name": stem + self._path.suffix, "stem": stem, "frame": frame, "seconds": seconds}, image
        )


def _short(stem: str) -> str:
    return stem if len(os.fsencode(stem)) <= STEM_BYTES else stem[: STEM_BYTES // 4]
