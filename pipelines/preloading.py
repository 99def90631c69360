"""Starts slow work early, so that it overlaps the start of a program. This module is quick to import."""

from collections.abc import Mapping
from typing import Any


def preload_voice(options: Mapping[str, Any]) -> None:
    """Starts the process of the local voices, unless the options name a speech service.

    That process then imports its libraries while the caller imports the pipeline.
    """
    from talkface.pipelines.speech.tts.process import start_voice_process  # `--help` needs no NumPy.

    if not options.get("tts"):
        start_voice_process()
