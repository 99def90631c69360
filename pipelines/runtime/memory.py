"""Giving freed memory back after a large piece of work, or a process stays at its largest size."""

import ctypes
import platform

GLIBC = platform.libc_ver()[0] == "glibc"  # it keeps freed frames, where other allocators return them


def release_memory() -> None:
    """Takes about 10 ms. Other threads may be at work."""
    if GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
