"""The main program of the process that a `Child` starts.

It reads the work with the names to preload, and then each item in a list of its own, or None to interrupt
one. For each item it writes any number of `Progress` reports, and then the result or an exception.
"""

import logging
import os
import pickle
import signal
import time
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from talkface.pipelines.errors import TalkfaceError, WorkerError
from talkface.pipelines.progress import Progress
from talkface.pipelines.runtime.processes.child import POLL_SECONDS
from talkface.pipelines.runtime.processes.settings import configure_process, import_function


class _Server:
    def __init__(self) -> None:
        # The pipes are duplicated, so that what a library or a program reads or prints cannot mix with
        # messages.
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._items: SimpleQueue[Any] = SimpleQueue()
        self._interrupted, self._last_report_time = Event(), 0.0

    def run(self) -> None:
        work, preload = pickle.load(self._input)
        Thread(target=self._listen, daemon=True).start()
        for name in preload:
            import_function(name)
        while True:
            try:
                self._send(work(self._items.get(), self._report))
            except TalkfaceError as error:
                self._send(error)
            except Exception as error:
                logging.getLogger(__package__).exception("work crashed")
                self._send(WorkerError(f"{type(error).__name__}: {' '.join(str(error).split())}"))

    def _listen(self) -> None:
        try:
            while True:
                if message := pickle.load(self._input):
                    self._interrupted.clear()
                    self._items.put(message.pop())
                else:
                    self._interrupted.set()
        finally:  # The parent has ended, perhaps by kill -9.
            os._exit(1)

    def _report(self, progress: Progress) -> None:
        if self._interrupted.is_set():
            raise WorkerError("interrupted")
        if time.monotonic() - self._last_report_time > POLL_SECONDS:
            self._last_report_time = time.monotonic()
            self._send(progress)

    def _send(self, message: Any) -> None:
        try:
            pickle.dump(message, self._output, protocol=5)
            self._output.flush()
        except OSError:  # The parent has ended.
            os._exit(1)


if __name__ == "__main__":
    configure_process()
    # Terminals and init systems signal the whole group, but it is the parent that stops the work.
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP"):
            signal.signal(number, lambda *_: None)
    _Server().run()
