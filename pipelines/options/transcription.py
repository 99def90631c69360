"""The options of a transcript."""

from typing import Literal

from pydantic import Field, field_validator

from talkface.pipelines.options.speech import LANGUAGE_CODE, without_region
from talkface.pipelines.options.translation import TranslationOptions

MAX_SPEAKERS = 50

TranscriptFormat = Literal["json", "srt", "vtt", "txt"]


class TranscribeOptions(TranslationOptions):
    language: str | None = Field(
        None, pattern=LANGUAGE_CODE, description="What is spoken: en, de... It is detected if not given."
    )
    speakers: bool | int = Field(
        False, description="Say who speaks each line: true, or the number of speakers if it is known."
    )

    @field_validator("speakers", mode="plain", json_schema_input_type=bool | int)
    @classmethod
    def _parse_speakers(cls, value: object) -> bool | int:
        """Keeps true and 1 apart, which pydantic would take for each other."""
        text = str(value).lower()
        if text in ("true", "false"):
            return text == "true"
        if text in map(str, range(1, MAX_SPEAKERS + 1)):
            return int(text)
        raise ValueError(f"it must be true, false or a number from 1 to {MAX_SPEAKERS}")

    @property
    def speaker_count(self) -> int | None:
        return None if isinstance(self.speakers, bool) else self.speakers

    @property
    def language_code(self) -> str | None:
        return self.language and without_region(self.language)
