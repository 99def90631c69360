"""Transcribes the speech of an audio or video file, with word times and, on request, speakers."""

from functools import partial
from pathlib import Path
from typing import Any, cast, get_args

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio.decode import open_audio
from talkface.pipelines.options.transcription import TranscribeOptions, TranscriptFormat
from talkface.pipelines.progress import OnProgress, ignore_progress
from talkface.pipelines.render.caption_ownership import is_users_work, write_as_ours
from talkface.pipelines.runtime.checkpoints import cached_checkpoints, remove_checkpoints
from talkface.pipelines.runtime.files import StrPath, check_output, optional_path
from talkface.pipelines.speech.asr import transcription as asr
from talkface.pipelines.speech.diarization.speakers import diarize
from talkface.pipelines.speech.recording import Recording, Speech
from talkface.pipelines.speech.subtitles.transcript import Transcript
from talkface.pipelines.speech.translation import (
    Translator,
    find_speech_translator,
    transcribe_for,
    translate_lines,
)

__all__ = ["Transcript", "transcribe"]


def transcribe(
    media: StrPath,
    output: StrPath | None = None,
    *,
    overwrite: bool = False,
    resume: bool = True,
    models: StrPath | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore_progress,
    **values: Any,
) -> Transcript:
    """Returns what is said in `media`. Bad input raises an `InputError` before any slow work.

    Args:
        output: An .srt, .vtt, .json or .txt file to write the transcript to.
        overwrite: Whether to replace a file that talkface did not write, or that has been edited.
        resume: Whether to keep finished parts in the cache until the end, for another run after a failure.
        values: The fields of `TranscribeOptions`.
    """
    context, media, output = (
        Context(limits, optional_path(models), on_progress),
        Path(media),
        optional_path(output),
    )
    options = TranscribeOptions.parse(values)
    asr.check_language(options.language_code)
    translator = find_speech_translator(options, options.language_code)
    if output:
        _check_destination(output, media, overwrite)
    recording = Recording(open_audio(media, context))
    if translator:
        translator.fetch(context)
    checkpoints = cached_checkpoints(media, f"transcript {options.translate}") if resume else None
    with recording.open(context) as speech:
        transcript = _transcribe_speech(speech, options, translator, checkpoints, context)
    if output:
        content = transcript.to_text(_format_of(output)).encode()
        write_as_ours(output, content, partial(_refuse_users_work, output, overwrite))
    if checkpoints:
        remove_checkpoints(checkpoints)
    return transcript


def _transcribe_speech(
    speech: Speech,
    options: TranscribeOptions,
    translator: Translator | None,
    checkpoints: Path | None,
    context: Context,
) -> Transcript:
    lines = transcribe_for(translator, speech, options.language_code, context, checkpoints)
    language = asr.main_language(lines)
    if options.speakers:
        lines = diarize(speech, lines, options.speaker_count, context)
    if translator and lines:
        lines = translate_lines(lines, translator, context, checkpoints)
    return Transcript(lines, speech.seconds, language, translator.target if translator else None)


def _format_of(path: Path) -> TranscriptFormat:
    if (format := path.suffix.lower().removeprefix(".")) not in get_args(TranscriptFormat) or path.is_dir():
        raise InputError(f"Cannot write the transcript to {path}: name an .srt, .vtt, .json or .txt file.")
    return cast(TranscriptFormat, format)


def _check_destination(path: Path, media: Path, overwrite: bool) -> None:
    _format_of(path)
    check_output(path, media)
    _refuse_users_work(path, overwrite)


def _refuse_users_work(path: Path, overwrite: bool) -> None:
    if not overwrite and is_users_work(path):
        raise InputError(
            f"Cannot write the transcript to {path}: that file has been edited, or talkface did not "
            "write it. Move it, choose another name, or give --overwrite."
        )
