import threading
import time
from contextlib import closing
from itertools import count

import pytest

from talkface.pipelines.context import Context
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime import background, parallel
from talkface.pipelines.runtime.parallel import map_in_background


@pytest.fixture(autouse=True)
def two_cpus(monkeypatch):
    monkeypatch.setattr(parallel, "usable_cpus", lambda: 2)


def test_items_overlap_and_their_results_and_errors_keep_their_order():
    both_running = threading.Barrier(2, timeout=60)

    def invert(number, _):
        both_running.wait()
        return 1 / number

    started = map_in_background(invert, [0, 2], Context(), 2)
    with pytest.raises(ZeroDivisionError):
        next(started)[1]()
    assert [(item, result()) for item, result in started] == [(2, 0.5)]


def test_an_error_in_the_callers_callback_stops_all_the_work():
    begun, ended, threads = [], [], set()

    def report_for_ever(number, context):
        begun.append(number)
        try:
            while True:
                context.report(Stage.CHECKING)
        finally:
            ended.append(number)

    def cancel(_):
        threads.add(threading.current_thread())
        raise InterruptedError

    started = map_in_background(report_for_ever, count(), Context(on_progress=cancel), 2)
    with pytest.raises(InterruptedError), closing(started):
        next(started)[1]()
    assert sorted(begun) == sorted(ended) == [0, 1]
    assert threads == {threading.current_thread()}


def test_work_that_has_stopped_reporting_does_not_seem_to_go_on():
    def work(context):
        context.report(Stage.CHECKING, 1, 2)
        time.sleep(4 * background.REPORT_SECONDS)
        context.report(Stage.CHECKING, 2, 2)

    reports = []
    with background.run_in_background(work, Context(on_progress=reports.append)) as result:
        result()
    assert len(reports) == len(set(reports)) and reports[-1].done == 2
