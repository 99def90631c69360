"""Runs the local voices in a child process, because eSpeak is under the GPL and keeps global state."""

import atexit
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib.util import find_spec
from threading import Lock

from talkface.pipelines.context import Context
from talkface.pipelines.errors import OptionError
from talkface.pipelines.progress import OnProgress, Progress, Stage
from talkface.pipelines.runtime.processes.workers import Task, WorkerProcess
from talkface.pipelines.speech.tts.voice import Utterance

Synthesize = Callable[[], Iterable[Utterance]]

STALL_SECONDS = 120  # A voice that takes longer over one sentence has hung.
PRELOADED = ("talkface.pipelines.speech.tts.piper:PiperVoice", "piper:PiperVoice")  # Kokoro needs these too.

_lock = Lock()  # The renders of one process take turns, with a few sentences each.


def has_piper() -> bool:
    """Returns whether Piper is installed. Kokoro needs it too, for its copy of eSpeak."""
    return find_spec("piper") is not None


def require_piper() -> None:
    if not has_piper():
        error = OptionError("Speech from text needs Piper, which is not installed. Give a recording instead.")
        error.add_note(
            "Piper is under the GPL, so it is installed apart: "
            "run `pip install piper-tts`, or install talkface with its [voice] extra."
        )
        raise error


def start_voice_process() -> None:
    """Starts the process without waiting for it. Any failure is left for the first sentence to report."""
    if has_piper():
        _voice_process()


def run_in_voice_process(synthesize: Synthesize, context: Context) -> list[Utterance]:
    """Calls `synthesize` in the child process. It must be something that can be pickled."""
    with _lock:
        task = Task(synthesize, STALL_SECONDS, "The voice")
        return _voice_process().run(task, partial(context.report, Stage.SPEAKING))


def _call(synthesize: Synthesize, on_progress: OnProgress) -> list[Utterance]:
    utterances = []
    for utterance in synthesize():
        utterances.append(utterance)
        on_progress(Progress(Stage.SPEAKING, 0, 0))  # This shows that the voice has not hung.
    return utterances


@cache
def _voice_process() -> WorkerProcess:
    """Returns a process that is kept, because loading a voice takes longer than saying a greeting."""
    worker = WorkerProcess(_call, quiet=True, preload=PRELOADED)
    atexit.register(worker.close)
    return worker
