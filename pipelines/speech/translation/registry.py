"""Chooses the translator for a pair of languages, or refuses the pair before any work is done."""

from pathlib import Path

from talkface.pipelines.context import Context
from talkface.pipelines.errors import OptionError
from talkface.pipelines.options.speech import without_region
from talkface.pipelines.options.translation import TranslationOptions
from talkface.pipelines.speech.asr.transcription import main_language, transcribe
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.translation.models import TranslatorError, folder_model, table_model
from talkface.pipelines.speech.translation.table import PAIRS
from talkface.pipelines.speech.translation.translator import Translator

PIVOT = "en"  # Whisper translates any speech into this language, and most models read or write it.


def find_speech_translator(options: TranslationOptions, spoken: str | None) -> Translator | None:
    """Validates the translation of speech, whose language may be unknown. Returns None if none is asked for.

    If the result's `source` is English, Whisper must translate into English as it transcribes.
    """
    if not options.translate:
        return None
    target = _target(options, spoken)
    if options.translator:
        translator = _given_translator(options, target)
        check_spoken_language(translator, spoken)
        return translator
    has_own_pair = target != PIVOT and (spoken, target) in PAIRS
    return _table_translator(spoken if spoken and has_own_pair else PIVOT, target)


def transcribe_for(
    translator: Translator | None,
    speech: Speech,
    language: str | None,
    context: Context,
    checkpoints: Path | None,
) -> list[Line]:
    """Transcribes speech into a language that the translator reads. Without one, it is left as spoken."""
    into_english = translator is not None and translator.source == PIVOT
    lines = transcribe(speech, language, context, into_english=into_english, checkpoints=checkpoints)
    if translator:
        check_spoken_language(translator, main_language(lines))
    return lines


def check_spoken_language(translator: Translator, spoken: str | None) -> None:
    """Refuses speech that the translator would garble. Call this once the language has been detected."""
    if translator.steps and spoken == translator.target:
        raise TranslatorError(f"The speech is in {spoken} already, so there is nothing to translate.")
    if translator.source != PIVOT:
        _check_source(translator, spoken)


def find_translator(options: TranslationOptions, source: str | None) -> Translator:
    """Validates the translation of text that is in the language `source`, without loading any model."""
    target = _target(options, source)
    if options.translator:
        translator = _given_translator(options, target)
        _check_source(translator, source)
        return translator
    if not source:
        raise OptionError("Give the language that the subtitles are in, such as --language en.")
    return _table_translator(source, target)


def _target(options: TranslationOptions, source: str | None) -> str:
    assert options.translate
    if (target := without_region(options.translate)) == source:
        raise OptionError(
            f"Bad option: language and translate are both {source}. "
            "The language option names the language that is translated from."
        )
    return target


def _given_translator(options: TranslationOptions, target: str) -> Translator:
    assert options.translator and options.translate
    if url := options.translator_url:
        from talkface.pipelines.speech.translation.chat import ChatService  # httpx is slow to import.

        return Translator(None, target, [ChatService(url, options.translator_model, options.translate)])
    model, source = folder_model(Path(options.translator).expanduser(), target)
    return Translator(source, target, [model])


def _check_source(translator: Translator, source: str | None) -> None:
    if source and translator.source not in (None, source):
        raise TranslatorError(f"The translator reads {translator.source}, so it cannot translate {source}.")


def _table_translator(source: str, target: str) -> Translator:
    if source == target:
        return Translator(source, target, [])
    route = [(source, target)]
    if route[0] not in PAIRS and PIVOT not in route[0]:
        route = [(source, PIVOT), (PIVOT, target)]
    if any(pair not in PAIRS for pair in route):
        sources, targets = (", ".join(sorted(set(codes))) for codes in zip(*PAIRS))
        error = TranslatorError(
            f"No built-in model translates {source} into {target}. They translate speech in any language, "
            f"and subtitles in {sources}, into {targets}. For another language, dub from subtitles that are "
            "already translated."
        )
        error.add_note(
            "Or give --translator, with the folder of an Opus-MT model or the address of an "
            "OpenAI-compatible chat service."
        )
        raise error
    return Translator(source, target, [table_model(*pair) for pair in route])
