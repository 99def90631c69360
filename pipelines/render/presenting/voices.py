"""Gives each speaker of a presentation a voice, and checks that it can read their turns."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import cycle
from typing import Self

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError
from talkface.pipelines.options.presentation import PresentOptions
from talkface.pipelines.options.speakers import match_names
from talkface.pipelines.scenes.scene import Turn
from talkface.pipelines.speech.text.tags import refuse_expressions
from talkface.pipelines.speech.tts.narration import Narration, check_voice_language, plan_narration
from talkface.pipelines.speech.tts.registry import find_voice, stock_voices


class TurnPlanner:
    """Plans each turn as its source is read. The voices are chosen at the first, as a recording needs none.

    The reader would report a bad voice at every turn, so leaving the `with` block raises it once instead.
    """

    def __init__(self, options: PresentOptions, context: Context, is_footage: bool) -> None:
        self.narrations: dict[Turn, Narration] = {}
        self._options, self._context, self._is_footage = options, context, is_footage
        self._voice_error: InputError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._voice_error:
            raise self._voice_error from None

    def plan(self, turn: Turn) -> None:
        """Raises an `InputError` if the speaker cannot say the turn."""
        if self._voices:
            narration = plan_narration(turn.script, self._voices[turn.speaker], self._context)
            if self._is_footage:
                refuse_expressions(narration.lines, "footage keeps its own expression")
            self.narrations[turn] = narration

    @cached_property
    def _voices(self) -> dict[str | None, PresentOptions]:
        try:
            voices = _choose_voices(
                list(self._options.speaker_photos) or [None], self._options, self._context
            )
            for options in voices.values():
                check_voice_language(find_voice(options.voice, options, self._context), options)
        except InputError as error:
            self._voice_error = error
            return {}
        return voices


def _choose_voices(
    speakers: Sequence[str | None], options: PresentOptions, context: Context
) -> dict[str | None, PresentOptions]:
    """Returns the options with which each speaker's turns are read, which differ only in their voice.

    The first speaker that `speaker_voice` leaves out has `voice`. The others get stock voices of its
    language, so that no two sound alike.
    """
    names = match_names(options.speaker_voices, speakers, "speaker_voice")
    given: dict[str | None, str] = {names[name]: voice for name, voice in options.speaker_voices.items()}
    unused = _unused_voices(list(given.values()), options, context)
    voices = {speaker: given.get(speaker) or next(unused) for speaker in speakers}
    return {
        speaker: options.model_copy(update={"voice": voice}) if voice else options
        for speaker, voice in voices.items()
    }


def _unused_voices(taken: list[str], options: PresentOptions, context: Context) -> Iterator[str | None]:
    """Yields voices' names without end. None stands for the `voice` option, whether or not it was given."""
    if options.voice not in taken:
        yield None
    # Only a speech service knows its own voices.
    language = None if options.tts else find_voice(options.voice, options, context).language
    stock = stock_voices(options.language or language, context) if language else []
    others: list[str | None] = [name for name in stock if name not in (*taken, options.voice)]
    yield from cycle(others or [None])
