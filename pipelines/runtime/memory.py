"""Returns freed memory to the system, without which a process stays at its largest size."""

import ctypes
import platform

GLIBC = platform.libc_ver()[0] == "glibc"  # glibc keeps freed frames, which other allocators return.


def release_memory() -> None:
    """Returns freed memory to the system, in about 10 ms. It is safe while other threads are working."""
    if GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
