"""Applies process-wide settings. Only our own programs do so; the Python API leaves its caller's alone."""

import atexit
import gc
import os

# Our own threads keep the cores busy, so the libraries' would only get in their way.
SINGLE_THREADED = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
LARGE_BLOCK_BYTES = 31 << 20


def configure_process() -> None:
    """Tunes threads and memory, and keeps what the user has set. Call it before importing NumPy or OpenCV."""
    for name, value in SINGLE_THREADED.items():
        os.environ.setdefault(name, value)
    # Once glibc has freed a block so large, it reuses smaller ones instead of asking for fresh pages.
    bytes(LARGE_BLOCK_BYTES)
    # Otherwise Python takes every module apart at exit, which is a tenth of a short command's time.
    atexit.register(gc.freeze)
