"""Keeps a table in a temporary file, for data that would otherwise make memory grow with a video's length."""

import weakref
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from tempfile import TemporaryFile, gettempdir
from threading import Lock

import numpy as np

from talkface.pipelines.arrays import Records
from talkface.pipelines.errors import OutputError, os_errors_as

BLOCK_ROWS = 1024


class Spool:
    """Rows of one dtype, which any thread may read. The file is not mapped, as that would count as memory."""

    def __init__(self, dtype: np.dtype, blocks: Iterable[np.ndarray] = ()) -> None:
        self.dtype, self._rows, self._lock = dtype, 0, Lock()
        with _writing():
            self._file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for block in blocks:
            self.append(block)

    def __len__(self) -> int:
        return self._rows

    def append(self, rows: np.ndarray) -> None:
        with self._lock, _writing():
            self._file.seek(self._rows * self.dtype.itemsize)
            self._file.write(rows.tobytes())
            self._file.flush()
            self._rows += rows.size

    def read(self, start: int, stop: int) -> Records:
        with self._lock:
            self._file.seek(start * self.dtype.itemsize)
            return np.frombuffer(self._file.read((stop - start) * self.dtype.itemsize), self.dtype)

    def blocks(self) -> Iterator[Records]:
        return (self.read(start, start + BLOCK_ROWS) for start in range(0, len(self), BLOCK_ROWS))


def _writing() -> AbstractContextManager[None]:
    return os_errors_as(OutputError, f"Cannot keep the footage's tracks in {gettempdir()}")
