"""Converts the captions that a render has written, and lists the languages in which it can make them."""

from pathlib import Path

from talkface.pipelines.options.speech import CaptionFormat
from talkface.pipelines.speech.asr.transcription import LANGUAGES
from talkface.pipelines.speech.subtitles.files import format_subtitles, read_vtt

__all__ = ["LANGUAGES", "convert_captions"]


def convert_captions(vtt_file: Path, format: CaptionFormat) -> str:
    """Returns the captions of a WebVTT file as text in `format`."""
    return format_subtitles(read_vtt(vtt_file.read_text("utf-8")), format)
