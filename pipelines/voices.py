"""Lists and downloads voices, and speaks text with one for a live session."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from talkface.pipelines.arrays import Pcm16
from talkface.pipelines.context import Context
from talkface.pipelines.limits import Limits
from talkface.pipelines.options.speech import SpeechOptions
from talkface.pipelines.speech.tts import narration, voices


@dataclass(frozen=True)
class NamedVoice:
    """A value of the `voice` option. The voice need not be on this machine yet."""

    name: str
    models: Path | None = None  # This folder is searched before the download cache.

    @property
    def path(self) -> Path | None:
        """The voice's network on this machine, or None if it has not been downloaded."""
        return voices.find_voice(self.name, self.models)

    @property
    def has_hub_name(self) -> bool:
        """Whether the name has the form of the voices that `pull` can download."""
        return bool(voices.HUB_NAME.fullmatch(self.name))

    def check(self, limits: Limits) -> None:
        """Refuses a voice that does not exist, is damaged, or would be too large to download."""
        voices.voice_language(self.name, self.models)
        voices.check_voice_download(self.name, Context(limits, self.models))

    def pull(self) -> Path:
        """Downloads the voice into the models folder, or else the download cache, and returns its network."""
        return voices.pull_voice(self.name, self.models)

    def say(self, text: str, sample_rate: int) -> Iterator[Pcm16]:
        """Yields the audio of each sentence, which is synthesised only when it is asked for."""
        options = SpeechOptions.parse({"voice": self.name})
        return narration.say(text, options, sample_rate, Context(models=self.models))


def list_voices(models: Path | None = None) -> dict[NamedVoice, str]:
    """Returns the voices of the models folder and of the hub, each with a short description."""
    return {NamedVoice(name, models): about for name, about in voices.describe_voices(models).items()}
