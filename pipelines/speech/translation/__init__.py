"""Translates lines of speech, with a model on this machine or with a chat service."""

from talkface.pipelines.speech.translation.registry import (
    check_spoken_language,
    find_speech_translator,
    find_translator,
    transcribe_for,
)
from talkface.pipelines.speech.translation.translator import Translator, translate_lines

__all__ = [
    "Translator",
    "check_spoken_language",
    "find_speech_translator",
    "find_translator",
    "transcribe_for",
    "translate_lines",
]
