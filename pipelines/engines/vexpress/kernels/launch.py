"""Launches kernels, or compiles many of them at once without running any."""

import gc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import Any

import triton

from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.paths import cache_dir

# Triton has one cache folder for the whole process, so it is chosen once, before anything compiles.
triton.knobs.cache.dir = str(cache_dir("triton"))

_compiling = ContextVar[list[Any] | None]("compiling", default=None)


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **options: Any) -> None:
    if (kernels := _compiling.get()) is None:
        kernel[grid](*arguments, **options)
    else:
        kernels.append(kernel.warmup(*arguments, grid=grid, **options))


def compile_all(work: Callable[[], object]) -> list[Any]:
    """Compiles, side by side, the kernels that `work` would launch. Their outputs are left unwritten."""
    pending: list[Any] = []
    was_collecting = gc.isenabled()

    def collect() -> None:
        _compiling.set(pending)
        with ThreadPoolExecutor(usable_cpus()) as pool, triton.AsyncCompileMode(pool):
            work()

    gc.disable()  # Before Python 3.11.8, a collection while two threads are in ast.parse is a SystemError.
    try:
        copy_context().run(collect)
    finally:
        if was_collecting:
            gc.enable()
    # A kernel that was compiled before comes as it is, and a new one as a future.
    kernels = (kernel.result() if hasattr(kernel, "result") else kernel for kernel in pending)
    return list({kernel.hash: kernel for kernel in kernels}.values())
