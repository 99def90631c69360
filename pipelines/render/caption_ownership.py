"""Tells a file that talkface wrote, and that nobody has edited since, from the user's own work.

SRT has no place for a comment, so the record is a hidden file beside the one that it describes.
A record that is missing, damaged or of another version leaves the file the user's.
"""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.runtime.files import atomic_write

VERSION = 1


def is_users_work(path: Path) -> bool:
    """Returns whether writing to `path` would replace something that talkface did not put there."""
    if not path.exists():
        return False
    try:
        record = json.loads(_record_path(path).read_bytes())
    except (OSError, ValueError):
        return True
    return record != {"version": VERSION, "sha256": file_digest(path)}


def write_as_ours(path: Path, content: bytes, check: Callable[[], None]) -> None:
    """Writes a file, and records that it is ours. `check` raises an error if `path` must not be replaced.

    It is called at the last moment, because the user may have edited the file during the work.
    """
    with atomic_write(path) as draft:
        draft.write_bytes(content)
        check()
    record_as_ours(path, content)


def record_as_ours(path: Path, content: bytes) -> None:
    """Records that talkface has written `content` to `path`."""
    record = {"version": VERSION, "sha256": hashlib.sha256(content).hexdigest()}
    with suppress(OSError):  # The file itself is complete, and without a record it is never replaced.
        _record_path(path).write_text(json.dumps(record))


def _record_path(path: Path) -> Path:
    target = path.resolve()
    return target.with_name(f".{target.name}.talkface")
