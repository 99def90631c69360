"""Measures the time and memory of a call, or of a command with all the processes that it starts."""

import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import psutil
from imageio_ffmpeg import get_ffmpeg_exe

TALKFACE = [sys.executable, "-m", "talkface.app.cli.main"]


class Measurement(NamedTuple):
    seconds: float
    peak_mb: float  # This is resident memory, summed over the process tree and sampled ten times a second.
    stdout: str


def timed(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> float:
    began = time.perf_counter()
    call(*arguments, **keywords)
    return time.perf_counter() - began


def cpu_seconds(*processes: psutil.Process) -> float:
    """Returns the CPU time used so far by these processes and all their descendants, living or not."""
    total = 0.0
    for member in {member for p in processes for member in (p, *p.children(recursive=True))}:
        with suppress(psutil.NoSuchProcess):
            total += sum(member.cpu_times()[:4])
    return total


def tree_mb(pid: int) -> float:
    """Returns the present resident memory of a process and its descendants."""
    total = 0
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                # A new child shares its parent's memory and command line until it starts its own program.
                if process is root or process.cmdline() != psutil.Process(process.ppid()).cmdline():
                    total += process.memory_info().rss
    return total / 1e6


def peak_mb(pid: int, work: Future[Any]) -> float:
    """Returns the highest value of `tree_mb` until `work` is done."""
    peak = tree_mb(pid)
    while wait([work], timeout=0.1).not_done:
        peak = max(peak, tree_mb(pid))
    return peak


def measure(*command: str | Path, **popen: Any) -> Measurement:
    """Runs the command to its end, and raises an error if it fails."""
    with TemporaryFile("w+") as stdout:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=stdout, **popen)
        with ThreadPoolExecutor() as pool:
            ended = pool.submit(lambda: (process.wait(), time.perf_counter())[1])
            peak = peak_mb(process.pid, ended)
        seconds = ended.result() - started
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        stdout.seek(0)
        return Measurement(seconds, peak, stdout.read())


def x264_command(video: Path) -> list[str | Path]:
    """Returns the command that encodes the video again, with x264's usual settings."""
    settings = ["-an", "-c:v", "libx264", "-preset", "medium", "-crf", "18", "-f", "null", "-"]
    return [get_ffmpeg_exe(), "-v", "error", "-i", video, *settings]


def x264_seconds(video: Path) -> float:
    return measure(*x264_command(video)).seconds
