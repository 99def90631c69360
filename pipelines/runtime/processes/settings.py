"""Applies process-wide settings. Only our own programs do so; the Python API leaves its caller's alone."""

import atexit
import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pkgutil import resolve_name
from typing import Any

# Our own threads keep the cores busy, so the libraries' would only get in their way.
SINGLE_THREADED = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
LARGE_BLOCK_BYTES = 31 << 20
CTRANSLATE2_SETTINGS = {
    "OMP_WAIT_POLICY": "passive",  # Otherwise its threads spin between steps, on cores that others need.
    # Each of Whisper's layers allocates 100 MB. These make glibc reuse it, and not ask for fresh pages.
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
}


def ctranslate2_environment() -> dict[str, str]:
    """Returns the variables for a child process that runs CTranslate2, except those that the user has set."""
    return {name: value for name, value in CTRANSLATE2_SETTINGS.items() if name not in os.environ}


def configure_process() -> None:
    """Tunes threads and memory, and keeps what the user has set. Call it before importing NumPy or OpenCV."""
    for name, value in SINGLE_THREADED.items():
        os.environ.setdefault(name, value)
    # Once glibc has freed a block so large, it reuses smaller ones instead of asking for fresh pages.
    bytes(LARGE_BLOCK_BYTES)
    # Otherwise Python takes every module apart at exit, which is a tenth of a short command's time.
    atexit.register(gc.freeze)


@contextmanager
def fast_imports() -> Iterator[None]:
    """Keeps the garbage collector away from what the block imports, both during the block and after it.

    Modules last as long as the process, and searching them for garbage is a tenth of the time they take.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@cache
def import_function(name: str) -> Callable[..., Any]:
    """Imports "module:name" with `fast_imports`."""
    with fast_imports():
        return resolve_name(name)
