"""Speech from a script."""

import atexit
import wave
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from threading import Lock

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError, OptionError, OutputError, os_errors_as
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio.decode import SAMPLE_RATE, open_audio
from talkface.pipelines.media.audio.mixing import change_tempo
from talkface.pipelines.options.speech import SpeechOptions
from talkface.pipelines.progress import Progress, Stage
from talkface.pipelines.runtime.processes.workers import OnWait, Task, WorkerProcess
from talkface.pipelines.speech.recording import Speech, Word, decode_speech
from talkface.pipelines.speech.text.script import Sentence, split_script
from talkface.pipelines.speech.tts.piper import Request, Utterance, synthesize
from talkface.pipelines.speech.tts.voices import check_voice_download, find_voice, pull_voice, voice_language

CHARACTERS_PER_SECOND = 16  # for a guess at a script's length, before it is read
STALL_SECONDS = 120

_voice_lock = Lock()  # the renders of one process take turns, a sentence each


@contextmanager
def narrate(
    text: str,
    options: SpeechOptions,
    context: Context,
    header_only: bool = False,
) -> Iterator[Speech]:
    """With `header_only` the script is only checked: the speech is silent, and its times are guessed."""
    sentences = _checked_sentences(text, options, context.models)
    check_voice_download(options.voice, context)
    guessed = _guess_words(sentences, options.speed)
    _check_length(guessed[-1].end, context.limits)
    if header_only:
        yield Speech(None, round(guessed[-1].end * SAMPLE_RATE), BytesIO(), guessed)
        return
    voice = find_voice(options.voice, context.models) or pull_voice(options.voice)
    with TemporaryDirectory() as folder:
        path = Path(folder, "narration.wav")
        words = _record(path, sentences, voice.absolute(), options.speed, context)
        sound = open_audio(path)
        # Piper's own control rounds each phoneme up, so it falls far short of a high speed.
        sound = sound if options.speed == 1 else change_tempo(sound, options.speed)
        with decode_speech(sound, context) as speech:
            yield replace(speech, words=words)


def say(text: str, voice: str, sample_rate: int, models: Path | None = None) -> Iterator[Floats]:
    """Each sentence, as int16, when it is asked for."""
    from talkface.pipelines.media.audio.resampling import Resampler  # PyAV is slow to import

    sentences = _checked_sentences(text, SpeechOptions.parse({"voice": voice}), models)
    path = (find_voice(voice, models) or pull_voice(voice)).absolute()
    for sentence in sentences:
        said = _utter(sentence, path)
        yield Resampler(said.rate, sample_rate)(_with_pause(said, sentence))


def _checked_sentences(text: str, options: SpeechOptions, models: Path | None) -> list[Sentence]:
    if not find_spec("piper"):
        error = OptionError("Speech from text needs Piper, which is not installed. Give a recording instead.")
        error.add_note(
            "Piper is under the GPL, so it is installed apart: "
            "run `pip install piper-tts`, or install talkface with its [voice] extra."
        )
        raise error
    language = voice_language(options.voice, models)
    if options.language_code not in (None, language):
        raise OptionError(
            f"Bad option: the voice {options.voice} does not speak {options.language}. Choose one that does."
        )
    return split_script(text, language)


def _check_length(seconds: float, limits: Limits) -> None:
    if seconds > limits.seconds:
        raise LimitError(
            f"The script takes more than {limits.seconds:,g} seconds to say, which is the limit."
        )


def _guess_words(sentences: list[Sentence], speed: float) -> list[Word]:
    words, now = [], 0.0
    for sentence in sentences:
        for token in sentence.tokens:
            start, now = now, now + (len(token.spoken) + 1) / CHARACTERS_PER_SECOND / speed
            words.append(Word(token.written, start, now))
        now += sentence.pause_seconds / speed
    return words


def _record(path: Path, sentences: list[Sentence], voice: Path, speed: float, context: Context) -> list[Word]:
    """Writes a WAV file at the voice's own pace. The words' times are for `speed`."""
    keeping = partial(os_errors_as, OutputError, f"Cannot keep the speech in {gettempdir()}")
    words, now = [], 0.0
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for done, sentence in enumerate(sentences):
            report = partial(context.on_progress, Progress(Stage.SPEAKING, done, len(sentences)))
            report()
            said = _utter(sentence, voice, report)
            for token, (start, end) in zip(sentence.tokens, said.spans, strict=True):
                words.append(Word(token.written, (now + start) / speed, (now + end) / speed))
            samples = _with_pause(said, sentence)
            now += len(samples) / said.rate
            _check_length(now / speed, context.limits)
            if not done:
                file.setframerate(said.rate)
            with keeping():
                file.writeframes(samples.tobytes())
    return words


def _utter(sentence: Sentence, voice: Path, on_wait: OnWait = lambda: None) -> Utterance:
    spoken = [" " * token.written.startswith(" ") + token.spoken for token in sentence.tokens]
    with _voice_lock:
        return _voice_process().run(Task(Request(voice, spoken), STALL_SECONDS, "The voice"), on_wait)


def _with_pause(said: Utterance, sentence: Sentence) -> Floats:
    """As int16."""
    return (np.pad(said.samples, (0, round(sentence.pause_seconds * said.rate))) * 32767).astype(np.int16)


@cache
def _voice_process() -> WorkerProcess:
    """Kept between renders, because loading a voice takes longer than saying a greeting."""
    worker = WorkerProcess(synthesize, quiet=True)
    atexit.register(worker.close)
    return worker
