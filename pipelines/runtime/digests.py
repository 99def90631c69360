"""Identifies files by their content."""

import hashlib
from contextlib import suppress
from pathlib import Path


def file_digest(path: Path) -> str | None:
    """Returns a file's SHA-256, or None if it cannot be read. Whoever needs the file will report why."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


class DigestCache:
    """Caches `file_digest`, and reads a file again only after it has been written or replaced."""

    def __init__(self) -> None:
        self._cache: dict[tuple[Path, int, int, int, int], str | None] = {}

    def __call__(self, path: Path) -> str | None:
        try:
            status = path.stat()
        except OSError:
            return None
        key = path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if key not in self._cache:
            self._cache[key] = file_digest(path)
        return self._cache[key]
