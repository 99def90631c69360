"""Finds out whether the models that a choice needs are installed or can be downloaded. No model is fetched.

A form calls these as soon as a choice is made. Each function raises an `InputError` that anyone may read.
"""

from pathlib import Path

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError
from talkface.pipelines.matting.network import MODEL as MATTING_MODEL
from talkface.pipelines.options.faces import DEFAULT_RECOGNIZER
from talkface.pipelines.options.services import OperatorOptions, TranslatorOptions
from talkface.pipelines.options.speech import VoiceOptions, without_region
from talkface.pipelines.options.translation import TranslationOptions
from talkface.pipelines.render.dubbing.voices import matching_candidates
from talkface.pipelines.runtime.models import REGISTRY, find_cached, find_model
from talkface.pipelines.speech import asr
from talkface.pipelines.speech.translation import find_speech_translator
from talkface.pipelines.speech.translation.models import OPUS_FILES, OPUS_REVISION, TranslationModel
from talkface.pipelines.speech.translation.table import LANGUAGE_NAMES, PAIRS, Pair
from talkface.pipelines.speech.tts import kokoro, piper_files, registry

HUB_TIMEOUT_SECONDS = 5  # Someone is waiting for the answer.


class UnavailableError(InputError):
    """A choice needs a model that is not installed and cannot be downloaded."""

    code = "unavailable"

    def __init__(self, model: str) -> None:
        super().__init__(f"This needs {model}, which is not installed and cannot be downloaded.")


def check_recognition(recognizer: str | None, context: Context) -> None:
    """Checks the model that finds a person in footage from a photo of them."""
    if recognizer in (None, DEFAULT_RECOGNIZER):
        is_usable = _can_get_model(DEFAULT_RECOGNIZER, context)
    else:
        is_usable = Path(str(recognizer)).expanduser().is_dir()
    if not is_usable:
        raise UnavailableError("the face recognition model")


def check_transcription(context: Context) -> None:
    """Checks Whisper, whose converted copy is enough once it has been used."""
    if not (asr.converted_folder().is_dir() or _can_get_model(asr.MODEL, context)):
        raise UnavailableError("the speech recognition model")


def check_matting(context: Context) -> None:
    """Checks the model that cuts a person out, for a new background."""
    if not _can_get_model(MATTING_MODEL, context):
        raise UnavailableError("the model that cuts a person out")


def check_translation(language: str, services: OperatorOptions, context: Context) -> None:
    """Checks the translator of speech into `language`. A chat service is taken to work."""
    given = services.model_dump(include=set(TranslatorOptions.model_fields))
    translator = find_speech_translator(TranslationOptions.parse(given | {"translate": language}), None)
    for step in translator.steps if translator else ():
        location = step.location if isinstance(step, TranslationModel) else None
        if isinstance(location, Pair) and not _can_get_translation_model(location, context):
            raise UnavailableError(
                f"the model that translates into {LANGUAGE_NAMES[without_region(language)]}"
            )


def check_voice(name: str, services: OperatorOptions, context: Context) -> None:
    """Checks a voice. A speech service is taken to have every voice."""
    if services.tts:
        return
    registry.find_voice(name, VoiceOptions.parse({"voice": name}), context)
    if registry.is_downloaded(name, context.models):
        return
    if registry.is_kokoro(name):
        can_get = _can_get_model(kokoro.MODEL, context)
    else:
        can_get = _can_download(piper_files.REPO, piper_files.REVISION, piper_files.hub_file(name))
    if not can_get:
        raise UnavailableError("the voice's model")


def check_matched_voice(language: str, services: OperatorOptions, context: Context) -> None:
    """Checks the first of the stock voices among which a dub in `language` chooses."""
    if services.tts:
        return
    check_voice(matching_candidates(language, context)[0], services, context)


def translation_languages(services: OperatorOptions) -> list[str]:
    """Returns the codes of the languages that a form offers to translate into."""
    return list(LANGUAGE_NAMES) if services.translator else sorted({target for _, target in PAIRS})


def _can_get_model(name: str, context: Context) -> bool:
    """A folder that exists is never added to, so an incomplete one makes the model unavailable."""
    model = REGISTRY[name]
    if folder := find_model(name, context.models):
        return not model.missing(folder)
    return _can_download(model.repo, model.revision, list(model.files)[-1])


def _can_get_translation_model(pair: Pair, context: Context) -> bool:
    if pair.model:
        return _can_get_model(pair.model, context)
    if context.models and (context.models / pair.repo.partition("/")[2]).is_dir():
        return True
    weights = pair.repo, OPUS_REVISION, OPUS_FILES[-1]
    return bool(find_cached(*weights)) or _can_download(*weights)


def _can_download(repo: str, revision: str, file: str) -> bool:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(repo, file, revision=revision), timeout=HUB_TIMEOUT_SECONDS)
    except Exception:  # The hub's client and its HTTP library share no base class.
        return False
    return True
