"""Supervises child processes: it starts and replaces them, and detects and describes their failures."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

from talkface.pipelines.errors import TalkfaceError, WorkerError
from talkface.pipelines.progress import Progress
from talkface.pipelines.runtime.prefetch import read_ahead
from talkface.pipelines.runtime.processes.child import POLL_SECONDS, Child, Work

OnWait = Callable[[], None]  # This is called often while waiting. It may raise to cancel.


@dataclass(frozen=True)
class Task:
    item: Any  # The work is called on this.
    stall_seconds: float  # Work that reports no progress for so long has hung.
    action: str  # This begins a failure's message, as in "The render".
    subject: str = ""  # This names what it failed on, such as a file.


class WorkerProcess:
    """A `Child` that is ended when its work crashes or stalls, and replaced for the next task."""

    def __init__(
        self,
        work: Work,
        environment: Mapping[str, str] = {},
        quiet: bool = False,
        preload: Sequence[str] = (),
    ) -> None:
        self._new_child = partial(Child, work, environment, quiet, preload)
        self.child = self._new_child()

    def replace_if_dead(self) -> None:
        if not self.child.alive:
            self.child.close()
            self.child = self._new_child()

    def run(self, task: Task, on_wait: OnWait) -> Any:
        """Returns the work's result, or raises its error. Cancelling keeps the process if the work stops."""
        self.replace_if_dead()
        call = _Call(self.child, task)
        try:
            call.wait(on_wait)
        except BaseException:
            self.child.interrupt(call.future)
            raise
        return call.result()

    def close(self) -> None:
        self.child.close()


class WorkerPool:
    """A `WorkerProcess` for each environment, all with the same work."""

    def __init__(
        self,
        work: Work,
        environments: Sequence[Mapping[str, str]],
        quiet: bool = False,
        preload: Sequence[str] = (),
    ) -> None:
        self._workers = [WorkerProcess(work, environment, quiet, preload) for environment in environments]

    @property
    def progress(self) -> list[Progress]:
        """The latest report on each task that is under way."""
        return [report for worker in self._workers if (report := worker.child.progress)]

    def map(self, tasks: Iterable[Task], on_wait: OnWait) -> Iterator[Any]:
        """Yields each task's result in order, with at most two tasks in flight for each process.

        The first failure is raised, and no process is replaced, so the work may keep state between tasks.
        """
        calls = (_Call(worker.child, task) for task, worker in zip(tasks, cycle(self._workers)))
        for call in read_ahead(calls, 2 * len(self._workers) - 1):
            call.wait(on_wait)
            yield call.result()

    def as_completed(self, tasks: Iterable[Task], on_wait: OnWait) -> Iterator[tuple[int, Any]]:
        """Yields each task's index and result or `TalkfaceError` as it ends. A failure stops no other."""
        waiting = enumerate(tasks)
        busy: dict[_Call, tuple[int, WorkerProcess]] = {}

        def submit_next_task(worker: WorkerProcess) -> None:
            if numbered := next(waiting, None):
                index, task = numbered
                worker.replace_if_dead()
                busy[_Call(worker.child, task)] = index, worker

        for worker in self._workers:
            submit_next_task(worker)
        while busy:
            _poll(list(busy))
            for call in [call for call in busy if call.ended]:
                index, worker = busy.pop(call)
                try:
                    outcome = call.result()
                except TalkfaceError as error:
                    outcome = error
                submit_next_task(worker)
                yield index, outcome
            on_wait()

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


class _Call:
    """A task that has been sent to a process."""

    def __init__(self, child: Child, task: Task) -> None:
        self._child, self._task = child, task
        self._last_report: Progress | None = None
        # Polls are counted, because by the clock a machine's sleep would look like a stall.
        self._silent_polls = 0
        self.future = child.submit(task.item)

    @property
    def ended(self) -> bool:
        return self.future.done() or self._silent_polls * POLL_SECONDS >= self._task.stall_seconds

    def count_poll(self) -> None:
        report = self._child.progress
        self._silent_polls = self._silent_polls + 1 if report is self._last_report else 0
        self._last_report = report

    def wait(self, on_wait: OnWait) -> None:
        _poll([self])
        while not self.ended:
            on_wait()
            _poll([self])

    def result(self) -> Any:
        """Returns the result of a call that has ended, or raises its failure."""
        if not self.future.done():
            self._child.close()
            raise self._failure("stalled", f"no progress for {self._task.stall_seconds:g} s")
        try:
            return self.future.result()
        except WorkerError as error:
            self._child.close()  # After a crash, a device may never work again in that process.
            raise self._failure("failed", str(error)) from None

    def _failure(self, how: str, cause: str) -> WorkerError:
        on = f" on {self._task.subject}" if self._task.subject else ""
        return WorkerError(f"{self._task.action} {how}{on}: {cause.rstrip('.')}.")


def _poll(calls: list[_Call]) -> None:
    """Waits for one polling interval, or less if a call returns."""
    if not wait([call.future for call in calls], POLL_SECONDS, FIRST_COMPLETED).done:
        for call in calls:
            call.count_poll()
