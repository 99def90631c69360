"""Transcribes recorded speech with Whisper.

Whisper runs in a child process, so that its memory is free again before the video is rendered.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.errors import OptionError
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.progress import OnProgress, Progress, Stage
from talkface.pipelines.runtime.checkpoints import resume_or_run
from talkface.pipelines.runtime.processes.settings import ctranslate2_environment
from talkface.pipelines.runtime.processes.workers import Task, WorkerProcess
from talkface.pipelines.speech.asr import MODEL_VERSION
from talkface.pipelines.speech.asr.windows import Window, split_into_windows
from talkface.pipelines.speech.lines import Line, Word
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.separation.detection import WINDOW_SAMPLES, detect_speech
from talkface.pipelines.speech.text.sentences import group_into_lines

if TYPE_CHECKING:
    from faster_whisper.transcribe import Segment, WhisperModel

CHUNK_SECONDS = 120  # A recording is transcribed in chunks of at most this length.
SEARCH_SECONDS = 20  # A chunk ends at the clearest pause within this time of its limit.
PAUSE_WINDOWS = 25  # A pause is judged over this many of the speech detector's windows, which is 0.8 s.
STALL_SECONDS = 1800  # It is long because the first use downloads and converts the model.
IDENTIFICATION_SHARE = 0.25  # Finding the languages is about this share of the work.
MIN_REMAINDER_SECONDS = 0.35  # Less speech than this after the last word of a window is part of that word.
# A segment is dropped only if it fails both of these.
MAX_NO_SPEECH_PROBABILITY = 0.6
MIN_FIRST_WORD_PROBABILITY = 0.8
LANGUAGES = """af am ar as az ba be bg bn bo br bs ca cs cy da de el en es et eu fa fi fo fr gl gu ha haw he
hi hr ht hu hy id is it ja jw ka kk km kn ko la lb ln lo lt lv mg mi mk ml mn mr ms mt my ne nl nn no oc pa pl
ps pt ro ru sa sd si sk sl sn so sq sr su sv sw ta te tg th tk tl tr tt uk ur uz vi yi yo zh""".split()  # noqa: SIM905


class _Chunk(NamedTuple):
    samples: Floats
    start_seconds: float
    language: str | None  # This is the language that the user named.
    previous_language: str | None  # This is the language of the last words before the chunk.
    into_english: bool
    models: Path | None

    @property
    def identity(self) -> tuple[object, ...]:
        """Everything that decides the chunk's words, by which its checkpoint is found."""
        settings = self.start_seconds, self.language, self.previous_language, self.into_english
        return MODEL_VERSION, hashlib.sha256(self.samples.tobytes()).hexdigest(), settings


class _Passage(NamedTuple):
    """Consecutive words in one language."""

    words: list[Word]
    language: str


def check_language(language: str | None) -> None:
    if language and language not in LANGUAGES:
        raise OptionError(f"Bad option: the language {language} is not one of {', '.join(LANGUAGES)}.")


def transcribe(
    speech: Speech,
    language: str | None = None,
    context: Context = Context(),
    *,
    into_english: bool = False,
    checkpoints: Path | None = None,
) -> list[Line]:
    """Returns a line for each sentence, with the language that was spoken, which is detected if not given.

    With `into_english`, Whisper translates as it transcribes. Each finished chunk is saved in the folder
    `checkpoints`, if there is one, so that a run after a crash does only the rest.
    """
    passages: list[_Passage] = []
    with closing(WorkerProcess(_transcribe_chunk, ctranslate2_environment(), quiet=True)) as worker:
        for start, stop in _chunk_bounds(speech):
            seconds, previous = start / SAMPLE_RATE, passages[-1].language if passages else None
            chunk = _Chunk(
                speech.read(start, stop), seconds, language, previous, into_english, context.models
            )
            report = partial(_report, worker, seconds, speech.seconds, context)
            run = partial(worker.run, Task(chunk, STALL_SECONDS, "The transcription"), report)
            passages += resume_or_run(checkpoints, chunk.identity, list[_Passage], run)
    # A sentence may go on from one chunk to the next, but it ends where the language changes.
    lines: list[Line] = []
    for spoken, group in groupby(passages, key=lambda passage: passage.language):
        words = [word for passage in group for word in passage.words]
        sentences = group_into_lines(words, "en" if into_english else spoken)
        lines += [replace(sentence, language=spoken) for sentence in sentences]
    return lines


