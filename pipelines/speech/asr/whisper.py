"""Loads Whisper on CTranslate2. Only the transcription's child process imports this."""

import shutil
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from faster_whisper import WhisperModel
from filelock import FileLock

from talkface.pipelines.arrays import Floats
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.files import atomic_write
from talkface.pipelines.runtime.models import REGISTRY, locate
from talkface.pipelines.runtime.paths import cache_dir

MODEL = "whisper-small"


class Whisper(WhisperModel):
    """Encodes the first window once, not once for its language and again for its words."""

    _last: tuple[Floats, Any] | None = None  # These are a window's features and their encoding.

    def detect_language(self, *, features: Floats, **options: Any) -> Any:
        # Transcription leaves out the last frame, so this does too, and the two windows are then equal.
        return super().detect_language(features=features[..., :-1], **options)

    def encode(self, features: Floats) -> Any:
        if not self._last or not np.array_equal(features, self._last[0]):
            self._last = features, super().encode(features)
        return self._last[1]


@cache
def load_whisper(models: Path | None) -> Whisper:
    """Loads the model, which is converted to 8-bit integers the first time that it is used."""
    converted = cache_dir("whisper") / f"{MODEL}-{REGISTRY[MODEL].files['model.safetensors'][:8]}"
    with FileLock(f"{converted}.lock"):
        if not converted.is_dir():
            _convert(locate(MODEL, models), converted)
    return Whisper(str(converted), "cpu", compute_type="int8", cpu_threads=usable_cpus())


def _convert(source: Path, converted: Path) -> None:
    from ctranslate2.converters import TransformersConverter  # It imports PyTorch, which is slow.

    with atomic_write(converted) as draft:
        TransformersConverter(str(source)).convert(str(draft), quantization="int8")
        shutil.copyfile(source / "tokenizer.json", draft / "tokenizer.json")
