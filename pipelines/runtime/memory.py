"""Freed memory: reused during a job, and given back after it, or a process stays at its largest size."""

import ctypes
import platform
from functools import cache

import numpy as np
import onnxruntime as ort

from talkface.pipelines.runtime.paths import SHIPPED
from talkface.pipelines.runtime.sessions import Runtime

GLIBC = platform.libc_ver()[0] == "glibc"  # it keeps freed frames, where other allocators return them


def reuse_freed_memory() -> None:
    """Once glibc has freed a block so large, it reuses smaller ones instead of asking for fresh pages."""
    np.empty(31 << 20, np.uint8)


def release_memory() -> None:
    """Takes about 10 ms. Other threads may be at work."""
    # All sessions share one arena, which shrinks only at the end of a run.
    shrink = ort.RunOptions()
    shrink.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    _tiny_session().run(None, {"input": np.zeros((1, 3, 32, 32), np.float32)}, shrink)
    if GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


@cache
def _tiny_session() -> ort.InferenceSession:
    return Runtime().open(SHIPPED / "faces/yunet.onnx")
