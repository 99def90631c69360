"""Checks the vexpress engine against the authors' results on an NVIDIA GPU, and times it.

    python -m benchmarks.vexpress [--references DIR] [PART ...]

Weights are generated at full size: 6 GB in a temporary folder. The exit status is 1 if a check fails.
"""

import argparse
import gc
import os
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.measure import measure, tree_mb
from benchmarks.vexpress_cases import EXAMPLES, Job, Step, error, write_checkpoints, write_companions
from talkface.pipelines.engines.vexpress.engine import VExpress
from talkface.pipelines.engines.vexpress.networks import Setup

TUNED = Setup("cuda", torch.float16)
FRAMES = 144
ANIMATE = """import sys; from talkface.pipelines import animate
*files, models, fast_start = sys.argv[1:]
animate(*files, engine="vexpress", device="cuda", steps=1, mark=False, models=models, fast_start=fast_start)"""


def milliseconds(work: Callable[[], object], repeats: int = 12) -> float:
    """A median, back to back, so that the card is at its power limit as it is in a job."""
    work()
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(repeats + 1)]
    for mark in marks:
        work()
        mark.record()
    torch.cuda.synchronize()
    return median(a.elapsed_time(b) for a, b in zip(marks, marks[1:]))


class Benchmark:
    def __init__(self, folder: Path, references: Path) -> None:
        self.folder, self.references, self.failed = folder, references, False
        self.engine = VExpress("cuda", folder)
        self.video = Job(self.engine, folder)

    def start(self) -> None:
        """From launching Python to an MP4 of one window and one step."""
        files = [EXAMPLES / "astronaut.png", self.video.sound(24), self.folder / "start.mp4", self.folder]
        for name, fast_start in {"fast start": "1", "cold start": "0", "warm start": "0"}.items():
            print(f"{name}: {measure(sys.executable, '-c', ANIMATE, *files, fast_start).seconds:.1f} s")

    def step(self) -> None:
        """One guided step of one window, and one frame of the VAE, on the plain path and the tuned one."""
        for setup in TUNED._replace(fast_start=True), TUNED:
            networks = self.engine.networks(setup)
            name, step = type(networks.ops).__name__, Step(networks, 24, 64, 64)
            self._check(f"step_full_512 ({name})", "step_full_512", step(), 5e-3)
            decode = milliseconds(lambda: networks.vae.decode(step.latents[:2] / 5)) / 2  # noqa: B023
            print(f"{name}: step {milliseconds(step):.1f} ms, VAE {decode:.1f} ms a frame")

    def profile(self) -> None:
        """The kernels of one step, each run alone."""
        networks = self.engine.networks(TUNED)
        step, timestep = Step(networks, 24, 64, 64), torch.tensor(599.0, device="cuda")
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
        self._job("job")

    def fast(self) -> None:
        self._job("job, fast preset", preset="fast")

    def lengths(self) -> None:
        """Memory, and compilation, at other lengths. Few steps, to be quick: each holds one more window."""
        self.video(24, steps=2, preset="fast")
        for frames in 7, 240, 960:
            before = len(list(self.folder.rglob("*.cubin")))
            self._job(f"{frames} frames, 2 steps", frames, steps=2, preset="fast")
            print(f"  new kernels: {len(list(self.folder.rglob('*.cubin'))) - before}")

    def low_memory(self) -> None:
        """With the allocator held to 7 GiB, which is what an 8 GB card has free."""
        self._unload()
        torch.cuda.set_per_process_memory_fraction(7 * 2**30 / torch.cuda.mem_get_info()[1])
        self._job("low memory, 44 frames, 5 steps", 44, steps=5, low_memory=True)
        torch.cuda.set_per_process_memory_fraction(1.0)

    def _job(self, name: str, frames: int = FRAMES, **options: object) -> None:
        self.video(min(frames, 24), **options | {"steps": 3})
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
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

    def _check(self, name: str, case: str, ours: torch.Tensor, limit: float) -> None:
        path = self.references / f"{case}.npz"
        if not path.exists():
            return print(f"{name}: NOT CHECKED, since there is no {path}")
        found = error(ours, np.load(path)["prediction"])
        self.failed |= not found <= limit
        return print(f"{name}: error {found:.1e}, limit {limit:.0e}{'' if found <= limit else ': FAILED'}")


PARTS = ["start", "step", "profile", "job", "fast", "lengths", "low_memory"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {' '.join(PARTS)}")
    parser.add_argument(
        "--references", type=Path, default=Path("../shared/vexpress"), help="has step_full_512.npz"
    )
    arguments = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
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
