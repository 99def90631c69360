"""The HTTP service on real processes: its overhead, polls, cancelling, and 200 jobs from 20 clients.

It uses SQLite and a temporary folder, unless TALKFACE_DATABASE_URL names an empty Postgres database.
"""

import argparse
import json
import os
import subprocess
import time
import wave
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import psutil

from benchmarks.measure import TALKFACE, tree_mb
from benchmarks.samples import EXAMPLES
from talkface.pipelines.animation import animate
from talkface.pipelines.media.video import read_frames
from talkface.pipelines.runtime.cpus import usable_cpus

PORTRAIT = EXAMPLES / "astronaut.png"  # 512 x 512
VIDEO = {"Accept": "video/mp4"}


@dataclass
class Service:
    client: httpx.Client
    api: psutil.Popen
    workers: list[psutil.Popen]
    log: Path

    def post(self, audio: Path, headers: dict[str, str] | None = None, **options: Any) -> httpx.Response:
        files = {"image": (PORTRAIT.name, PORTRAIT.read_bytes()), "audio": (audio.name, audio.read_bytes())}
        return self.client.post("/v1/videos", files=files, data=options, headers=headers).raise_for_status()

    def job(self, id: str) -> dict[str, Any]:
        return self.client.get(f"/v1/videos/{id}").raise_for_status().json()

    def wait(self, id: str, key: str) -> dict[str, Any]:
        """The job, once `key` has a value."""
        while not (job := self.job(id))[key]:
            time.sleep(0.05)
        return job


