"""Converts Transformers models for CTranslate2, once each. Only child processes use this."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from talkface.pipelines.runtime.files import atomic_write


def convert_once(converted: Path, find_source: Callable[[], Path], copied: Iterable[str] = ()) -> Path:
    """Returns `converted`, after filling it with the model in 8-bit integers if it does not exist yet.

    `find_source` returns the folder of the Transformers model, and `copied` names files to take from it.
    """
    converted.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{converted}.lock"):
        if not converted.is_dir():
            from ctranslate2.converters import TransformersConverter  # It imports PyTorch, which is slow.

            source = find_source()
            with atomic_write(converted) as draft:
                TransformersConverter(str(source)).convert(str(draft), quantization="int8")
                for name in copied:
                    shutil.copyfile(source / name, draft / name)
    return converted
