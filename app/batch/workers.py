"""Processes that each load the models once, then render one video after another."""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Generator, Iterable
from contextlib import suppress
from dataclasses import asdict
from multiprocessing.connection import Connection, wait
from typing import Any

from talkface.pipelines.errors import TalkfaceError
from talkface.pipelines.progress import Progress

Arguments = dict[str, Any]  # of `animate`
Message = Progress | dict[str, Any] | TalkfaceError  # the last two end a task


def render_all(
    tasks: Iterable[tuple[int, Arguments]], environments: list[dict[str, str]]
) -> Generator[tuple[int, Message]]:
    """Renders on one process for each environment, and yields what is heard of each numbered task."""
    waiting, workers = iter(tasks), [_Worker(environment) for environment in environments]
    busy: dict[_Worker, int] = {}
    try:
        while True:
            for worker in workers:
                if worker not in busy and (task := next(waiting, None)):
                    worker.send(task[1])
                    busy[worker] = task[0]
            if not busy:
                return
            ready = wait([worker.connection for worker in busy])
            for worker in [worker for worker in busy if worker.connection in ready]:
                message = worker.receive()
                yield busy[worker] if isinstance(message, Progress) else busy.pop(worker), message
    finally:
        for worker in workers:
            worker.connection.close()
        for worker in workers:
            worker.stop()


class _Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        self._environment = environment
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # neither CUDA nor ONNX Runtime survives a fork
        self.connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, self._environment), daemon=True)
        self._process.start()
        theirs.close()

    def send(self, arguments: Arguments) -> None:
        if not self._process.is_alive():
            self.connection.close()
            self._start()
        with suppress(OSError):  # it has just died, as `receive` will find
            self.connection.send(arguments)

    def receive(self) -> Message:
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            self.stop()
            return TalkfaceError(
                f"The process that rendered it ended with code {self._process.exitcode}; "
                "if memory ran out, use fewer --jobs."
            )

    def stop(self) -> None:
        self._process.join(5)
        self._process.kill()
        self._process.join()


def _serve(connection: Connection, environment: dict[str, str]) -> None:
    """Works until the connection closes, which it also does when the batch is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    os.environ.update(environment)
    from talkface.pipelines.animation import animate

    told = 0.0

    def tell(message: Message) -> None:
        try:
            connection.send(message)
        except OSError:
            sys.exit()

    def on_progress(progress: Progress) -> None:
        nonlocal told
        if time.monotonic() - told > 0.2:
            told = time.monotonic()
            tell(progress)

    with suppress(EOFError, ConnectionError):
        while True:
            arguments = connection.recv()
            try:
                tell(asdict(animate(**arguments, on_progress=on_progress)))
            except TalkfaceError as error:
                tell(error)
