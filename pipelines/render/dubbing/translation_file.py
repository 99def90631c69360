"""Saves a dub's translation as subtitles that the user can correct and dub from again.

The file is WebVTT, because that has comments. One records the language and the voices, so they go wherever
the file is copied or uploaded.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from talkface.pipelines.errors import describe_field_errors
from talkface.pipelines.options.speech import LANGUAGE_CODE, VOICE_NAME
from talkface.pipelines.options.translation import translation_beside
from talkface.pipelines.options.video import DubOptions
from talkface.pipelines.render.request import Request
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.subtitles.files import format_subtitles
from talkface.pipelines.speech.text.script import ScriptError

NOTE = re.compile(r"^NOTE\s+talkface\s+(\{.*)$", re.MULTILINE)


class TranslationNote(BaseModel):
    version: Literal[1]
    language: str = Field(pattern=LANGUAGE_CODE)
    voices: dict[str, Annotated[str, Field(max_length=100, pattern=VOICE_NAME)]]  # One with no name is "".


def read_note(subtitles: str) -> TranslationNote | None:
    """Returns the note of subtitles that a translated dub saved, or None for any others."""
    if not (match := NOTE.search(subtitles)):
        return None
    try:
        return TranslationNote.model_validate_json(match[1])
    except ValidationError as error:
        faults = describe_field_errors(error.errors())
        raise ScriptError(
            f"The subtitles' talkface NOTE is wrong ({faults}). Correct or delete it."
        ) from None


def format_translation(lines: Sequence[Line], language: str, voices: Mapping[str, str]) -> str:
    note = TranslationNote(version=1, language=language, voices=dict(voices)).model_dump_json()
    note = note.replace(">", r"\u003e")  # A comment may not hold an arrow.
    header, _, cues = format_subtitles(lines, "vtt", to_be_spoken=True).partition("\n\n")
    return f"{header}\n\nNOTE talkface {note}\n\n{cues}"


def translation_path(request: Request[DubOptions]) -> Path | None:
    """Returns where the request's translation belongs, or None if it has none or writes nothing."""
    language, output = request.options.translate, request.destination.output
    if not language or output is None:
        return None
    return request.translation_file or translation_beside(Path(output), language)
