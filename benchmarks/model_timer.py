"""Logs the CPU time that a process spends inside ONNX Runtime and CTranslate2.

A benchmark copies this file to a folder on PYTHONPATH as sitecustomize.py, so every child process runs it.
TALKFACE_CPUS must be 1, so that ONNX Runtime works on the thread that calls it.
"""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

LOG_VARIABLE = "MODEL_TIMER_LOG"


def time_method(owner: Any, method: str, clock: Callable[[], float], name_of: Callable[[Any], str]) -> None:
    original = getattr(owner, method)

    def timed(self: Any, *arguments: Any, **keywords: Any) -> Any:
        began = clock()
        result = original(self, *arguments, **keywords)
        seconds = clock() - began
        with Path(os.environ[LOG_VARIABLE]).open("a") as log:  # A child is killed, so nothing may be held.
            log.write(f"{'loading the models' if method == '__init__' else name_of(self)}\t{seconds}\n")
        return result

    setattr(owner, method, timed)


def install() -> None:
    import onnxruntime
    from ctranslate2 import Translator
    from ctranslate2.models import Whisper

    def network_name(session: Any) -> str:
        return Path(session._model_path).stem if session._model_path else "other networks"

    for method in ("__init__", "run"):
        time_method(onnxruntime.InferenceSession, method, time.thread_time, network_name)
    # CTranslate2 works on a thread of its own, in a process that does nothing else meanwhile.
    for method in ("__init__", "encode", "generate", "align", "detect_language"):
        time_method(Whisper, method, time.process_time, lambda _: "Whisper")
    for method in ("__init__", "translate_batch"):
        time_method(Translator, method, time.process_time, lambda _: "translator")


if __name__ == "sitecustomize":
    install()
