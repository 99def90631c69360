"""Runs an engine in a child process, which can be killed when it hangs or its device fails."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from talkface.app.jobs.persistence.disk import FULL_DISK, is_full_disk
from talkface.app.logs import configure_logs
from talkface.app.public_errors import public_message
from talkface.app.render import Call, render
from talkface.pipelines.errors import InputError, ModelError, OutputError, TalkfaceError, WorkerError
from talkface.pipelines.progress import OnProgress, Progress, Stage
from talkface.pipelines.runtime.processes.workers import Task, WorkerProcess

log = logging.getLogger(__name__)

NICENESS = 15


class Interrupted(Exception):
    """The render was told to stop."""


class RenderProcess(WorkerProcess):
    def __init__(self, scratch: Path) -> None:
        scratch.mkdir(parents=True, exist_ok=True)
        super().__init__(_render, {"TMPDIR": str(scratch.resolve())})

    def render(
        self, call: Call, stall_seconds: float, should_continue: Callable[[Progress], bool]
    ) -> dict[str, Any]:
        """Returns the call's result or raises its error. `should_continue` is asked at every tick."""

        def on_wait() -> None:
            if not should_continue(self.child.progress or Progress(Stage.STARTING, 0, 0)):
                raise Interrupted

        return self.run(Task(call, stall_seconds, "The render"), on_wait)

    def lower_priority(self) -> None:
        """Lets live sessions go before this process and its children.

        The change is permanent, since only root could raise the priority again.
        """
        if sys.platform != "win32":
            with suppress(psutil.Error, OSError):  # A process may end meanwhile.
                root = psutil.Process(self.child.pid)
                for process in (root, *root.children(recursive=True)):
                    # On Linux each thread has a priority of its own.
                    ids = [thread.id for thread in process.threads()] if psutil.LINUX else [process.pid]
                    for id in ids:
                        with suppress(OSError):
                            os.setpriority(os.PRIO_PROCESS, id, NICENESS)


def _render(call: Call, on_progress: OnProgress) -> dict[str, Any]:
    """Runs in the child process. A `WorkerError` from here makes the worker replace that process."""
    configure_logs()
    try:
        return render(call, on_progress)
    except (InputError, ModelError, OutputError):  # None of these harms the process.
        raise
    except WorkerError as error:  # Its message may quote a library, and so the server's paths.
        log.info("render ended early", extra={"cause": str(error)})
        raise WorkerError("one of its steps crashed or stalled, and the worker's log has more") from None
    except TalkfaceError as error:  # A device has failed, and may work again in a new process.
        raise WorkerError(public_message(error)) from None
    except Exception as error:
        if is_full_disk(error):
            raise OutputError(FULL_DISK) from None
        log.exception("render crashed")  # The details are for the log, not for the job's owner.
        raise WorkerError(f"it crashed with {type(error).__name__}, and the worker's log has more") from None
