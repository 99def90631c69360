"""Loads Whisper on CTranslate2. Only the transcription's child process imports this."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from faster_whisper import WhisperModel

from talkface.pipelines.arrays import Floats
from talkface.pipelines.runtime.conversion import convert_once
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.models import locate
from talkface.pipelines.speech.asr import MODEL, converted_folder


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
    converted = convert_once(converted_folder(), lambda: locate(MODEL, models), copied=["tokenizer.json"])
    return Whisper(str(converted), "cpu", compute_type="int8", cpu_threads=usable_cpus())
