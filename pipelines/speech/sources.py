"""Picks where a video's speech comes from: a recording or a script."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from talkface.pipelines.context import Context
from talkface.pipelines.errors import OptionError
from talkface.pipelines.options.speech import VOICE_OPTIONS, SpeechOptions
from talkface.pipelines.runtime.files import StrPath, optional_path
from talkface.pipelines.speech.recording import Speech, open_speech
from talkface.pipelines.speech.text.script import read_script
from talkface.pipelines.speech.tts.narration import narrate


@dataclass(frozen=True)
class Script:
    text: str


SpeechSource = Path | Script


def choose_speech(
    audio: StrPath | None, script: StrPath | None, options: SpeechOptions
) -> SpeechSource | None:
    """The recording, or the text to say, if either was given."""
    audio, script = optional_path(audio), optional_path(script)
    given = {"audio": audio, "text": options.text, "script": script}
    if len(names := [name for name, value in given.items() if value is not None]) > 1:
        raise OptionError(f"Give {names[0]} or {names[1]}, not both.")
    if script:
        return Script(read_script(script))
    if options.text is not None:
        return Script(options.text)
    for name in VOICE_OPTIONS:
        if getattr(options, name) != SpeechOptions.model_fields[name].default:
            raise OptionError(f"The {name} option needs text or a script.")
    return audio


def open_source(
    source: SpeechSource,
    options: SpeechOptions,
    context: Context,
    header_only: bool = False,
) -> AbstractContextManager[Speech]:
    if isinstance(source, Script):
        return narrate(source.text, options, context, header_only)
    return open_speech(source, context, header_only=header_only)
