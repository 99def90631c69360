"""Measures the HTTP service's overhead, polling, cancelling and fairness, and 200 jobs from 20 clients.

It uses SQLite and a temporary folder, unless TALKFACE_DATABASE_URL names an empty Postgres database.
"""

import json
import os
import random
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import typer

from benchmarks.measure import cpu_seconds, timed, tree_mb
from benchmarks.samples import PORTRAIT, SPEECH, convert
from benchmarks.server import VIDEO, Service, serving
from talkface.app.jobs.inputs import Inputs
from talkface.app.jobs.persistence.database import jobs as job_table
from talkface.app.jobs.persistence.database import open_database
from talkface.app.jobs.persistence.storage import open_storage
from talkface.app.jobs.store import JobStore
from talkface.app.settings import Settings
from talkface.pipelines.animation import animate
from talkface.pipelines.media.video.decode import read_frames


def speech(folder: Path, seconds: float) -> Path:
    """Returns the example speech, cut or repeated to this length."""
    return convert(SPEECH, folder / f"{seconds}.wav", loop=True, t=seconds)


def overhead(service: Service, folder: Path) -> None:
    """Measures what HTTP adds to the time that Python takes for the same video."""
    for seconds in (1, 10):
        audio, pairs = speech(folder, seconds), []
        for _ in range(10):  # The two alternate, so that both meet the same load on the machine.
            python = timed(animate, PORTRAIT, audio, folder / "out.mp4", seed=1)
            pairs.append((python, timed(service.post, audio, VIDEO, seed=1)))
        python, http, extra = map(median, zip(*[(a, b, b - a) for a, b in pairs[1:]]))
        print(f"{seconds} s video: Python {python:.2f} s, HTTP {http:.2f} s, {extra:+.2f} s (limit +0.30)")


def polls(service: Service, folder: Path) -> None:
    """Measures the latency of status requests during a render."""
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
    """Measures the time from cancelling a job to the start of the next one."""
    long, short, times = speech(folder, 30), speech(folder, 0.2), []
    # These are seconds into the job, which fall in its decoding, lip prediction and rendering.
    for moment in (0, 0.3, 0.7, 1.2, 2, 3, 4, 5):
        running, waiting = (service.post(audio, fps=120).json()["id"] for audio in (long, short))
        service.wait(running, "started_at")
        time.sleep(moment)
        asked = time.time()
        service.client.post(f"/v1/videos/{running}/cancel")
        started = service.wait(waiting, "finished_at")["started_at"]
        times.append(datetime.fromisoformat(started).timestamp() - asked)
    print(f"cancel to the next job's start: median {median(times):.2f} s, worst {max(times):.2f} s (limit 2)")


def turns(service: Service, folder: Path, backlog: int = 1000, probes: int = 60) -> None:
    """Measures how long one key's jobs wait, sent one at a time, while another key has a backlog."""
    settings = Settings.parse(
        {"data_dir": service.data_dir, "database_url": os.getenv("TALKFACE_DATABASE_URL")}
    )
    store = JobStore(open_database(settings), open_storage(settings), settings)
    audio, rng = speech(folder, 1), random.Random(0)
    inputs = Inputs(folder, {"image": PORTRAIT.name, "audio": audio.name})
    busy = job_table.c.owner == "busy"
    started_ahead, waits, seconds = [], [], []
    for _ in range(probes):
        # The backlog goes straight into the store, since uploads could not outrun the worker by enough.
        for _ in range(backlog - len(store.find(busy, job_table.c.status == "queued"))):
            shutil.copy(PORTRAIT, inputs.path("image"))
            shutil.copy(audio, inputs.path("audio"))
            store.create(inputs, owner="busy", engine="lite", options={}, fingerprint="")
        time.sleep(rng.random())  # The job then arrives at any moment of the one under way.
        job = service.post(audio, {"Prefer": "wait=900"}).json()
        created, started, finished = (
            datetime.fromisoformat(job[f"{moment}_at"]).timestamp()
            for moment in ("created", "started", "finished")
        )
        started_ahead.append(len(store.find(busy, job_table.c.started_at.between(created, started))))
        waits.append(started - created)
        seconds.append(finished - started)
    print(
        f"behind {backlog} jobs of another key, {probes} times: "
        f"{np.mean(started_ahead):.2f} started first on average, "
        f"{np.percentile(started_ahead, 90):.0f} at p90, {max(started_ahead)} at worst; "
        f"waited {np.mean(waits):.2f} s for a job of {np.mean(seconds):.2f} s"
    )


def load(folder: Path, jobs: int, seconds: float, postgres: psutil.Process | None) -> None:
    """Measures throughput, CPU time and memory with 20 clients and two workers."""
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


def main(
    only: list[str] | None = None, jobs: int = 200, seconds: float = 1, postgres_pid: int | None = None
) -> None:
    """--only names parts: overhead, polls, cancel, turns, load. The load is --jobs videos of --seconds each.

    --postgres-pid also counts that server's CPU time.
    """
    alone = {"overhead": overhead, "polls": polls, "cancel": cancel}
    only = only or [*alone, "load", "turns"]
    with TemporaryDirectory() as name:
        folder = Path(name)
        if parts := [alone[part] for part in only if part not in ("load", "turns")]:
            began = time.perf_counter()
            with serving(folder) as service:
                print(f"ready in {time.perf_counter() - began:.1f} s, {tree_mb(service.api.pid):.0f} MB")
                for part in parts:
                    part(service, folder)
        if "load" in only:
            load(folder, jobs, seconds, psutil.Process(postgres_pid) if postgres_pid else None)
        if "turns" in only:  # This runs last, since its backlog stays in Postgres.
            with serving(folder) as service:
                turns(service, folder)


if __name__ == "__main__":
    typer.run(main)
