"""Runs work in a child process, which can neither hang this one, crash it nor outlive it.

A thread that is stuck in native code cannot be stopped, and one that crashes takes the program with it. The
standard library's process pools cannot tell a stall from work, and they run the caller's main script again.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from subprocess import PIPE, Popen, TimeoutExpired
from tempfile import TemporaryFile
from typing import IO, Any, cast

import psutil

from talkface.pipelines.errors import WorkerError
from talkface.pipelines.progress import OnProgress, Progress

POLL_SECONDS = 0.1  # A child is polled at this interval, in seconds.
KILL_TIMEOUT_SECONDS = 10
GRACE_SECONDS = 1.5  # Interrupted work has this long to stop by itself, which keeps its models loaded.

Work = Callable[[Any, OnProgress], Any]


class Child:
    """Calls its own copy of `work` on each item in turn. Both are pickled; `child_main.py` is the other side.

    If `quiet`, what the process prints is held back, and its last line is given if it dies. It imports
    each "module:name" in `preload` as soon as it starts, so that its first item need not wait for them.
    """

    def __init__(
        self,
        work: Work,
        environment: Mapping[str, str] = {},
        quiet: bool = False,
        preload: Sequence[str] = (),
    ) -> None:
        self.progress: Progress | None = None  # This is the latest report on the current item.
        self._log = TemporaryFile() if quiet else None  # noqa: SIM115 (closed by `close`)
        command = [sys.executable, "-P", "-m", f"{__name__}_main"]
        self._process = Popen(
            command, stdin=PIPE, stdout=PIPE, stderr=self._log, env=os.environ | environment
        )
        self.pid = self._process.pid
        self._stdin = cast(IO[bytes], self._process.stdin)
        self._stdout = cast(IO[bytes], self._process.stdout)
        self._thread = ThreadPoolExecutor(1)  # This thread uses the pipes, which may block.
        self._thread.submit(self._send, (work, preload))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def submit(self, item: Any) -> Future[Any]:
        """Returns a future of the work's result or `TalkfaceError`. Any other failure is a `WorkerError`."""
        return self._thread.submit(self._call, item)

    def interrupt(self, future: Future[Any]) -> None:
        """Stops the item under way at its next report, or else by cause the process."""
        self._send(None)
        if not wait([future], GRACE_SECONDS).done:
            self.close()

    def close(self) -> None:
        """Ends the process at once, with those that it started."""
        descendants: list[psutil.Process] = []
        with suppress(psutil.Error):
            descendants = psutil.Process(self.pid).children(recursive=True) if self.alive else []
        for process in (self._process, *descendants):
            with suppress(psutil.Error):
                process.kill()
        with suppress(TimeoutExpired):  # A process that is stuck in a driver may never end.
            self._process.wait(KILL_TIMEOUT_SECONDS)
            self._thread.shutdown(cancel_futures=True)
            for file in filter(None, (self._stdin, self._stdout, self._log)):
                with suppress(OSError):  # Unsent bytes have nowhere to go.
                    file.close()

    def _send(self, message: Any) -> None:
        with suppress(OSError):  # The child has died, as the next read will find.
            pickle.dump(message, self._stdin, protocol=5)
            self._stdin.flush()

    def _call(self, item: Any) -> Any:
        self._send([item])
        try:
            while isinstance(reply := pickle.load(self._stdout), Progress):
                self.progress = reply
        except (OSError, EOFError, pickle.UnpicklingError):
            raise WorkerError(self._describe_exit()) from None
        finally:
            self.progress = None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _describe_exit(self) -> str:
        status, last_line = self._process.wait(), []
        if self._log:
            self._log.seek(0)
            last_line = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        how = f"was ended by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        hint = ", as happens when memory runs out" if status == -9 else ""
        return ": ".join([f"its process {how}{hint}", *last_line])
