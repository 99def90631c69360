"""The options of a script's voice, and of captions."""

from typing import Literal

from pydantic import Field

from talkface.pipelines.errors import described_pattern
from talkface.pipelines.options.base import OptionSet

DEFAULT_VOICE = "en_US-ljspeech-medium"  # It was trained on public-domain recordings.
# The pattern keeps a voice's name from being a path.
VOICE_NAME = described_pattern(r"^\w[\w-]*$", f"a voice's name, such as {DEFAULT_VOICE}")
VOICE_OPTIONS = ("voice", "speed")  # These are an error without a script.

CaptionFormat = Literal["srt", "vtt"]


class SpeechOptions(OptionSet):
    text: str | None = Field(None, description="What to say, in place of audio.")
    voice: str = Field(
        DEFAULT_VOICE, max_length=100, pattern=VOICE_NAME, description="The Piper voice that reads the text."
    )
    speed: float = Field(1.0, ge=0.5, le=2, description="Of the voice; 2 takes half the time.")
    captions: CaptionFormat | None = Field(None, description="Make a file of captions too.")
    burn_captions: bool = Field(False, description="Draw captions on the video.")
    language: str | None = Field(
        None,
        pattern=described_pattern(r"^[A-Za-z]{2,3}([-_]\w{2,4})?$", "a language code, such as en or pt-BR"),
        description="Of recorded speech, for captions: en, de... Detected if not given.",
    )

    @property
    def language_code(self) -> str | None:
        return self.language and without_region(self.language)


def without_region(language: str) -> str:
    """Returns the bare language code, such as en for en_US or en-gb."""
    return language.replace("_", "-").split("-")[0].lower()
