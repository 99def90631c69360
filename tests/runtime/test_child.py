import os
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest

from talkface.pipelines.errors import WorkerError
from talkface.pipelines.runtime.processes.child import Child
from talkface.pipelines.runtime.processes.workers import Task, WorkerPool, WorkerProcess
from tests.cli.command import has_ended, until
from tests.conftest import ROOT
from tests.runtime.work import call, report_for


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def workers(count=1):
    return closing(WorkerPool(call, [{}] * count, quiet=True))


def task(*item, stall_seconds=600, **fields):
    return Task(item, stall_seconds, "Testing", "item", **fields)


def carry_on():
    pass


def test_workers_keep_order_and_read_only_a_little_ahead():
    taken = []
    with workers(2) as pool:
        tasks = (taken.append(n) or task(abs, -n) for n in range(50))
        for expected, result in enumerate(pool.map(tasks, carry_on)):
            assert result == expected and len(taken) <= expected + 4
    assert len(taken) == 50


def test_what_the_work_prints_or_reads_does_no_harm():
    with workers() as pool:
        tasks = [task(os.system, "echo noise"), task(os.read, 0, 99)] * 2
        assert list(pool.map(tasks, carry_on)) == [0, b""] * 2


def test_a_process_that_exits_leaves_its_last_words():
    cause = "Testing failed on item: its process exited with status 1: no more"
    with pytest.raises(WorkerError, match=cause), workers() as pool:
        next(pool.map([task(sys.exit, "no more")], carry_on))


def test_waiting_can_be_cancelled():
    with pytest.raises(ZeroDivisionError), workers() as pool:
        next(pool.map([task(time.sleep, 10_000)], lambda: 1 / 0))


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (task(time.sleep, 10_000, stall_seconds=0.3), "stalled on item: no progress for 0.3 s."),
        (task(os._exit, 3), "failed on item: its process exited with status 3."),
        (task(int, None), "failed on item: TypeError"),
    ],
)
def test_a_failure_costs_one_task_and_its_process(harm, cause):
    with workers() as pool:
        outcomes = dict(pool.as_completed([task(os.getpid), harm, task(os.getpid)], carry_on))
    assert isinstance(outcomes[1], WorkerError) and cause in str(outcomes[1])
    assert outcomes[2] != outcomes[0]
    assert not psutil.pid_exists(outcomes[0]) and not psutil.pid_exists(outcomes[2])


def test_a_long_task_holds_up_no_other_worker():
    with workers(2) as pool:
        outcomes = pool.as_completed([task(time.sleep, 10_000), task(abs, -1), task(abs, -2)], carry_on)
        assert [next(outcomes), next(outcomes)] == [(1, 1), (2, 2)]


def test_work_that_reports_is_no_stall_and_outlives_an_interruption():
    with closing(WorkerProcess(report_for)) as worker:
        first = worker.child
        with pytest.raises(ZeroDivisionError):
            worker.run(Task(10_000, 600, "Testing"), lambda: first.progress and 1 / 0)
        (done := first.submit(0)).result()
        first.interrupt(done)  # too late, and not meant for the next item
        assert worker.run(Task(3, 2, "Testing"), carry_on) == 3
        assert worker.child is first


def test_silent_work_is_interrupted_by_ending_its_process():
    with closing(WorkerProcess(call)) as worker:
        first = worker.run(task(os.getpid), carry_on)
        with pytest.raises(ZeroDivisionError):
            worker.run(task(time.sleep, 10_000), lambda: 1 / 0)
        assert worker.run(task(os.getpid), carry_on) != first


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
