"""Settings of a whole process. Only our own programs apply them; the Python API leaves its caller's alone."""

import atexit
import gc
import os

# Our own threads keep the cores busy, so the libraries' would only get in their way.
ONE_THREAD_EACH = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
LARGE_BLOCK_BYTES = 31 << 20


def configure_process() -> None:
    """Call it before NumPy and OpenCV are imported. What the user has set stays."""
    for name, value in ONE_THREAD_EACH.items():
        os.environ.setdefault(name, value)
    # Once glibc has freed a block so large, it reuses smaller ones instead of asking for fresh pages.
    bytes(LARGE_BLOCK_BYTES)
    atexit.register(gc.freeze)  # or Python would take every module apart, which is a tenth of a short command
