import os
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest

from talkface.pipelines.errors import WorkerError
from talkface.pipelines.runtime.child import Child
from talkface.pipelines.runtime.workers import Workers
from tests.cli.command import has_ended, until
from tests.conftest import ROOT
from tests.runtime.work import call, report_for


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def workers(count=1, on_wait=lambda: None):
    return closing(Workers("Testing", call, count, 600, on_wait))


def test_workers_keep_order_and_read_only_a_little_ahead():
    taken = []
    with workers(2) as pool:
        for expected, result in enumerate(
            pool.map((taken.append(n) or "item", (abs, -n)) for n in range(50))
        ):
            assert result == expected and len(taken) <= expected + 4
    assert len(taken) == 50


def test_what_the_work_prints_or_reads_does_no_harm():
    with workers() as pool:
        items = [("item", (os.system, "echo noise")), ("item", (os.read, 0, 99))] * 2
        assert list(pool.map(items)) == [0, b""] * 2


def test_a_process_that_exits_leaves_its_last_words():
    cause = "Testing failed on item: its process exited with status 1: no more"
    with pytest.raises(WorkerError, match=cause), workers() as pool:
        next(pool.map([("item", (sys.exit, "no more"))]))


def test_waiting_can_be_cancelled():
    with pytest.raises(ZeroDivisionError), workers(on_wait=lambda: 1 / 0) as pool:
        next(pool.map([("item", (time.sleep, 10_000))]))


def test_work_that_reports_is_no_stall_and_outlives_an_interruption():
    with closing(Child(report_for)) as child:
        endless = child.submit(10_000)
        until(lambda: child.progress)
        child.interrupt(endless)
        assert child.alive and endless.exception()
        child.interrupt(endless)  # too late, and not meant for the next item
        assert child.result(child.submit(3), 2, lambda: None) == 3


def test_silent_work_ends_when_its_parent_is_killed():
    script = f"""
import time
from {Child.__module__} import Child
from {call.__module__} import call
child = Child(call)
child.submit((abs, 1)).result()
child.submit((time.sleep, 10_000))
print(child.pid, flush=True)"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    until(lambda: has_ended(child))
