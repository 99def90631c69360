"""Model files that are slow to convert, and so are kept in the cache."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from talkface.pipelines.errors import OutputError, os_errors_as
from talkface.pipelines.runtime.files import atomic_write
from talkface.pipelines.runtime.paths import cache_dir


def cached_conversion(original: Path, convert: Callable[[Path], bytes], recipe: str) -> Path:
    """Converts it the first time, and again if the file or the `recipe` (the conversion's name) changes."""
    status = original.stat()
    changed = int(status.st_mtime)  # a container image keeps only whole seconds
    key = hashlib.sha256(repr((str(original.resolve()), status.st_size, changed, recipe)).encode())
    with os_errors_as(OutputError, "Cannot write in the cache folder (TALKFACE_CACHE_DIR)"):
        path = cache_dir("converted") / f"{key.hexdigest()[:16]}{original.suffix}"
    if not path.is_file():
        content = convert(original)
        with atomic_write(path) as draft:
            draft.write_bytes(content)
    return path
