"""Worker processes that cannot hang their caller.

A thread that is stuck in native code cannot be stopped, and one that crashes takes the program with it. The
standard library's process pools cannot tell a stall from work, and they run the caller's main script again.
"""

import os
import pickle
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import SimpleQueue
from subprocess import PIPE, Popen
from tempfile import TemporaryFile
from typing import IO, Any, Self, cast

import psutil

from talkface.pipelines.errors import TalkfaceError

TICK = 0.1  # seconds
Work = Callable[[Any], Any]


class WorkerError(TalkfaceError):
    code = "worker_failed"


class Workers:
    """`count` processes, each of which calls its own copy of `work` on the items that it is sent.

    `work` and the items are pickled. `on_wait` is called often while waiting, and may raise to cancel.
    """

    def __init__(
        self, stage: str, work: Work, count: int, stall_seconds: float, on_wait: Callable[[], None]
    ) -> None:
        self._stage, self._stall_seconds, self._on_wait = stage, stall_seconds, on_wait
        self._threads = ThreadPoolExecutor(count)  # they alone touch the pipes, which may block
        self._all = [_Process(work) for _ in range(count)]
        self._idle: SimpleQueue[_Process] = SimpleQueue()
        for process in self._all:
            self._idle.put(process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._all:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._all:
            process.close()

    def map(self, items: Iterable[tuple[str, Any]]) -> Iterator[Any]:
        """The result for each (name, item), in order, with two items a worker in flight at most."""
        pending: deque[tuple[str, Future[Any]]] = deque()
        source, failure = iter(items), None
        while True:
            while failure is None and len(pending) < 2 * len(self._all):
                try:
                    name, item = next(source)
                except (StopIteration, TalkfaceError) as error:  # what is under way is still worth having
                    failure = error
                else:
                    pending.append((name, self._threads.submit(self._call, item)))
            if not pending:
                break
            yield self._result(*pending.popleft())
        if isinstance(failure, TalkfaceError):
            raise failure

    def _call(self, item: Any) -> Any:
        process = self._idle.get()
        try:
            return process.call(item)
        finally:
            self._idle.put(process)

    def _result(self, name: str, future: Future[Any]) -> Any:
        # Counted in ticks, not by the clock, so that a machine's sleep is not taken for a stall.
        for _ in range(max(1, round(self._stall_seconds / TICK))):
            if wait([future], TICK).done:
                try:
                    return future.result()
                except WorkerError as error:
                    raise WorkerError(f"{self._stage} failed on {name}: {error}.") from None
            self._on_wait()
        raise WorkerError(f"{self._stage} stalled on {name}: no answer in {self._stall_seconds:g} s.")


class _Process:
    def __init__(self, work: Work) -> None:
        self._unsent: list[Any] = [work]
        self._log = TemporaryFile()  # noqa: SIM115 (closed by `close`)
        # One thread each: there is a process for every core.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
        command = [sys.executable, "-P", "-c", f"import {__name__} as workers; workers.serve()"]
        self._process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=self._log, env=environment)
        self._in, self._out = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)

    def call(self, item: Any) -> Any:
        messages, self._unsent = [*self._unsent, item], []
        try:
            for message in messages:
                pickle.dump(message, self._in, protocol=5)
            self._in.flush()
            reply = pickle.load(self._out)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise WorkerError(self._cause_of_death()) from None
        if isinstance(reply, _Raised):
            raise reply.error
        return reply

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        how = f"was ended by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        hint = ", as happens when memory runs out" if status == -9 else ""
        return ": ".join([f"its process {how}{hint}", *last_words])

    def kill(self) -> None:
        if self._process.poll() is None:
            with suppress(psutil.Error):
                for child in psutil.Process(self._process.pid).children(recursive=True):
                    child.kill()
            self._process.kill()

    def close(self) -> None:
        self._process.wait()
        for file in (self._in, self._out, self._log):
            with suppress(OSError):  # unsent bytes have nowhere to go
                file.close()


class _Raised:
    def __init__(self, error: Exception) -> None:
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
        self.error = error if isinstance(error, TalkfaceError) else WorkerError(cause)


def serve() -> None:
    """A worker's life. It ends when its input does, so it cannot outlive the caller."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to handle
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not mix with the replies
    with suppress(EOFError):
        work = pickle.load(sys.stdin.buffer)
        while True:
            item = pickle.load(sys.stdin.buffer)
            try:
                reply = work(item)
            except Exception as error:
                reply = _Raised(error)
            pickle.dump(reply, replies, protocol=5)
            replies.flush()
