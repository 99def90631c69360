"""The options of translation."""

from typing import Self

from pydantic import Field, model_validator

from talkface.pipelines.errors import described_pattern
from talkface.pipelines.options.services import TranslatorOptions

LANGUAGE_CODE = described_pattern(r"^[A-Za-z]{2,3}([-_]\w{2,4})?$", "a language code, such as en or pt-BR")


class TranslationOptions(TranslatorOptions):
    translate: str | None = Field(
        None, pattern=LANGUAGE_CODE, description="Translate what is said into this language: fr, de, es..."
    )

    @model_validator(mode="after")
    def _check_translator_is_used(self) -> Self:
        if self.translator and not self.translate:
            raise ValueError("translator needs translate, which is the language to translate into")
        return self
