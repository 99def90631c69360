"""Finds a voice by its name, and lists the voices of every kind."""

from contextlib import suppress
from math import inf
from pathlib import Path

from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError, ModelError
from talkface.pipelines.options.speech import DEFAULT_VOICE, VoiceOptions, without_region
from talkface.pipelines.runtime.models import REGISTRY, is_available
from talkface.pipelines.speech.tts import kokoro, kokoro_styles, piper_files
from talkface.pipelines.speech.tts.piper import PiperVoice
from talkface.pipelines.speech.tts.process import require_piper
from talkface.pipelines.speech.tts.service import service_voice
from talkface.pipelines.speech.tts.voice import Voice, VoiceInfo

KOKORO_MEGABYTES = REGISTRY[kokoro.MODEL].megabytes


def find_voice(name: str, options: VoiceOptions, context: Context) -> Voice:
    """Validates a voice, without loading or downloading it. With a speech service, every name is its own."""
    if options.tts:
        return service_voice(name, options)
    require_piper()
    voice: Voice
    if is_kokoro(name):
        voice = kokoro.KokoroVoice(name)
    else:
        voice = PiperVoice(name, piper_files.voice_language(name, context.models))
    _check_download(name, context)
    return voice


def is_kokoro(name: str) -> bool:
    return name in kokoro_styles.VOICE_NAMES


def is_downloaded(name: str, models: Path | None) -> bool:
    return (
        is_available(kokoro.MODEL, models) if is_kokoro(name) else bool(piper_files.find_voice(name, models))
    )


def describe_voices(models: Path | None, offline: bool = False) -> list[VoiceInfo]:
    """Returns Kokoro's voices with the best first, and then Piper's."""
    return [*kokoro_voices(models), *piper_files.describe_voices(models, offline)]


def kokoro_voices(models: Path | None) -> list[VoiceInfo]:
    downloaded = is_available(kokoro.MODEL, models)
    return [
        VoiceInfo(
            name,
            label=name.partition("_")[2].capitalize(),
            locale=kokoro_styles.LOCALES[name[0]],
            sex="female" if name[1] == "f" else "male",
            family="kokoro",
            group=kokoro_styles.LANGUAGE_NAMES[kokoro.KokoroVoice(name).language],
            downloaded=downloaded,
            megabytes=KOKORO_MEGABYTES,
        )
        for name in kokoro_styles.VOICE_NAMES
    ]


def stock_voices(language: str, context: Context) -> list[str]:
    """Returns the names of the voices that speak a language, such as es or pt-BR, in order of preference.

    Voices of the region come first. After that the order is the default voice, Kokoro's, those of Piper's
    that are on this machine, and the rest, which are each a download.
    """

    def rank(voice: VoiceInfo) -> tuple[bool, ...]:
        is_local = (voice.locale or "").lower().startswith(language.lower().replace("-", "_"))
        return not is_local, voice.name != DEFAULT_VOICE, voice.family != "kokoro", not voice.downloaded

    voices = [
        voice
        for voice in describe_voices(context.models)
        if voice.locale and without_region(voice.locale) == without_region(language)
    ]
    return [voice.name for voice in sorted(voices, key=rank)]


def _check_download(name: str, context: Context) -> None:
    """Refuses a voice whose download would take this machine's voices over the limit.

    The default voice is always allowed, so that nobody's choices can take it from others.
    """
    if context.limits.voice_bytes == inf or name == DEFAULT_VOICE or is_downloaded(name, context.models):
        return
    total = piper_files.downloaded_bytes()
    if is_kokoro(name) or is_available(kokoro.MODEL):
        total += KOKORO_MEGABYTES * 10**6
    if not is_kokoro(name):
        with suppress(ModelError):  # If the hub cannot be reached, the download will say so.
            total += piper_files.download_bytes(piper_files.catalogue()[name])
    if total > context.limits.voice_bytes:
        raise LimitError(
            f"The voice {name} is not installed, and downloading it would pass the limit of "
            f"{context.limits.voice_bytes / 1e6:,g} MB of voices. "
            f"Choose one that is, such as {DEFAULT_VOICE}."
        )
