"""The options that name an outside service. On a server, only its operator may set them."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from talkface.pipelines.options.base import OptionSet

# Keys are not options, so that they are never part of a command line, a stored job or a journal.
TTS_KEY_VARIABLE = "TALKFACE_TTS_KEY"
TRANSLATOR_KEY_VARIABLE = "TALKFACE_TRANSLATOR_KEY"

DEFAULT_TTS_MODEL = "tts-1"
DEFAULT_TTS_VOICE = "alloy"


class SpeechServiceOptions(OptionSet):
    tts: str | None = Field(
        None, description="The address of an OpenAI-compatible speech service, which then reads the text."
    )
    tts_model: str | None = Field(
        None, min_length=1, description=f"The speech service's model. If not given, {DEFAULT_TTS_MODEL}."
    )

    @field_validator("tts")
    @classmethod
    def _check_tts(cls, url: str | None) -> str | None:
        return None if url is None else _checked_url(url, TTS_KEY_VARIABLE)

    @model_validator(mode="after")
    def _check_tts_model(self) -> Self:
        if self.tts_model and not self.tts:
            raise ValueError("tts_model needs tts, which is the address of a speech service")
        return self


class TranslatorOptions(OptionSet):
    translator: str | None = Field(
        None,
        min_length=1,
        description="The address of an OpenAI-compatible chat service, or a translation model's folder.",
    )
    translator_model: str | None = Field(None, min_length=1, description="The chat service's model.")

    @property
    def translator_url(self) -> str | None:
        """The translator's address, or None if it is a folder or was not given."""
        return self.translator if self.translator and "://" in self.translator else None

    @field_validator("translator")
    @classmethod
    def _check_translator(cls, text: str | None) -> str | None:
        return _checked_url(text, TRANSLATOR_KEY_VARIABLE) if text and "://" in text else text

    @model_validator(mode="after")
    def _check_translator_model(self) -> Self:
        if self.translator_model and not self.translator_url:
            raise ValueError("translator_model needs translator to be the address of a chat service")
        return self


class OperatorOptions(TranslatorOptions, SpeechServiceOptions):
    """The options that `serve` and `worker` take as settings. No request or manifest's row may set them."""


OPERATOR_OPTIONS = tuple(OperatorOptions.model_fields)


def _checked_url(url: str, key_variable: str) -> str:
    """Returns a service's base address. It may hold no secret, because it is shown in errors and logs."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # Its message would quote the address.
        is_valid = False
    if not is_valid or " " in url or not url.isprintable():
        raise ValueError("it must be an address such as http://localhost:8880/v1")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise ValueError(f"it may have no user name, password or query; a key goes in {key_variable}")
    return url.rstrip("/")
