"""Saves the result of each slow step, so that work can resume after a crash.

A result's file is named by a digest of everything that decides it, so a stale one is never found.
"""

import hashlib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from talkface.pipelines.runtime.files import atomic_write

T = TypeVar("T")

VERSION = 1


def digest_of(*inputs: object) -> str:
    """Returns a digest of the inputs, this format and this release. It reads each input's `repr`."""
    return hashlib.sha256(repr((VERSION, version("talkface"), inputs)).encode()).hexdigest()


def resume_or_run(folder: Path | None, inputs: object, result_type: type[T], step: Callable[[], T]) -> T:
    """Returns the result that `folder` has for these inputs, or else runs `step` and saves its result."""
    if folder is None:
        return step()
    path, adapter = folder / f"{digest_of(inputs)}.json", TypeAdapter(result_type)
    try:
        return adapter.validate_json(path.read_bytes())
    except (OSError, ValidationError):
        pass  # The file is missing or damaged.
    result = step()
    with atomic_write(path, parents=True) as draft:
        draft.write_bytes(adapter.dump_json(result))
    return result
