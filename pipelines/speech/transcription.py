"""The words of recorded speech, by Whisper. It runs in a child process, whose memory the render then has."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.errors import OptionError
from talkface.pipelines.media.audio import RATE
from talkface.pipelines.progress import OnProgress, Progress, Stage, ignore
from talkface.pipelines.runtime.workers import Task, Worker
from talkface.pipelines.speech.recording import Speech, Word

PART_SECONDS, SEARCH_SECONDS = 120, 20  # a part ends at the quietest moment of its last seconds
QUIET_SAMPLES = RATE // 4
STALL_SECONDS = 1800  # the first use downloads and converts the model
LANGUAGES = """af am ar as az ba be bg bn bo br bs ca cs cy da de el en es et eu fa fi fo fr gl gu ha haw he
hi hr ht hu hy id is it ja jw ka kk km kn ko la lb ln lo lt lv mg mi mk ml mn mr ms mt my ne nl nn no oc pa pl
ps pt ro ru sa sd si sk sl sn so sq sr su sv sw ta te tg th tk tl tr tt uk ur uz vi yi yo zh""".split()  # noqa: SIM905


class _Part(NamedTuple):
    samples: Floats
    start_seconds: float
    language: str | None
    models: Path | None


def check_language(language: str | None) -> None:
    if language and language not in LANGUAGES:
        raise OptionError(f"Bad option: the language {language} is not one of {', '.join(LANGUAGES)}.")


def transcribe(
    speech: Speech, language: str | None = None, models: Path | None = None, on_progress: OnProgress = ignore
) -> list[Word]:
    """In `language`, or else in that of the first speech."""
    words: list[Word] = []
    with closing(Worker(_recognise, quiet=True)) as worker:
        for start, stop in _parts(speech):
            part = _Part(speech.read(start, stop), start / RATE, language, models)
            report = partial(_report, on_progress, start / RATE, speech.seconds)
            found, language = worker.run(Task(part, STALL_SECONDS, "The transcription"), report)
            words += found
    return words


def _report(on_progress: OnProgress, seconds: float, total: float) -> None:
    on_progress(Progress(Stage.TRANSCRIBING, seconds, total))


def _parts(speech: Speech) -> Iterator[tuple[int, int]]:
    start = 0
    while (stop := start + PART_SECONDS * RATE) < speech.samples:
        search = stop - SEARCH_SECONDS * RATE
        power = np.square(speech.read(search, stop)).reshape(-1, QUIET_SAMPLES).sum(axis=1)
        stop = search + int(power.argmin()) * QUIET_SAMPLES + QUIET_SAMPLES // 2
        yield start, stop
        start = stop
    yield start, speech.samples


def _recognise(part: _Part, on_progress: OnProgress) -> tuple[list[Word], str | None]:
    from faster_whisper.vad import get_speech_timestamps

    from talkface.pipelines.speech.whisper import load_whisper

    # Whisper invents words in silence and noise, so it hears only what Silero's detector takes for speech.
    if not get_speech_timestamps(part.samples):
        return [], part.language
    segments, about = load_whisper(part.models).transcribe(
        part.samples,
        language=part.language,
        temperature=0,  # so that a seed repeats the video
        condition_on_previous_text=False,  # which lets one mistake repeat to the end
        word_timestamps=True,
        vad_filter=True,
    )
    offset = part.start_seconds
    heard = (word for segment in segments for word in segment.words)
    return [Word(w.word, offset + float(w.start), offset + float(w.end)) for w in heard], about.language
