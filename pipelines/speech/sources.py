"""Finds the source of a video's speech, which is a recording or a script that a voice reads."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from talkface.pipelines.context import Context
from talkface.pipelines.errors import OptionError
from talkface.pipelines.media.audio.decode import open_audio
from talkface.pipelines.options.speech import VOICE_OPTIONS, SpeechOptions
from talkface.pipelines.runtime.files import StrPath, optional_path
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.recording import Recording, Speech
from talkface.pipelines.speech.subtitles.files import read_subtitles
from talkface.pipelines.speech.text.script import is_subtitles, read_script
from talkface.pipelines.speech.timed import plan_timed_narration
from talkface.pipelines.speech.timing import NO_FOOTAGE, Window
from talkface.pipelines.speech.tts.narration import plan_narration
from talkface.pipelines.speech.tts.registry import find_voice


class SpeechSource(Protocol):
    """Speech that has been validated, but has not yet been decoded or synthesised."""

    @property
    def seconds(self) -> float:
        """Returns an estimate of the speech's length."""

    @property
    def lines(self) -> Sequence[Line] | None:
        """Returns a script's lines, with estimated times. A recording has none until it is transcribed."""

    def decode_start(self, context: Context) -> float:
        """Decodes the start of any audio to find faults in it, and returns a better estimate of `seconds`."""

    def open(self, context: Context) -> AbstractContextManager[Speech]:
        """Decodes or synthesises all of the speech into a temporary file."""


def probe_speech(
    audio: StrPath | None,
    script: StrPath | None,
    options: SpeechOptions,
    context: Context,
    window: Window = NO_FOOTAGE,
) -> SpeechSource | None:
    """Validates the recording, script file or text that was given. Returns None if none was.

    Subtitles are fitted to `window`.
    """
    audio, script = optional_path(audio), optional_path(script)
    given = {"audio": audio, "text": options.text, "script": script}
    if len(names := [name for name, value in given.items() if value is not None]) > 1:
        raise OptionError(f"Give {names[0]} or {names[1]}, not both.")
    if (text := read_script(script) if script else options.text) is not None:
        if is_subtitles(text):
            voice = find_voice(options.voice, options, context)
            return plan_timed_narration(read_subtitles(text), lambda _: voice, options, context, window)
        return plan_narration(text, options, context)
    for name in VOICE_OPTIONS:
        if getattr(options, name) != SpeechOptions.model_fields[name].get_default(call_default_factory=True):
            subject = (
                "The pronounce option and a lexicon need"
                if name == "pronounce"
                else f"The {name} option needs"
            )
            raise OptionError(f"{subject} text or a script.")
    return Recording(open_audio(audio, context)) if audio else None
