"""Recognises a full or read-only disk, in the errors of both files and databases."""

import errno
import sqlite3

from talkface.pipelines.errors import OutputError, TalkfaceError

FULL_DISK = "The server's disk is full. Try again when it has room."
POSTGRES_DISK_FULL = "53100"  # This is an SQLSTATE code.


class ReadOnlyError(TalkfaceError):
    code = "storage_unavailable"


def is_full_disk(error: BaseException | None) -> bool:
    return (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
        or getattr(error, "sqlstate", None) == POSTGRES_DISK_FULL
    )


def is_read_only(error: BaseException | None) -> bool:
    if isinstance(error, sqlite3.OperationalError):
        return error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN"))
    return getattr(error, "errno", None) in (errno.EROFS, errno.EACCES, errno.EPERM)


def disk_error(error: BaseException) -> TalkfaceError | None:
    """Returns an error for the caller if the disk caused `error`, or the error that it wraps."""
    if isinstance(error, TalkfaceError):  # It already has a suitable message.
        return None
    causes = (error, error.__cause__)
    if any(map(is_full_disk, causes)):
        return OutputError(FULL_DISK)
    if any(map(is_read_only, causes)):
        return ReadOnlyError("The server's data folder or storage is read-only. Its operator must mend that.")
    return None
