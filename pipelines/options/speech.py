"""The options of a script's voice, and of captions."""

import re
from typing import Annotated, Literal

from pydantic import Field

from talkface.pipelines.errors import described_pattern
from talkface.pipelines.options.services import SpeechServiceOptions

DEFAULT_VOICE = "en_US-ljspeech-medium"  # It was trained on public-domain recordings.
# The pattern keeps a voice's name from being a path.
VOICE_NAME = described_pattern(r"^\w[\w-]*$", f"a voice's name, such as {DEFAULT_VOICE}")
LANGUAGE_CODE = described_pattern(r"^[A-Za-z]{2,3}([-_]\w{2,4})?$", "a language code, such as en or pt-BR")
VOICE_OPTIONS = ("voice", "speed", "pronounce", "tts", "tts_model")  # These are an error without a script.
MAX_PRONUNCIATIONS = 10_000
MAX_PRONUNCIATION_CHARACTERS = 100
PRONUNCIATION = described_pattern(r"^\s*[^=\s][^=]*=[^=]*\w[^=]*$", "WORD=SPELLING, such as Nguyen=win")
# These characters could start a tag or Markdown. An underscore inside a word could not.
MARKUP = re.compile(r"[\\`*\[\]<>|]|~(?=~)|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^[#+-](?=[\s#-]|$)")

Pronunciations = Annotated[
    list[Annotated[str, Field(max_length=MAX_PRONUNCIATION_CHARACTERS, pattern=PRONUNCIATION)]],
    Field(max_length=MAX_PRONUNCIATIONS, description="How to say a word, as WORD=SPELLING."),
]
CaptionFormat = Literal["srt", "vtt"]


class VoiceOptions(SpeechServiceOptions):
    text: str | None = Field(None, description="What to say, in place of audio.")
    voice: str = Field(
        DEFAULT_VOICE,
        max_length=100,
        pattern=VOICE_NAME,
        description="The voice that reads the text. In a dub, match takes the one nearest the speaker's.",
    )
    speed: float = Field(1.0, ge=0.5, le=2, description="Of the voice; 2 takes half the time.")
    pronounce: Pronunciations = Field([])
    language: str | None = Field(
        None,
        pattern=LANGUAGE_CODE,
        description="Of the speech, script or subtitles: en, de... A recording's is detected if not given.",
    )

    @property
    def language_code(self) -> str | None:
        return self.language and without_region(self.language)


class SpeechOptions(VoiceOptions):
    captions: CaptionFormat | None = Field(None, description="Make a file of captions too.")
    burn_captions: bool = Field(False, description="Draw captions on the video.")


def without_region(language: str) -> str:
    """Returns the bare language code, such as en for en_US or en-gb."""
    return language.replace("_", "-").split("-")[0].lower()


def escape_script(text: str) -> str:
    """Returns a script that is read as this very text, with no tags and no Markdown."""
    return MARKUP.sub(r"\\\g<0>", text)
