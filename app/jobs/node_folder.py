"""Gives each process a folder under nodes/, for callers' files while it works on them.

The process holds the folder's lock. A folder whose lock is free has no process, so any other may empty it.
"""

import itertools
import logging
import secrets
import shutil
import socket
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from talkface.app.jobs.persistence.sqlite_file import make_private

log = logging.getLogger(__name__)


class NodeFolder:
    """Claims the first free folder. A restart gets its folder and id back, so its jobs resume at once."""

    def __init__(self, data_dir: Path) -> None:
        root = data_dir / "nodes"
        root.mkdir(exist_ok=True)
        make_private(root)
        with _selection_lock(root):
            for number in itertools.count():
                self.path = root / str(number)
                self.path.mkdir(exist_ok=True)
                if lock := _lock_if_free(self.path):
                    self._lock = lock
                    break
        _empty(self.path)
        self.scratch, self.uploads = self.path / "scratch", self.path / "uploads"
        self.uploads.mkdir(exist_ok=True)
        name = self.path / "name"
        if not name.exists():
            name.write_text(secrets.token_hex(6))
        self.id = f"{socket.gethostname()}-{name.read_text()}"

    def close(self) -> None:
        _empty(self.path)
        self._lock.release()


def sweep(data_dir: Path) -> None:
    """Deletes what killed processes have left."""
    root = data_dir / "nodes"
    try:
        with _selection_lock(root):
            for name in root.glob("*/name"):
                if lock := _lock_if_free(name.parent):
                    _empty(name.parent)
                    lock.release()
    except OSError as error:
        log.warning("scratch files not deleted yet", extra={"cause": str(error)})


def _selection_lock(root: Path) -> BaseFileLock:
    """Returns the lock to hold while trying folders' locks.

    Without it, a starting process could mistake a sweep for the owner of its folder.
    """
    return FileLock(root / "lock")


def _lock_if_free(folder: Path) -> BaseFileLock | None:
    lock = FileLock(folder / "lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def _empty(folder: Path) -> None:
    for name in ("scratch", "uploads"):
        shutil.rmtree(folder / name, ignore_errors=True)
