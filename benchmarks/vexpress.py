"""Checks the vexpress engine against the authors' results on an NVIDIA GPU, and times it.

    python -m benchmarks.vexpress [--references DIR] [PART ...]

Weights are generated at full size: 15 GB in a temporary folder. The exit status is 1 if a check fails.
"""

import argparse
import gc
import os
import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch

from benchmarks import vexpress_workers
from benchmarks.measure import measure, tree_mb
from benchmarks.vexpress_cases import (
    EXAMPLES,
    GuidedStep,
    VideoCase,
    relative_error,
    write_checkpoints,
    write_companions,
)
from talkface.pipelines.engines.vexpress.engine import VExpress
from talkface.pipelines.engines.vexpress.models.ops import Ops
from talkface.pipelines.engines.vexpress.networks import LoadConfig, Networks

TUNED = LoadConfig("cuda", torch.float16)
FRAMES = 144
ANIMATE = """import sys; from talkface.pipelines import animate
*files, models, fast = sys.argv[1:]
animate(*files, engine="vexpress", device="cuda", steps=1, mark=False, models=models, fast_start=fast)"""


def milliseconds(work: Callable[[], object], repeats: int = 12) -> float:
    """Returns the median time of back-to-back runs, which keep the card at its power limit as a job does."""
    for _ in "compiling", "recording":
        work()
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(repeats + 1)]
    for mark in marks:
        work()
        mark.record()
    torch.cuda.synchronize()
    return median(a.elapsed_time(b) for a, b in pairwise(marks))


