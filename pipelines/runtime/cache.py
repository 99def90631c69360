"""Keeps files that are slow to make, up to a total size, for several processes at once.

An entry is a folder that is named by a digest of its inputs and of the installed program, so a stale one is
never found. Its file is named by a digest of its own content, so a damaged one is never used.
"""

import hashlib
import os
import shutil
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from math import inf
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout

from talkface.pipelines.errors import OutputError, os_errors_as
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.runtime.paths import BUNDLED_MODELS, cache_root, is_writable

FORMAT_VERSION = 1
PRIVATE_MODE = 0o700


@dataclass(frozen=True)
class CacheEntry:
    """The place of one file in a cache, which may not hold it yet."""

    folder: Path

    def find(self) -> Path | None:
        """Returns the file if it is there and whole, and marks it as recently used."""
        with suppress(OSError):
            for path in self.folder.iterdir():
                if path.stem == file_digest(path):
                    os.utime(path)
                    return path
        return None

    def save(self, suffix: str, write: Callable[[Path], object]) -> Path:
        """Calls `write` with a temporary path, and then keeps the file that it wrote there."""
        with _cache_errors(self.folder.parent):
            self.folder.mkdir(exist_ok=True)
            scratch = Path(mkdtemp(dir=self.folder))
        try:
            write(draft := scratch / f"draft{suffix}")
            with _cache_errors(self.folder.parent):
                return draft.replace(self.folder / f"{file_digest(draft)}{suffix}")
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


class FileCache:
    """A cache in a private folder of its own inside `parent`. Nothing else in `parent` is ever touched.

    Without `parent` it is in the user's cache folder. If that is read-only, it lasts as long as this object.
    """

    def __init__(self, parent: Path | None, name: str, max_bytes: float, models: Path | None = None) -> None:
        if parent is None:
            parent = cache_root()
            if not is_writable(parent):
                parent = Path(mkdtemp())
                weakref.finalize(self, shutil.rmtree, parent, ignore_errors=True)
        self.root, self._max_bytes, self._models = parent / name, max_bytes, models
        self._entries = self.root / f"format-{FORMAT_VERSION}"
        self._locks = self.root / "locks"

    def entry(self, *inputs: object) -> CacheEntry:
        """Returns the entry for what these inputs give. It reads each input's `repr`."""
        return CacheEntry(self._entries / _digest((self._program, inputs)))

    def folder(self, *inputs: object) -> Path:
        """Makes a folder for a step that names its own files. They count towards the cache's size."""
        self._make_folders()
        with _cache_errors(self.root):
            (folder := self.entry(*inputs).folder).mkdir(exist_ok=True)
        return folder

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keeps whatever is found or saved in the block until it ends, and then trims the cache."""
        self._make_folders()
        with _cache_errors(self.root), FileLock(self._locks / "trimming"):
            run = Path(mkdtemp(dir=self._locks))
            lock = FileLock(run / "running", thread_local=False)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
            with suppress(OSError), FileLock(self._locks / "trimming"):
                self._trim(self._start_of_oldest_run())

    @cached_property
    def _program(self) -> str:
        return _digest((_installation_digest(), _describe_files(self._models) if self._models else None))

    def _make_folders(self) -> None:
        with _cache_errors(self.root):
            self.root.mkdir(PRIVATE_MODE, parents=True, exist_ok=True)
            for folder in (self._entries, self._locks):
                folder.mkdir(PRIVATE_MODE, exist_ok=True)

    def _start_of_oldest_run(self) -> float:
        """Returns when the oldest run that still uses the cache began, and forgets those that have ended."""
        starts = [inf]
        for run in filter(Path.is_dir, self._locks.iterdir()):
            try:
                with FileLock(run / "running", blocking=False):
                    pass
                shutil.rmtree(run)
            except Timeout:
                starts.append(run.stat().st_mtime)
        return min(starts)

    def _trim(self, in_use_since: float) -> None:
        """Deletes the least recently used files, of any format, until the rest fit."""
        found = [(path.stat(), path) for path in self.root.glob("format-*/*/*")]
        total = sum(status.st_size for status, path in found if path.is_file())
        for status, path in sorted(found, key=lambda pair: pair[0].st_mtime):
            if status.st_mtime >= in_use_since:
                break
            if path.is_dir():  # A run that was killed left this draft.
                shutil.rmtree(path)
            elif total > self._max_bytes:
                path.unlink()
                total -= status.st_size
        for folder in self.root.glob("format-*/*"):
            if in_use_since == inf and not any(folder.iterdir()):
                folder.rmdir()


def _cache_errors(folder: Path) -> AbstractContextManager[None]:
    return os_errors_as(OutputError, f"Cannot write to the cache in {folder}")


def _digest(inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


@cache
def _installation_digest() -> str:
    """Identifies the code, settings, bundled models and libraries, since a version number misses edits."""
    sources = [
        file_digest(path)
        for package in ("talkface.pipelines", "talkface.configs")
        for path in sorted(Path(str(files(package))).rglob("*"))
        if path.suffix in (".py", ".toml", ".ttf")
    ]
    # These folders' names give each library's version, and reading the metadata in them would be slow.
    libraries = sorted({path.name for folder in sys.path for path in Path(folder).glob("*.*-info")})
    return _digest((sources, _describe_files(BUNDLED_MODELS), libraries))


def _describe_files(folder: Path) -> list[tuple[str, int, int]]:
    """Identifies model files by their names, sizes and dates, since they may be too large to read."""
    paths = [path for path in sorted(folder.rglob("*")) if path.is_file() and path.suffix != ".pyc"]
    return [(str(path.relative_to(folder)), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
