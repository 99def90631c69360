"""Caches model files that are slow to convert."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from zlib import crc32

from talkface.pipelines.errors import OutputError, os_errors_as
from talkface.pipelines.runtime.files import atomic_output, write_errors
from talkface.pipelines.runtime.paths import BUNDLED_MODELS, cache_dir, cache_root

SUBFOLDER = "converted"


def cached_conversion(original: Path, convert: Callable[[Path], bytes], conversion: str) -> Path:
    """Returns the path of a converted model, and converts it if the cache has no current copy.

    `conversion` identifies what `convert` does. A change to it, or to the original, converts the file again.
    """
    key = hashlib.sha256(repr((*_identify(original), conversion)).encode())
    with os_errors_as(OutputError, "Cannot write in the cache folder (TALKFACE_CACHE_DIR)"):
        path = cache_dir(SUBFOLDER) / key.hexdigest()[:16] / original.name
    if not path.is_file():
        with atomic_output(path, parents=True) as draft:  # A read-only cache fails before the slow part.
            content = convert(original)
            with write_errors(path):
                draft.write_bytes(content)
    return path


def is_cached_conversion(path: Path) -> bool:
    return path.is_relative_to(cache_root() / SUBFOLDER)


def _identify(model: Path) -> tuple[str, int, int]:
    """Identifies a model by its place and date, since it may be too large to read at every start.

    A bundled one is small, and is identified by its content, so that reinstalling leaves no stale copy.
    """
    status = model.stat()
    if model.is_relative_to(BUNDLED_MODELS):
        return model.name, status.st_size, crc32(model.read_bytes())
    modified = int(status.st_mtime)  # A container image keeps only whole seconds.
    return str(model.resolve()), status.st_size, modified
