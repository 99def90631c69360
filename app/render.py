"""What a batch's or a service's child process does for each video."""

from dataclasses import asdict
from typing import Any

from talkface.pipelines.animation import animate
from talkface.pipelines.progress import OnProgress
from talkface.pipelines.runtime.memory import release_memory

Arguments = dict[str, Any]  # of `animate`


def render(arguments: Arguments, on_progress: OnProgress) -> dict[str, Any]:
    """The result without its path, ready for JSON."""
    try:
        result = asdict(animate(**arguments, on_progress=on_progress))
    finally:
        release_memory()
    return {name: value for name, value in result.items() if name != "output"}
