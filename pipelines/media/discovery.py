"""Finds the pictures and videos in nested folders."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, UnreadableFileError, describe_os_error
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image.decoders import IMAGE_SUFFIXES
from talkface.pipelines.media.image.io import is_picture
from talkface.pipelines.media.probe import probe
from talkface.pipelines.media.video.decode import VIDEO_STREAM

# fmt: off
VIDEO_SUFFIXES = {
    ".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv",
    ".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts", ".mxf", ".dv", ".y4m", ".gif",
}
# fmt: on


def walk_files(
    paths: Iterable[Path], on_error: Callable[[Path, InputError], None]
) -> Iterator[tuple[Path, bool]]:
    """Yields each file, and whether it is one of `paths` itself.

    Links are followed, but no folder is entered twice. Hidden files and folders are left out.
    """
    entered: set[tuple[int, int]] = set()

    def is_new(folder: str) -> bool:
        status = Path(folder).stat()
        known = (status.st_dev, status.st_ino) in entered
        entered.add((status.st_dev, status.st_ino))
        return not known

    def report(error: OSError) -> None:
        on_error(
            Path(error.filename),
            UnreadableFileError(f"Cannot read {error.filename}: {describe_os_error(error)}."),
        )

    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises if access is denied.
            yield path, True
            continue
        for folder, folders, files in os.walk(path, onerror=report, followlinks=True):
            if not is_new(folder):
                folders.clear()
                continue
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            yield from ((Path(folder, name), False) for name in sorted(files) if not name.startswith("."))


def media_kind(path: Path, limits: Limits) -> Literal["picture", "video"] | None:
    """Returns whether a file is a picture or a video, or None if it is neither.

    A known suffix is enough, so that a damaged file is reported later. Without one, the content decides.
    """
    suffix = path.suffix.lower()
    if suffix != ".gif" and is_picture(path):
        return "picture"
    if suffix in VIDEO_SUFFIXES:
        return "video"
    if suffix in IMAGE_SUFFIXES:
        return "picture"
    try:
        return "video" if probe(path, VIDEO_STREAM, Context(limits)) else None
    except InputError:
        return None
