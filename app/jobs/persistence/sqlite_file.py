"""Manages the database as a local file: its permissions, erasing deleted rows, and reserved disk space."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from talkface.app.jobs.persistence.disk import is_read_only

BUSY_MS = 30_000  # This is the longest wait for another writer.
READER_MS = 1000  # This is the longest wait for readers to leave the log. Writers wait meanwhile.
RESERVE_BYTES = 2**21  # This is enough log for a start, or for deleting a few hundred jobs.


def connect(data_dir: Path) -> sa.Engine:
    path = data_dir.resolve() / "jobs.sqlite"
    if not path.exists():
        path.touch(0o600)  # SQLite gives its other files the same mode.
    for file in path.parent.glob(f"{path.name}*"):
        make_private(file)
    url = sa.URL.create("sqlite", database=str(path))
    database = sa.create_engine(
        url, hide_parameters=True, connect_args={"timeout": BUSY_MS / 1000}, pool_size=10
    )
    sa.event.listen(database, "connect", _configure)
    sa.event.listen(database, "handle_error", _drop_if_read_only)
    return database


def make_private(path: Path) -> None:
    with suppress(PermissionError, FileNotFoundError):  # Some file systems have no modes.
        path.chmod(path.stat().st_mode & 0o700)


def empty_log(database: sa.Engine) -> bool:
    """Drops the write-ahead log, which holds old copies of rows. Returns False if a reader needs it."""
    with database.connect() as connection:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={READER_MS}")
        try:
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={BUSY_MS}")


def rewrite(database: sa.Engine) -> bool:
    """Rewrites the file without any trace of deleted rows.

    `secure_delete` alone misses the copies that were left when pages were rebalanced. Returns False if the
    disk has no room for a second copy, or the log could not be emptied.
    """
    path = Path(str(database.url.database))
    has_room = shutil.disk_usage(path.parent).free > 2 * path.stat().st_size + RESERVE_BYTES
    if has_room:
        with database.connect() as connection:
            connection.exec_driver_sql("VACUUM")
    return empty_log(database) and has_room


@contextmanager
def reserve_freed(data_dir: Path) -> Iterator[None]:
    """Frees some reserved disk space for the block, because even a deletion writes to the log.

    One process at a time is in such a block.
    """
    reserve = data_dir / "reserve"
    with FileLock(data_dir / "setup.lock"):
        reserve.unlink(missing_ok=True)
        try:
            yield
        finally:
            # A full disk gets as much as fits.
            with suppress(OSError), reserve.open("wb", buffering=0) as file:
                file.write(os.urandom(RESERVE_BYTES))  # A file system might compress zeros.


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = "IMMEDIATE"
    connection.execute("PRAGMA journal_mode=WAL")  # Readers then never wait for a writer.
    connection.execute("PRAGMA foreign_keys=ON")  # DBOS deletes by cascade.
    connection.execute("PRAGMA secure_delete=ON")


def _drop_if_read_only(context: sa.engine.ExceptionContext) -> None:
    """Discards a connection that was opened while the file was read-only, since it would stay so."""
    if is_read_only(context.original_exception):
        context.is_disconnect = True