class Benchmark:
    """Holds the engine. Each public method is a part that the command line can name."""

    def __init__(self, folder: Path, references: Path) -> None:
        self.folder, self.references, self.failed = folder, references, False
        self.engine = VExpress("cuda", folder)
        self.video = VideoCase(self.engine, folder)

    def start(self) -> None:
        """Measures the time from launching Python to an MP4 of one window and one step."""
        files = [EXAMPLES / "astronaut.png", self.video.sound(24), self.folder / "start.mp4", self.folder]
        for name, fast_start in [("cold start", "0"), *[("warm start", "0")] * 2, ("fast start", "1")]:
            print(f"{name}: {measure(sys.executable, '-c', ANIMATE, *files, fast_start).seconds:.1f} s")

    def exact(self) -> None:
        """Checks the full-width networks in float32, on the CPU."""
        with TemporaryDirectory() as folder:
            networks = Networks(write_checkpoints(Path(folder), "full"), LoadConfig("cpu", torch.float32))
            self._check("step_full", GuidedStep(networks, 4, 16, 16)(), 1e-4)

    def step(self) -> None:
        """Times one guided step of one window, and one frame of the VAE, with this card's best kernels."""
        self._step(self.engine.networks(TUNED))

    def portable(self) -> None:
        """Times the step and the job with the kernels that other cards get."""
        from talkface.pipelines.engines.vexpress.kernels.fused import FusedOps

        self._unload()
        with patch("talkface.pipelines.engines.vexpress.networks.choose_ops", return_value=FusedOps()):
            self.step()
            self.profile()
            self._job("job, portable kernels")
        self._unload()

    def plain(self) -> None:
        self._step(Networks(self.folder, TUNED, Ops()))

    def profile(self) -> None:
        """Profiles the kernels of one step, each run alone."""
        networks = self.engine.networks(TUNED)
        step, timestep = GuidedStep(networks, 24, 64, 64), torch.tensor(599.0, device="cuda")
        step()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
            for guide in step.guide, None:
                networks.denoiser(networks.ops, step.latents, timestep, step.memories, guide)
            torch.cuda.synchronize()
        kernels = sorted(profiler.key_averages(), key=lambda kernel: -kernel.device_time_total)
        print(f"kernels: {sum(kernel.device_time_total for kernel in kernels) / 1000:.1f} ms in all")
        for kernel in kernels[:12]:
            print(f"{kernel.device_time_total / 1000:7.1f} ms {kernel.count:4} x {kernel.key[:60]}")

    def job(self) -> None:
        self._unload()  # The peak then includes loading the networks and recording the graphs.
        self._job("job")

    def fast(self) -> None:
        self._job("job, fast preset", preset="fast")

    def lengths(self) -> None:
        """Measures memory and compilation at other lengths.

        It takes few steps, to be quick, and each step holds one more window.
        """
        for frames in 7, 240, 960:
            before = len(list(self.folder.rglob("*.cubin")))
            self._job(f"{frames} frames, 2 steps", frames, steps=2, preset="fast")
            print(f"  new kernels: {len(list(self.folder.rglob('*.cubin'))) - before}")

    def low_memory(self) -> None:
        """Checks that the low-memory mode starts by itself.

        It first limits the allocator to what an 8 GB card has free, and then runs out of 11 GiB.
        """
        for gib, resolution in (7, 512), (11, 1024):
            self._unload()
            torch.cuda.set_per_process_memory_fraction(gib * 2**30 / torch.cuda.mem_get_info()[1])
            self._job(f"{gib} GiB, {resolution} px, 44 frames, 2 steps", 44, steps=2, resolution=resolution)
        torch.cuda.set_per_process_memory_fraction(1.0)

    def batch(self) -> None:
        self._workers(vexpress_workers.batch)

    def service(self) -> None:
        self._workers(vexpress_workers.service)

    def _workers(self, run: Callable[[Path, Path], dict[str, bool]]) -> None:
        self._unload()
        with vexpress_workers.limit_gpu_memory():
            for claim, holds in run(self.folder, self.video.sound(32)).items():
                print(f"{run.__name__}: {claim}{'' if holds else ': FAILED'}")
                self.failed |= not holds

    def _step(self, networks: Networks) -> None:
        step = GuidedStep(networks, 24, 64, 64)
        self._check("step_full_512", step(), 5e-3)
        took, decode = milliseconds(step), milliseconds(lambda: networks.decode(step.latents[:4] / 5)) / 4
        print(f"{type(networks.ops).__name__}: step {took:.1f} ms, VAE {decode:.1f} ms a frame")

    def _job(self, name: str, frames: int = FRAMES, **options: object) -> None:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        steps = 10 if options.get("preset") == "fast" else 2  # This is enough to record every kind of step.
        self.video(min(frames, 24), **options | {"steps": steps})
        seconds = self.video(frames, **options)
        allocated, reserved = torch.cuda.max_memory_allocated() >> 20, torch.cuda.max_memory_reserved() >> 20
        print(
            f"{name}: {seconds:.2f} s; GPU peak {allocated:,} MiB allocated, {reserved:,} reserved; ", end=""
        )
        print(f"host {tree_mb(os.getpid()):,.0f} MB")

    def _unload(self) -> None:
        self.engine = self.video.engine = VExpress("cuda", self.folder)
        gc.collect()
        torch.cuda.empty_cache()

    def _check(self, case: str, ours: torch.Tensor, limit: float) -> None:
        path = self.references / f"{case}.npz"
        if not path.exists():
            return print(f"{case}: NOT CHECKED, since there is no {path}")
        difference = relative_error(ours, np.load(path)["prediction"])
        self.failed |= not difference <= limit
        return print(
            f"{case}: error {difference:.1e}, limit {limit:.0e}{'' if difference <= limit else ': FAILED'}"
        )


PARTS = ["start", "step", "profile", "job", "fast", "lengths", "portable", "plain", "low_memory"]
PARTS += ["batch", "service", "exact"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {' '.join(PARTS)}")
    parser.add_argument(
        "--references", type=Path, default=Path("../shared/vexpress"), help="has the .npz cases"
    )
    arguments = parser.parse_args()
    print(torch.cuda.get_device_name() if torch.cuda.is_available() else "No GPU", torch.__version__)
    with TemporaryDirectory() as name, torch.no_grad():
        folder = Path(name)
        os.environ["TALKFACE_CACHE_DIR"] = str(folder / "cache")
        write_companions(write_checkpoints(folder, "full", torch.float16))
        benchmark = Benchmark(folder, arguments.references)
        for part in arguments.parts or PARTS:
            getattr(benchmark, part)()
    sys.exit(benchmark.failed)


if __name__ == "__main__":
    main()
