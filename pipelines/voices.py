"""Lists and downloads voices, and speaks text with one for a live session."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Pcm16
from talkface.pipelines.context import Context
from talkface.pipelines.limits import Limits
from talkface.pipelines.options.motion import ExpressionName
from talkface.pipelines.options.speech import VoiceOptions
from talkface.pipelines.runtime.models import find_model, pull
from talkface.pipelines.speech.lines import expression_changes
from talkface.pipelines.speech.text.lexicon import with_lexicon
from talkface.pipelines.speech.text.script import expression_alone
from talkface.pipelines.speech.tts import kokoro, narration, piper_files, registry
from talkface.pipelines.speech.tts.process import has_piper
from talkface.pipelines.speech.tts.voice import VoiceInfo

__all__ = ["LiveVoice", "NamedVoice", "Phrase", "VoiceInfo", "has_piper", "is_ready", "list_voices"]


@dataclass(frozen=True)
class NamedVoice:
    """One of Piper's or Kokoro's voices. It need not be on this machine yet."""

    name: str
    models: Path | None = None  # This folder is searched before the download cache.

    @property
    def folder(self) -> Path | None:
        """The folder of the voice's model on this machine, or None if it has not been downloaded."""
        if registry.is_kokoro(self.name):
            return find_model(kokoro.MODEL, self.models)
        path = piper_files.find_voice(self.name, self.models)
        return path.parent if path else None

    @property
    def has_hub_name(self) -> bool:
        """Whether the name has the form of the voices that `pull` can download."""
        return registry.is_kokoro(self.name) or bool(piper_files.HUB_NAME.fullmatch(self.name))

    def pull(self) -> Path:
        """Downloads the voice into the models folder, or else the download cache, and returns its folder."""
        if registry.is_kokoro(self.name):
            return pull(kokoro.MODEL, self.models)
        return piper_files.pull_voice(self.name, self.models).parent


class Phrase(NamedTuple):
    """A sentence, or the part of one between two tags. Its fields are the arguments of `Live.push`."""

    samples: Pcm16
    expression: ExpressionName | None = None  # A tag starts this expression with the samples.


@dataclass(frozen=True)
class LiveVoice:
    """Says texts as they arrive, all with the same options."""

    options: VoiceOptions
    models: Path | None = None

    def with_lexicon(self, path: Path) -> "LiveVoice":
        return LiveVoice(with_lexicon(self.options, path), self.models)

    def check(self, limits: Limits) -> None:
        """Refuses a voice that does not exist, is damaged, or would be too large to download."""
        registry.find_voice(self.options.voice, self.options, Context(limits, self.models))

    def say(self, text: str, sample_rate: int) -> Iterator[Pcm16]:
        """Yields the audio of each phrase, without its expression."""
        return (phrase.samples for phrase in self.say_phrases(text, sample_rate))

    def say_phrases(self, text: str, sample_rate: int) -> Iterator[Phrase]:
        """Yields each phrase, which is synthesised only when it is asked for. A text may be a tag alone."""
        from talkface.pipelines.media.audio.resampling import Resampler  # PyAV is slow to import.

        if expression := expression_alone(text):
            yield Phrase(np.zeros(0, np.int16), expression)
            return
        start = 0.0  # The sentence's audio starts this many seconds into the text.
        for line in narration.say(text, self.options, Context(models=self.models)):
            assert line.audio
            samples = Resampler(line.audio.sample_rate, sample_rate)(line.audio.samples)
            changes = expression_changes([line])
            cuts = [max(round((seconds - start) * sample_rate), 0) for seconds, _ in changes]
            yield from map(Phrase, np.split(samples, cuts), [None, *(name for _, name in changes)])
            start += len(line.audio.samples) / line.audio.sample_rate


def list_voices(models: Path | None = None, language: str = "", offline: bool = False) -> list[VoiceInfo]:
    """Returns the voices of a language, such as de or en_GB, or else all of them.

    With `offline`, the hub is not asked which of Piper's voices it has.
    """
    wanted = language.lower().replace("-", "_")
    return [
        voice
        for voice in registry.describe_voices(models, offline)
        if not wanted or f"{voice.locale}_".lower().startswith(f"{wanted}_")
    ]


def is_ready(voice: VoiceInfo) -> bool:
    """Returns whether the voice can speak now, with nothing to download or install."""
    return voice.downloaded and has_piper()
