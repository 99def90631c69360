"""Finds a voice by its name, whichever kind it is."""

from talkface.pipelines.context import Context
from talkface.pipelines.options.speech import DEFAULT_VOICE, SpeechOptions, without_region
from talkface.pipelines.speech.tts import voices
from talkface.pipelines.speech.tts.piper import PiperVoice
from talkface.pipelines.speech.tts.process import require_piper
from talkface.pipelines.speech.tts.voice import Voice


def find_voice(name: str, options: SpeechOptions, context: Context) -> Voice:
    """Validates a voice, without loading or downloading it."""
    require_piper()
    language = voices.voice_language(name, context.models)
    voices.check_voice_download(name, context)
    return PiperVoice(name, language)


def stock_voices(language: str, context: Context) -> list[str]:
    """Returns the names of the voices that speak a language, such as es or pt-BR, with the best first."""
    listed = voices.describe_voices(context.models)
    names = [name for name in listed if without_region(name) == without_region(language)]
    return sorted(names, key=lambda name: name != DEFAULT_VOICE)
