"""Checks `talkface batch` and `talkface serve` with both engines on a GPU, for `benchmarks.vexpress`."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from benchmarks.measure import TALKFACE
from benchmarks.samples import PORTRAIT
from benchmarks.server import serving

FREE_BYTES = 11 * 2**30  # This much is left on the card, which is enough for the defaults.
SHORT: dict[str, Any] = {"engine": "vexpress", "steps": 2}
LONG: dict[str, Any] = SHORT | {"steps": 200}
TOO_LARGE = SHORT | {"resolution": 1024, "window": 32, "precision": "fp32"}
JOBS = [SHORT, {"engine": "lite"}] * 10
WARM_UP_JOBS = 4  # After these, both engines are loaded and the graphs are recorded.
FLAT_MIB = 64


@contextmanager
def limit_gpu_memory() -> Iterator[None]:
    """Takes all but `FREE_BYTES`, as another program might."""
    ballast = torch.empty(max(torch.cuda.mem_get_info()[0] - FREE_BYTES, 0), dtype=torch.uint8, device="cuda")
    yield
    del ballast
    torch.cuda.empty_cache()


def used_mib() -> int:
    """Returns the GPU memory that other processes use, within `limit_gpu_memory`."""
    return (FREE_BYTES - torch.cuda.mem_get_info()[0]) >> 20


def is_flat(used: list[int]) -> bool:
    print("  MiB after each job:", *used)
    return len(used) == len(JOBS) and max(used[WARM_UP_JOBS:]) - min(used[WARM_UP_JOBS:]) <= FLAT_MIB


def batch(models: Path, speech: Path) -> dict[str, bool]:
    """Runs a batch, and returns whether each claim about it holds."""
    manifest, out = models / "manifest.jsonl", models / "videos"
    rows = [{"portrait": str(PORTRAIT), "audio": str(speech), **row} for row in (*JOBS, TOO_LARGE, SHORT)]
    manifest.write_text("\n".join(json.dumps(row | {"output": f"{n}.mp4"}) for n, row in enumerate(rows)))

    def start() -> subprocess.Popen[bytes]:
        return subprocess.Popen([*TALKFACE, "batch", manifest, "-o", out, "--models", models])

    def used_after(row: int) -> int:
        while not (out / f"{row}.mp4").exists() and process.poll() is None:
            time.sleep(0.01)
        return used_mib()

    with start() as process:
        used = [used_after(row) for row in range(len(JOBS))]
    *usual, large, last = json.loads((out / "report.json").read_text())
    for video in out.glob("*.mp4"):
        video.unlink()
    with start() as process:
        used_after(1)
        process.send_signal(signal.SIGINT)
    time.sleep(1)  # This lets the driver take the memory back.
    return {
        "every row is rendered": all(row["status"] == "rendered" for row in usual),
        "vexpress uses the GPU": usual[0]["result"]["device"] == "cuda",
        "memory is flat": is_flat(used),
        "too large a row fails": "ran out of memory" in str(large["error"]),
        "the next succeeds": last["status"] == "rendered",
        "Ctrl-C frees the GPU": process.returncode == 130 and used_mib() <= FLAT_MIB,
    }


def service(models: Path, speech: Path) -> dict[str, bool]:
    """Runs the service, and returns whether each claim about it holds."""
    os.environ["TALKFACE_MODELS"] = str(models)
    with serving(models, engine="lite,vexpress") as server:

        def finished(options: dict[str, Any]) -> dict[str, Any]:
            return server.wait(server.post(speech, **options).json()["id"], "finished_at")

        usual, used = zip(*((finished(options), used_mib()) for options in JOBS))
        log = server.log.read_text()
        id = server.post(speech, **LONG).json()["id"]
        server.wait(id, "progress")
        beside = finished({"engine": "lite"})
        began = time.perf_counter()
        server.client.post(f"/v1/videos/{id}/cancel").raise_for_status()
        after_cancel = finished(SHORT)
        print(f"  from a cancel to the end of the next job: {time.perf_counter() - began:.1f} s")
        large, last = finished(TOO_LARGE), finished(SHORT)
        return {
            "every job succeeds": all(job["status"] == "succeeded" for job in usual),
            "vexpress uses the GPU": usual[0]["result"]["device"] == "cuda",
            "memory is flat": is_flat(list(used)),
            "they need no low-memory mode": "low-memory" not in log,
            "lite runs beside vexpress": beside["status"] == "succeeded",
            "a cancel stops its job": (server.job(id)["status"], after_cancel["status"])
            == ("canceled", "succeeded"),
            "too large a job fails": "ran out of memory" in str(large["error"]),
            "the next succeeds": last["status"] == "succeeded",
        }