@contextmanager
def serving(folder: Path, workers: int = 0) -> Iterator[Service]:
    """`talkface serve` as it comes, or with separate workers that share the cores."""
    with TemporaryDirectory(dir=folder) as data, ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))

        def start(*arguments: str, **env: str) -> psutil.Popen:
            command = [*TALKFACE, *arguments, "--data-dir", data, "--engines", "lite"]
            process = psutil.Popen(
                command, env=os.environ | env, stdout=subprocess.PIPE, stderr=log, text=True
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        api = start("serve", "--port", "0", "--no-worker" if workers else "--worker")
        others = [
            start("worker", TALKFACE_CPUS=str(max(1, usable_cpus() // workers))) for _ in range(workers)
        ]
        url = api.stdout.readline().split()[-1]
        client = stack.enter_context(httpx.Client(base_url=url, timeout=900, trust_env=False))
        while client.get("/readyz").json().get("workers") != {"lite": workers or 1}:
            time.sleep(0.1)
        yield Service(client, api, others, folder / "log")


def speech(folder: Path, seconds: float) -> Path:
    """The example, cut or repeated."""
    path = folder / f"{seconds}.wav"
    with wave.open(str(EXAMPLES / "speech.wav")) as source, wave.open(str(path), "w") as target:
        samples = np.frombuffer(source.readframes(source.getnframes()), np.int16)
        target.setparams(source.getparams())
        target.writeframes(np.resize(samples, round(seconds * source.getframerate())).tobytes())
    return path


def timed(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> float:
    began = time.perf_counter()
    call(*arguments, **keywords)
    return time.perf_counter() - began


def cpu_seconds(*processes: psutil.Process) -> float:
    """Used so far by these and all their descendants, living or not."""
    total = 0.0
    for member in {member for p in processes for member in (p, *p.children(recursive=True))}:
        with suppress(psutil.NoSuchProcess):
            total += sum(member.cpu_times()[:4])
    return total


def overhead(service: Service, folder: Path) -> None:
    for seconds in (1, 10):
        audio, pairs = speech(folder, seconds), []
        for _ in range(10):  # in turn, so that both meet the same machine
            python = timed(animate, PORTRAIT, audio, folder / "out.mp4", seed=1)
            pairs.append((python, timed(service.post, audio, VIDEO, seed=1)))
        python, http, extra = map(median, zip(*[(a, b, b - a) for a, b in pairs[1:]]))
        print(f"{seconds} s video: Python {python:.2f} s, HTTP {http:.2f} s, {extra:+.2f} s (limit +0.30)")


def polls(service: Service, folder: Path) -> None:
    id = service.post(speech(folder, 60), fps=120).json()["id"]
    while service.job(id)["stage"] != "rendering":
        time.sleep(0.05)
    times: list[float] = []
    status = "running"
    while status == "running" and len(times) < 2000:
        time.sleep(0.005)
        began = time.perf_counter()
        status = service.job(id)["status"]
        times.append(1000 * (time.perf_counter() - began))
    service.client.delete(f"/v1/videos/{id}")
    p50, p99 = np.percentile(times, [50, 99])
    print(f"{len(times)} polls in a render: median {p50:.1f} ms, p99 {p99:.1f} ms (limit 50)")


def cancel(service: Service, folder: Path) -> None:
    long, short, times = speech(folder, 30), speech(folder, 0.2), []
    for moment in (0, 0.3, 0.7, 1.2, 2, 3, 4, 5):  # seconds into the job: decoding, listening, rendering
        running, waiting = (service.post(audio, fps=120).json()["id"] for audio in (long, short))
        service.wait(running, "started_at")
        time.sleep(moment)
        asked = time.time()
        service.client.post(f"/v1/videos/{running}/cancel")
        started = service.wait(waiting, "finished_at")["started_at"]
        times.append(datetime.fromisoformat(started).timestamp() - asked)
    print(f"cancel to the next job's start: median {median(times):.2f} s, worst {max(times):.2f} s (limit 2)")


def load(folder: Path, jobs: int, seconds: float, postgres: psutil.Process | None) -> None:
    audio = speech(folder, seconds)
    with serving(folder, workers=2) as service:
        groups = {"API": [service.api], "workers": service.workers} | (
            {"Postgres": [postgres]} if postgres else {}
        )
        memory: list[list[float]] = []

        def one(seed: int) -> Path:
            job = service.post(audio, {"Prefer": "wait=900"}, seed=seed).json()
            assert job["status"] == "succeeded" and job["result"]["seed"] == seed, job
            (video := folder / f"{job['id']}.mp4").write_bytes(service.client.get(job["content_url"]).content)
            memory.append([tree_mb(process.pid) for process in (service.api, *service.workers)])
            return video

        before = {name: cpu_seconds(*group) for name, group in groups.items()}
        began = time.perf_counter()
        with ThreadPoolExecutor(20) as clients:
            videos = list(clients.map(one, range(jobs)))
        wall = time.perf_counter() - began
        cpu = {name: (cpu_seconds(*group) - before[name]) / jobs for name, group in groups.items()}

    lines = [json.loads(line) for line in service.log.read_text().splitlines()]
    starts = [line for line in lines if line["message"] == "job started"]
    assert sorted(line["job"] for line in starts) == sorted({video.stem for video in videos})
    assert len(starts) == jobs and all(sum(1 for _ in read_frames(v)) == round(30 * seconds) for v in videos)
    shares = " + ".join(map(str, Counter(line["pid"] for line in starts).values()))
    print(
        f"{jobs} videos of {seconds:g} s, each rendered once and whole ({shares}): {jobs / wall:.2f} a second"
    )
    print("  CPU-seconds a job:", ", ".join(f"{name} {value:.3f}" for name, value in cpu.items()))
    print(f"  a video: {median(video.stat().st_size for video in videos) / 1e3:.0f} kB")
    quarters = [np.median(quarter, axis=0) for quarter in np.array_split(memory, 4)]
    for name, values in zip(("API", "worker 1", "worker 2"), np.transpose(quarters)):
        print(f"  {name}, MB in each quarter of the run:", " ".join(f"{value:.0f}" for value in values))


def main() -> None:
    alone = {"overhead": overhead, "polls": polls, "cancel": cancel}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*alone, "load"], default=[*alone, "load"])
    parser.add_argument("--jobs", type=int, default=200, help="videos in the load")
    parser.add_argument("--seconds", type=float, default=1, help="the length of each")
    parser.add_argument("--postgres-pid", type=int, help="also count this server's CPU time")
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        if parts := [alone[part] for part in arguments.only if part in alone]:
            began = time.perf_counter()
            with serving(folder) as service:
                print(
                    f"ready after {time.perf_counter() - began:.1f} s, in {tree_mb(service.api.pid):.0f} MB"
                )
                for part in parts:
                    part(service, folder)
        if "load" in arguments.only:
            postgres = psutil.Process(arguments.postgres_pid) if arguments.postgres_pid else None
            load(folder, arguments.jobs, arguments.seconds, postgres)


if __name__ == "__main__":
    main()