def main_language(lines: Sequence[Line]) -> str | None:
    """Returns the language that is spoken for longest, or None if no line has one."""
    seconds: dict[str, float] = defaultdict(float)
    for line in lines:
        if line.language:
            seconds[line.language] += line.end - line.start
    return max(seconds, key=lambda language: seconds[language], default=None)


def _report(worker: WorkerProcess, start_seconds: float, total_seconds: float, context: Context) -> None:
    """Passes on how far the child has come in the chunk that starts at `start_seconds`."""
    progress = worker.child.progress
    context.report(Stage.TRANSCRIBING, start_seconds + (progress.done if progress else 0), total_seconds)


def _chunk_bounds(speech: Speech) -> Iterator[tuple[int, int]]:
    """Yields the first sample of each chunk, and the one after its last."""
    start = 0
    while (stop := start + CHUNK_SECONDS * SAMPLE_RATE) < speech.samples:
        search_start = stop - SEARCH_SECONDS * SAMPLE_RATE
        # Under music, the quietest moment may well be inside a word.
        probabilities = detect_speech([speech.read(search_start, stop)])
        pause = int(np.convolve(probabilities, np.hanning(PAUSE_WINDOWS), "valid").argmin())
        stop = search_start + (pause + PAUSE_WINDOWS // 2) * WINDOW_SAMPLES
        yield start, stop
        start = stop
    yield start, speech.samples


def _transcribe_chunk(chunk: _Chunk, on_progress: OnProgress) -> list[_Passage]:
    """Runs in the child process."""
    from talkface.pipelines.speech.asr.languages import LanguageSpan, find_utterances, split_by_language
    from talkface.pipelines.speech.asr.whisper import load_whisper

    def report(share_before: float, share: float, sample: int) -> None:
        """Reports that a pass over the chunk, which is this `share` of the work, has come to a sample."""
        seconds = len(chunk.samples) / SAMPLE_RATE
        on_progress(
            Progress(Stage.TRANSCRIBING, share_before * seconds + share * sample / SAMPLE_RATE, seconds)
        )

    # Whisper invents words in silence and noise, so it gets only what Silero's detector takes for speech.
    if not (utterances := find_utterances(chunk.samples)):
        return []
    model = load_whisper(chunk.models)
    if chunk.language:
        spans, share = [LanguageSpan(0, len(chunk.samples), chunk.language)], 0.0
    else:
        share = IDENTIFICATION_SHARE
        on_reached = partial(report, 0, share)
        spans = split_by_language(model, chunk.samples, utterances, chunk.previous_language, on_reached)
    passages, previous_language = [], chunk.previous_language
    for span in spans:
        # A new language is identified again from a whole window, which is surer than its utterances.
        language = span.language if span.language in (chunk.language, previous_language) else None
        task = "translate" if chunk.into_english and span.language != "en" else "transcribe"
        for window in split_into_windows(utterances, span.start, span.stop):
            passage = _run_whisper(model, chunk, window, language, task)
            if passage.words:
                passages.append(passage)
                previous_language = language = passage.language
            report(share, 1 - share, window.stop)
    return passages


def _run_whisper(
    model: "WhisperModel", chunk: _Chunk, window: Window, language: str | None, task: str
) -> _Passage:
    """Transcribes one window of a chunk. The language is detected if it is not given."""
    segments, info = model.transcribe(
        chunk.samples[window.start : window.stop],
        language=language,
        task=task,
        temperature=0,  # Without sampling, a seed always gives the same video.
        condition_on_previous_text=False,  # Otherwise one mistake can repeat to the end.
        word_timestamps=True,
        vad_filter=True,
    )
    offset, words = chunk.start_seconds + window.start / SAMPLE_RATE, []
    for segment in segments:
        if not _is_hallucination(segment):
            words += [
                Word(word.word, offset + float(word.start), offset + float(word.end))
                for word in segment.words
                if word.word.strip()
            ]
        # Asked for more, Whisper would spend a whole window on the end of the last word.
        if segment.end > (window.speech_stop - window.start) / SAMPLE_RATE - MIN_REMAINDER_SECONDS:
            break
    return _Passage(words, info.language)


def _is_hallucination(segment: "Segment") -> bool:
    """Returns whether Whisper made the segment up.

    The detector takes some tones for speech, and Whisper then writes a stock phrase such as "You".
    Such a phrase is predictable once it has begun, so only its first word shows Whisper's doubt.
    """
    doubtful = not segment.words or segment.words[0].probability < MIN_FIRST_WORD_PROBABILITY
    return doubtful and segment.no_speech_prob > MAX_NO_SPEECH_PROBABILITY
