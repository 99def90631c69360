"""The function that a batch's or a service's child process runs for each video."""

from dataclasses import asdict
from typing import Any, NamedTuple

from talkface.pipelines.progress import OnProgress
from talkface.pipelines.runtime.memory import release_memory
from talkface.pipelines.runtime.processes.settings import import_function


class Call(NamedTuple):
    function: str  # This is one of the functions that a `Kind` names.
    arguments: dict[str, Any]


def render(call: Call, on_progress: OnProgress) -> dict[str, Any]:
    """Makes the call, and returns its result as JSON values, without the path of the output."""
    try:
        result = asdict(import_function(call.function)(**call.arguments, on_progress=on_progress))
    finally:
        release_memory()
    return {name: value for name, value in result.items() if name != "output"}
