"""Measures whether the memory and time per image of `talkface extract` grow with the number of images."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import cv2
import numpy as np
import psutil
import typer

from benchmarks.measure import TALKFACE, measure
from benchmarks.samples import EXAMPLES


def write_test_images(folder: Path, count: int) -> None:
    """Writes JPEGs of the example portraits, each rotated and sized at random, 300 to 700 px a side."""
    random = np.random.default_rng(0)
    portraits = [cv2.imread(str(EXAMPLES / name)) for name in ("astronaut.png", "grace_hopper.jpg")]
    for number in range(count):
        width, height = random.integers(300, 700, 2).tolist()
        matrix = cv2.getRotationMatrix2D((240, 170), random.uniform(-20, 20), random.uniform(0.7, 1.1))
        matrix[:, 2] += (width / 2 - 240, height / 2 - 170)
        picture = cv2.warpAffine(portraits[number % 2], matrix, (width, height))
        cv2.imwrite(str(folder / f"{number:06d}.jpg"), picture)


def children_cpu_seconds() -> float:
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system


def main(counts: Annotated[list[int] | None, typer.Argument()] = None, size: int = 512) -> None:
    print("| Images | Faces | Time | Per image | CPU time per image | Peak memory, all processes |")
    print("|---" * 6 + "|")
    for count in counts or (1000, 10000):
        with TemporaryDirectory() as source, TemporaryDirectory() as output:
            write_test_images(Path(source), count)
            before = children_cpu_seconds()
            run = measure(*TALKFACE, "extract", source, "-o", output, "--size", str(size), "--json")
        cpu_ms = 1000 * (children_cpu_seconds() - before) / count
        print(
            f"| {count:,} | {json.loads(run.stdout)['faces']:,} | {run.seconds:.1f} s "
            f"| {1000 * run.seconds / count:.1f} ms | {cpu_ms:.1f} ms | {run.peak_mb:.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
