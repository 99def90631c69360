"""The words of recorded speech, by Whisper. It runs in a child process, whose memory the render then has."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.errors import OptionError
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.progress import OnProgress, Stage
from talkface.pipelines.runtime.processes.workers import Task, WorkerProcess
from talkface.pipelines.speech.lines import Line, Word
from talkface.pipelines.speech.recording import Speech

if TYPE_CHECKING:
    from faster_whisper.transcribe import Segment, WhisperModel

PART_SECONDS, SEARCH_SECONDS = 120, 20  # a part ends at the quietest moment of its last seconds
QUIET_SAMPLES = SAMPLE_RATE // 4
STALL_SECONDS = 1800  # the first use downloads and converts the model
# A segment is dropped only if it fails both of these.
MAX_NO_SPEECH_PROBABILITY = 0.6
MIN_FIRST_WORD_PROBABILITY = 0.8
LANGUAGES = """af am ar as az ba be bg bn bo br bs ca cs cy da de el en es et eu fa fi fo fr gl gu ha haw he
hi hr ht hu hy id is it ja jw ka kk km kn ko la lb ln lo lt lv mg mi mk ml mn mr ms mt my ne nl nn no oc pa pl
ps pt ro ru sa sd si sk sl sn so sq sr su sv sw ta te tg th tk tl tr tt uk ur uz vi yi yo zh""".split()  # noqa: SIM905


class _Part(NamedTuple):
    samples: Floats
    start_seconds: float
    language: str | None  # that the user named
    previous_language: str | None  # of the last words before this part
    models: Path | None


def check_language(language: str | None) -> None:
    if language and language not in LANGUAGES:
        raise OptionError(f"Bad option: the language {language} is not one of {', '.join(LANGUAGES)}.")


def transcribe(speech: Speech, language: str | None = None, context: Context = Context()) -> list[Line]:
    """Transcribes all of it in `language`, or else each passage in the language that is spoken."""
    words: list[Word] = []
    previous_language = None
    with closing(WorkerProcess(_recognise, quiet=True)) as worker:
        for start, stop in _parts(speech):
            part = _Part(
                speech.read(start, stop), start / SAMPLE_RATE, language, previous_language, context.models
            )
            report = partial(context.report, Stage.TRANSCRIBING, start / SAMPLE_RATE, speech.seconds)
            found, previous_language = worker.run(Task(part, STALL_SECONDS, "The transcription"), report)
            words += found
    return [Line.from_words(words)] if words else []


def _parts(speech: Speech) -> Iterator[tuple[int, int]]:
    start = 0
    while (stop := start + PART_SECONDS * SAMPLE_RATE) < speech.samples:
        search = stop - SEARCH_SECONDS * SAMPLE_RATE
        power = np.square(speech.read(search, stop)).reshape(-1, QUIET_SAMPLES).sum(axis=1)
        stop = search + int(power.argmin()) * QUIET_SAMPLES + QUIET_SAMPLES // 2
        yield start, stop
        start = stop
    yield start, speech.samples


def _recognise(part: _Part, on_progress: OnProgress) -> tuple[list[Word], str | None]:
    """Returns the part's words, and the language in which it ends."""
    from faster_whisper.vad import get_speech_timestamps

    from talkface.pipelines.speech.asr.languages import Span, split_by_language
    from talkface.pipelines.speech.asr.whisper import load_whisper

    # Whisper invents words in silence and noise, so it hears only what Silero's detector takes for speech.
    if not get_speech_timestamps(part.samples):
        return [], part.previous_language
    model = load_whisper(part.models)
    if part.language:
        spans = [Span(0, len(part.samples), part.language)]
    else:
        spans = split_by_language(model, part.samples, part.previous_language)
    words, language = [], part.previous_language
    for span in spans:
        # A new language is identified again from the whole span, which is surer than its utterances.
        known = span.language if span.language in (part.language, language) else None
        offset = part.start_seconds + span.start / SAMPLE_RATE
        found, spoken = _read_words(model, part.samples[span.start : span.stop], known, offset)
        if found and spoken != language:  # Chinese, Japanese and Thai words come without a space.
            found[0], language = found[0]._replace(text=" " + found[0].text.lstrip()), spoken
        words += found
    return words, language


def _read_words(
    model: "WhisperModel", samples: Floats, language: str | None, offset_seconds: float
) -> tuple[list[Word], str]:
    """Returns the words and their language, which is detected if it is not given."""
    segments, about = model.transcribe(
        samples,
        language=language,
        temperature=0,  # so that a seed repeats the video
        condition_on_previous_text=False,  # which lets one mistake repeat to the end
        word_timestamps=True,
        vad_filter=True,
    )
    heard = (word for segment in segments if not _is_invented(segment) for word in segment.words)
    words = [Word(w.word, offset_seconds + float(w.start), offset_seconds + float(w.end)) for w in heard]
    return words, about.language


def _is_invented(segment: "Segment") -> bool:
    """The detector takes some tones for speech, and Whisper then writes a stock phrase such as "You".

    Such a phrase is predictable once it has begun, so only its first word shows Whisper's doubt.
    """
    doubtful = not segment.words or segment.words[0].probability < MIN_FIRST_WORD_PROBABILITY
    return doubtful and segment.no_speech_prob > MAX_NO_SPEECH_PROBABILITY
