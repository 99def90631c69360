"""Saves the result of each slow step, so that work can resume after a crash.

A result's file is named by a digest of everything that decides it, so a stale one is never found.
"""

import hashlib
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from talkface.pipelines.runtime.files import atomic_write
from talkface.pipelines.runtime.paths import cache_root, is_writable

T = TypeVar("T")

VERSION = 1
KEEP_SECONDS = 7 * 24 * 3600  # The cache keeps the checkpoints of unfinished work for this long.
FILE_PATTERN = "[0-9a-f]" * 64 + ".json"


def digest_of(*inputs: object) -> str:
    """Returns a digest of the inputs, this format and this release. It reads each input's `repr`."""
    return hashlib.sha256(repr((VERSION, version("talkface"), inputs)).encode()).hexdigest()


def resume_or_run(folder: Path | None, inputs: object, result_type: type[T], step: Callable[[], T]) -> T:
    """Returns the result that `folder` has for these inputs, or else runs `step` and saves its result."""
    if folder is None:
        return step()
    path, adapter = folder / f"{digest_of(inputs)}.json", TypeAdapter(result_type)
    try:
        return adapter.validate_json(path.read_bytes())
    except (OSError, ValidationError):
        pass  # The file is missing or damaged.
    result = step()
    with atomic_write(path, parents=True) as draft:
        draft.write_bytes(adapter.dump_json(result))
    return result


def cached_checkpoints(video: Path, language: str) -> Path | None:
    """Returns a private folder for one translation's checkpoints, or None if the cache is read-only.

    It also deletes those of work that was abandoned long ago.
    """
    if not is_writable(root := cache_root() / "checkpoints"):
        return None
    for folder in root.iterdir():
        with suppress(OSError):  # Another process may be deleting it too.
            if time.time() - folder.stat().st_mtime > KEEP_SECONDS:
                shutil.rmtree(folder)
    folder = root / digest_of(video.resolve(), language)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def remove_checkpoints(folder: Path) -> None:
    """Deletes the checkpoints, and then the folder if it holds nothing else."""
    with suppress(OSError):
        for path in folder.glob(FILE_PATTERN):
            path.unlink(missing_ok=True)
        folder.rmdir()
