"""Checks input files, and writes output files atomically."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from stat import S_ISREG
from tempfile import TemporaryDirectory
from zlib import crc32

from filelock import FileLock, Timeout

from talkface.pipelines.errors import InputError, LimitError, OutputError, UnreadableFileError, os_errors_as
from talkface.pipelines.limits import Limits

StrPath = str | Path


def optional_path(name: StrPath | None) -> Path | None:
    return Path(name) if name else None


def unreadable_error(path: Path, cause: str) -> UnreadableFileError:
    return UnreadableFileError(f"Cannot read {path.name}: {cause}.")


def check_input(path: Path, max_bytes: int) -> None:
    """Refuses an input that is not a readable regular file, is empty, or is larger than `max_bytes`."""
    with os_errors_as(UnreadableFileError, f"Cannot read {path}"):
        status = path.stat()
        if not S_ISREG(status.st_mode):  # Reading a pipe or a device could block for ever.
            raise UnreadableFileError(f"Cannot read {path}: it is not a file.")
        path.open("rb").close()
    if status.st_size == 0:
        raise unreadable_error(path, "the file is empty")
    if status.st_size > max_bytes:
        raise LimitError(f"{path.name} has {status.st_size:,} bytes, and the limit is {max_bytes:,}.")


def check_seconds(path: Path, seconds: float, limits: Limits) -> None:
    if seconds > limits.seconds:
        raise LimitError(f"{path.name} lasts more than {limits.seconds:,g} seconds, which is the limit.")


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuses, before any work is done, an output that is an input or cannot be written."""
    with os_errors_as(InputError, f"Cannot write {path}"):
        if path.exists() and any(source and source.exists() and path.samefile(source) for source in inputs):
            raise InputError(f"Cannot write {path}: it is also an input, so choose another name.")
        if not (folder := path.resolve().parent).exists():
            raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
        # Permission bits do not show ACLs or read-only mounts, so this tries to write.
        TemporaryDirectory(prefix=_scratch_prefix(path), dir=folder).cleanup()


def lock_folder(lock: Path, command: str) -> AbstractContextManager[object]:
    """Makes the lock file's folder, and keeps other runs of `command` out until the result is exited."""
    with os_errors_as(InputError, f"Cannot write to {lock.parent}"):
        lock.parent.mkdir(parents=True, exist_ok=True)
        try:
            return FileLock(lock).acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another {command} is writing to {lock.parent}: wait for it to end.") from None


def write_errors(path: Path) -> AbstractContextManager[None]:
    """Turns an `OSError` into an `OutputError` that names `path`."""
    return os_errors_as(OutputError, f"Cannot write {path.name}")


@contextmanager
def atomic_write(path: Path, parents: bool = False) -> Iterator[Path]:
    """Works like `atomic_output`, and reports any `OSError` in the block as a failure to write `path`."""
    with atomic_output(path, parents) as draft, write_errors(path):
        yield draft


@contextmanager
def atomic_output(path: Path, parents: bool = False) -> Iterator[Path]:
    """Yields a temporary path for a file or folder, which replaces `path` only if the block succeeds.

    The block's exceptions pass through unchanged, so it may run callbacks. Put `write_errors` around its
    writes.
    """
    with write_errors(path):
        target = path.resolve()
        if parents:
            target.parent.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory("", _scratch_prefix(target), target.parent, ignore_cleanup_errors=True)
    with scratch:
        draft = Path(scratch.name, "draft").with_suffix(path.suffix)
        yield draft
        with write_errors(path):
            _replace(target, draft)


def _replace(target: Path, draft: Path) -> None:
    if draft.is_file():
        with draft.open("r+b") as file:
            os.fsync(file.fileno())  # Otherwise a power cut could leave the name without the content.
    with suppress(FileNotFoundError):
        _copy_access(target, draft)
    if draft.is_dir() and target.is_dir():
        target.rmdir()  # Windows does not rename onto a folder, even an empty one.
    draft.replace(target)


def _copy_access(old: Path, new: Path) -> None:
    """Copies permissions and ownership, so that exactly those who could read `old` can read `new`."""
    status = old.stat()
    with suppress(PermissionError):  # FAT and some network shares keep no permissions.
        shutil.copystat(old, new)  # This copies the mode and any ACL.
    os.utime(new)
    if hasattr(os, "chown"):
        with suppress(OSError):  # A member of the group may set the group, but only root may set the owner.
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)


def remove_drafts(paths: Iterable[Path]) -> None:
    """Removes the temporary folders that killed processes left beside these outputs."""
    targets = [path.resolve() for path in paths]
    prefixes = tuple(map(_scratch_prefix, targets))
    for folder in {target.parent for target in targets}:
        for scratch in folder.glob(".talkface-*"):
            if scratch.name.startswith(prefixes):
                shutil.rmtree(scratch, ignore_errors=True)


def _scratch_prefix(path: Path) -> str:
    """Returns the prefix of an output's temporary folder.

    It holds a checksum of the name, because the name itself may already be as long as a name can be.
    """
    return f".talkface-{crc32(os.fsencode(path.name)):08x}-"
