"""The Python API. It has a function for each command, and the classes `Live` and `Gallery`."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from talkface.pipelines.analysis import analyze, compare
    from talkface.pipelines.animation import animate
    from talkface.pipelines.dubbing import dub
    from talkface.pipelines.extraction import extract
    from talkface.pipelines.gallery import Gallery
    from talkface.pipelines.live import Live
    from talkface.pipelines.narration import say
    from talkface.pipelines.presentation import present
    from talkface.pipelines.search import find
    from talkface.pipelines.speakers import people
    from talkface.pipelines.streaming import stream
    from talkface.pipelines.transcription import transcribe

# ONNX Runtime reports usage to its makers unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "Gallery",
    "Live",
    "analyze",
    "animate",
    "compare",
    "dub",
    "extract",
    "find",
    "people",
    "present",
    "say",
    "stream",
    "transcribe",
]

_MODULES = {
    "Gallery": "gallery",
    "Live": "live",
    "analyze": "analysis",
    "animate": "animation",
    "compare": "analysis",
    "dub": "dubbing",
    "extract": "extraction",
    "find": "search",
    "people": "speakers",
    "present": "presentation",
    "say": "narration",
    "stream": "streaming",
    "transcribe": "transcription",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that reading the options or errors stays quick.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
