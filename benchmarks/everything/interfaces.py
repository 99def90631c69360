"""Times a feature through each interface."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from tempfile import TemporaryFile
from typing import NamedTuple

import httpx
import psutil

from benchmarks.everything.calls import Call
from benchmarks.everything.feature import Feature
from benchmarks.everything.features import FEATURES
from benchmarks.everything.inputs import Inputs
from benchmarks.measure import TALKFACE, cpu_seconds, measure, peak_mb, tree_mb
from benchmarks.server import Service

Clock = Callable[[], float]  # A clock returns seconds.


class Timing(NamedTuple):
    seconds: float
    peak_mb: float
    added_mb: float | None = None  # This is the rise over what a shared server held before.


class Failure(NamedTuple):
    cause: str


Outcome = Timing | Failure
_prepared: list[Call] = []  # In a warm process, this holds the call that is to be timed next.


def own_cpu_seconds() -> float:
    """Returns the CPU time of this process tree, which is a `Clock` that a busy machine disturbs less."""
    return cpu_seconds(psutil.Process())


def attempt(timing: Callable[..., Timing], *arguments: object) -> Outcome:
    """Runs a timing, and turns any error into a `Failure` for the table."""
    try:
        return timing(*arguments)
    except httpx.HTTPStatusError as error:
        return Failure(f"{error.response.status_code}, {error.response.text}")
    except Exception as error:  # Any one feature may fail in any way, and the rest are still wanted.
        return Failure(f"{type(error).__name__}, {error}")


def by_command(feature: Feature, inputs: Inputs, clock: Clock) -> Timing:
    """Times the feature as a cold command."""
    assert feature.command
    words = feature.command(inputs)
    with TemporaryFile("w+") as log:
        began = clock()
        try:
            peak = measure(*TALKFACE, *words, stderr=log).peak_mb
        except subprocess.CalledProcessError as error:
            log.seek(0)
            last_line = log.read().strip().rpartition("\n")[2]
            raise RuntimeError(f"exit code {error.returncode}: {last_line}") from None
        return Timing(clock() - began, peak)


@contextmanager
def warm_process(title: str, clock: Clock) -> Iterator[Callable[[Inputs], Timing]]:
    """Times the feature on each input that it is given, in one new Python process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        pid = process.submit(os.getpid).result()

        def by_python(inputs: Inputs) -> Timing:
            process.submit(_prepare, title, inputs).result()
            peak = peak_mb(pid, running := process.submit(_run_prepared, clock))
            return Timing(running.result(), max(peak, tree_mb(pid)))

        yield by_python


def _prepare(title: str, inputs: Inputs) -> None:
    python = FEATURES[title].python
    assert python
    _prepared.append(python(inputs))


def _run_prepared(clock: Clock) -> float:
    began = clock()
    _prepared.pop()()
    return clock() - began


def by_http(feature: Feature, service: Service, inputs: Inputs, clock: Clock) -> Timing:
    """Times the feature as requests to a warm server."""
    assert feature.http
    call, pid = feature.http(service.client, inputs), service.api.pid

    def now() -> float:
        return cpu_seconds(service.api) if feature.paced else clock()

    def timed() -> float:
        began = now()
        call()
        return now() - began

    time.sleep(0.1)  # This lets the last job's memory be released.
    before = tree_mb(pid)
    with ThreadPoolExecutor() as pool:
        peak = peak_mb(pid, running := pool.submit(timed))
    return Timing(running.result(), peak, peak - before)
