"""Starts a real `talkface serve` for benchmarks to call."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import psutil

from benchmarks.measure import TALKFACE
from benchmarks.samples import PORTRAIT
from talkface.pipelines.runtime.cpus import usable_cpus

VIDEO = {"Accept": "video/mp4"}


@dataclass
class Service:
    client: httpx.Client
    api: psutil.Popen
    workers: list[psutil.Popen]
    log: Path
    data_dir: Path

    def post(self, audio: Path, headers: dict[str, str] | None = None, **options: Any) -> httpx.Response:
        files = {"image": (PORTRAIT.name, PORTRAIT.read_bytes()), "audio": (audio.name, audio.read_bytes())}
        return self.client.post("/v1/videos", files=files, data=options, headers=headers).raise_for_status()

    def job(self, id: str) -> dict[str, Any]:
        return self.client.get(f"/v1/videos/{id}").raise_for_status().json()

    def wait(self, id: str, key: str) -> dict[str, Any]:
        """Waits until the job's `key` has a value, and returns the job."""
        while not (job := self.job(id))[key]:
            time.sleep(0.05)
        return job


@contextmanager
def serving(folder: Path, workers: int = 0, engine: str = "lite") -> Iterator[Service]:
    """Runs `talkface serve` with its default worker, or with separate workers that share the cores."""
    with TemporaryDirectory(dir=folder) as data, ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))

        def start(*arguments: str, **env: str) -> psutil.Popen:
            command = [*TALKFACE, *arguments, "--data-dir", data, "--engines", engine]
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
        while client.get("/readyz").json().get("workers") != dict.fromkeys(engine.split(","), workers or 1):
            time.sleep(0.1)
        yield Service(client, api, others, folder / "log", Path(data))
