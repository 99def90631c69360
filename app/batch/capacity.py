"""How many workers a batch gets, and the share of the machine that each may use."""

import os

import psutil

from talkface.pipelines.options import Options
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.devices import choose_device

WORKER_BYTES = 1.5e9  # of the lite engine


def worker_environments(rows: list[Options], jobs: int | None) -> list[dict[str, str]]:
    """By default a worker for each GPU, or else for each core, as far as memory goes."""
    gpus = _gpus({options.device for options in rows})
    if jobs is None:
        if any(options.engine != "lite" for options in rows):
            jobs = len(gpus) or 1
        else:
            jobs = len(gpus) or min(usable_cpus(), int(psutil.virtual_memory().available / WORKER_BYTES) or 1)
    jobs = min(jobs, len(rows))
    cpus = {"TALKFACE_CPUS": str(max(1, usable_cpus() // jobs))}
    return [cpus | ({"CUDA_VISIBLE_DEVICES": gpus[n % len(gpus)]} if gpus else {}) for n in range(jobs)]


def _gpus(devices: set[str]) -> list[str]:
    if not devices & {"auto", "cuda"} or choose_device("auto") != "cuda":
        return []
    import torch

    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]
