"""The process that holds the engines. Being apart, it can be killed when it hangs or its device fails."""

import logging
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from talkface.app.jobs.storage import reporting_full_disk
from talkface.app.logs import configure_logs
from talkface.pipelines.errors import InputError, OutputError, TalkfaceError
from talkface.pipelines.progress import Progress

log = logging.getLogger(__name__)

TICK_SECONDS = 0.1
GRACE_SECONDS = 1.5  # for a render to stop by itself, which keeps the engines warm


class RendererError(TalkfaceError):
    """The process died, stalled, or met something that may not be the job's fault."""

    code = "worker_failed"


class Interrupted(Exception):
    """The render was told to stop."""


class Renderer:
    def __init__(self, scratch: Path) -> None:
        # Not fork: CUDA and threads do not survive it, and Windows has none.
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, scratch))
        self.process.start()
        theirs.close()

    def animate(
        self, arguments: dict[str, Any], stall_seconds: float, carry_on: Callable[[Progress], bool]
    ) -> dict[str, Any]:
        """`animate`'s result, or its InputError or OutputError. `carry_on` is asked at every tick."""
        progress, heard = Progress("starting", 0, 0), time.monotonic()
        try:
            self.pipe.send(arguments)
            while carry_on(progress):
                self.pipe.poll(TICK_SECONDS)
                while self.pipe.poll():
                    message, heard = self.pipe.recv(), time.monotonic()
                    if isinstance(message, TalkfaceError):
                        raise message
                    if not isinstance(message, Progress):
                        return message
                    progress = message
                if time.monotonic() - heard > stall_seconds:
                    raise RendererError(f"The render made no progress for {stall_seconds:g} s.")
        except (EOFError, OSError):
            self.process.join(GRACE_SECONDS)
            raise RendererError(f"The worker died (exit code {self.process.exitcode}).") from None
        self._interrupt()
        raise Interrupted

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            helpers = psutil.Process(self.process.pid).children(recursive=True) if self.alive else []
            self.process.kill()
            for helper in helpers:
                helper.kill()
        self.process.join(10)  # a process stuck in a driver may never end

    @property
    def alive(self) -> bool:
        return self.process.is_alive()

    def _interrupt(self) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        with suppress(EOFError, OSError):
            self.pipe.send(None)
            while (left := deadline - time.monotonic()) > 0 and self.pipe.poll(left):
                if not isinstance(self.pipe.recv(), Progress):
                    return
        self.kill()


def _serve(pipe: Connection, scratch: Path) -> None:
    # Terminals and init systems signal the whole group, but it is the parent that stops a render.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    configure_logs()
    tempfile.tempdir = str(scratch)  # which the parent empties, so a kill leaves nobody's voice behind
    with suppress(EOFError, BrokenPipeError):
        while True:
            if arguments := pipe.recv():  # None is an interruption that came too late
                pipe.send(_animate(pipe, arguments))


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _animate(pipe: Connection, arguments: dict[str, Any]) -> dict[str, Any] | TalkfaceError | None:
    from talkface.pipelines import animate

    told = 0.0

    def on_progress(progress: Progress) -> None:
        nonlocal told
        if pipe.poll():
            raise Interrupted
        if time.monotonic() - told > TICK_SECONDS:
            pipe.send(progress)
            told = time.monotonic()

    try:
        with reporting_full_disk():
            result = asdict(animate(**arguments, on_progress=on_progress))
        return {name: value for name, value in result.items() if name != "output"}
    except Interrupted:
        return None
    except (InputError, OutputError) as error:
        return error
    except TalkfaceError as error:
        return RendererError(str(error))
    except Exception as error:
        log.exception("render crashed")
        return RendererError(f"The render crashed with {type(error).__name__}; the worker's log has more.")
