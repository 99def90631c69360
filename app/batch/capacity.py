"""Decides how many workers a batch gets, and the share of the machine that each may use."""

import os

import psutil

from talkface.pipelines.engines import ENGINES, wanted_device
from talkface.pipelines.options.video import VideoOptions
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.devices import choose_device


def worker_environments(rows: list[VideoOptions], jobs: int | None) -> list[dict[str, str]]:
    """Returns the environment variables of each worker.

    By default there is a worker for each GPU in use, or else for each core, as far as the memory allows.
    """
    gpus = _gpus({wanted_device(options.engine, options.device) for options in rows})
    engines = {options.engine for options in rows}
    jobs = min(jobs or len(gpus) or min(map(_cpu_workers, engines)), len(rows))
    cpus = {"TALKFACE_CPUS": str(max(1, usable_cpus() // jobs))}
    return [cpus | ({"CUDA_VISIBLE_DEVICES": gpus[n % len(gpus)]} if gpus else {}) for n in range(jobs)]


def _cpu_workers(engine: str) -> int:
    if (worker_bytes := ENGINES[engine].worker_bytes) is None:
        return 1
    return min(usable_cpus(), int(psutil.virtual_memory().available / worker_bytes) or 1)


def _gpus(devices: set[str]) -> list[str]:
    if not devices & {"auto", "cuda"} or choose_device("auto") != "cuda":
        return []
    import torch

    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]
