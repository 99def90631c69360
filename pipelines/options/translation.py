"""The options of translation."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from talkface.pipelines.options.services import TranslatorOptions
from talkface.pipelines.options.speech import LANGUAGE_CODE


class TranslationOptions(TranslatorOptions):
    translate: str | None = Field(
        None, pattern=LANGUAGE_CODE, description="Translate what is said into this language: fr, de, es..."
    )

    @model_validator(mode="after")
    def _check_translator_is_used(self) -> Self:
        if self.translator and not self.translate:
            raise ValueError("translator needs translate, which is the language to translate into")
        return self


def translation_beside(output: Path, language: str) -> Path:
    """Returns the file in which a dub saves its translation, such as talk.fr.vtt for talk.mp4."""
    video = output.resolve() if output.name in ("", "..") else output  # A folder of frames may be ".".
    return video.with_name(f"{video.stem}.{language}.vtt")
