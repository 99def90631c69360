"""Has a voice read a script, a sentence at a time."""

import atexit
import wave
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from threading import Lock

import numpy as np

from talkface.pipelines.arrays import Pcm16
from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError, OptionError, OutputError, os_errors_as
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio.decode import SAMPLE_RATE, open_audio
from talkface.pipelines.media.audio.mixing import change_tempo
from talkface.pipelines.options.speech import SpeechOptions
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.processes.workers import Task, WorkerProcess
from talkface.pipelines.speech.lines import Line, LineAudio, Word
from talkface.pipelines.speech.recording import Recording, Speech
from talkface.pipelines.speech.text.script import Sentence, split_script
from talkface.pipelines.speech.tts.piper import SynthesisRequest, synthesize
from talkface.pipelines.speech.tts.voices import check_voice_download, find_voice, pull_voice, voice_language

CHARACTERS_PER_SECOND = 16  # This gives an estimate of a script's length before it is read.
STALL_SECONDS = 120  # A voice that takes longer over one sentence has hung.

_voice_lock = Lock()  # The renders of one process take turns, with a sentence each.


@dataclass(frozen=True)
class Narration:
    """A `SpeechSource` for a script and the voice that is to read it."""

    sentences: list[Sentence]
    voice: str
    speed: float
    lines: list[Line]  # Their times are estimated from the length of their words.

    @property
    def seconds(self) -> float:
        return self.lines[-1].end

    def decode_start(self, context: Context) -> float:
        return self.seconds

    @contextmanager
    def open(self, context: Context) -> Iterator[Speech]:
        with TemporaryDirectory() as folder:
            path = Path(folder, "narration.wav")
            lines = _write_wav(path, _speak(self.sentences, self.voice, self.speed, context))
            track = open_audio(path)
            # Piper's own control rounds each phoneme up, so it falls far short of a high speed.
            track = track if self.speed == 1 else change_tempo(track, self.speed)
            with Recording(track).open(context) as speech:
                yield replace(speech, lines=lines)


def plan_narration(text: str, options: SpeechOptions, context: Context) -> Narration:
    """Validates a script and its voice, without loading or downloading the voice."""
    sentences = _checked_sentences(text, options, context.models)
    check_voice_download(options.voice, context)
    narration = Narration(sentences, options.voice, options.speed, _estimate_lines(sentences, options.speed))
    _check_length(narration.seconds, context.limits)
    return narration


def say(text: str, voice: str, sample_rate: int, models: Path | None = None) -> Iterator[Pcm16]:
    """Yields the audio of each sentence, which is synthesised only when it is asked for."""
    from talkface.pipelines.media.audio.resampling import Resampler  # PyAV is slow to import.

    sentences = _checked_sentences(text, SpeechOptions.parse({"voice": voice}), models)
    for line in _speak(sentences, voice, 1, Context(models=models)):
        assert line.audio
        yield Resampler(line.audio.sample_rate, sample_rate)(line.audio.samples)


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


def _estimate_lines(sentences: list[Sentence], speed: float) -> list[Line]:
    lines, now = [], 0.0
    for sentence in sentences:
        words = []
        for token in sentence.tokens:
            start, now = now, now + (len(token.spoken) + 1) / CHARACTERS_PER_SECOND / speed
            words.append(Word(token.written, start, now))
        lines.append(Line.from_words(words))
        now += sentence.pause_seconds / speed
    return lines


def _speak(sentences: list[Sentence], voice: str, speed: float, context: Context) -> Iterator[Line]:
    """Yields a line for each sentence. Its audio is at the voice's own pace, and its times at `speed`."""
    path, now = (find_voice(voice, context.models) or pull_voice(voice)).absolute(), 0.0
    for done, sentence in enumerate(sentences):
        report = partial(context.report, Stage.SPEAKING, done, len(sentences))
        report()
        spoken = [" " * token.written.startswith(" ") + token.spoken for token in sentence.tokens]
        with _voice_lock:
            task = Task(SynthesisRequest(path, spoken), STALL_SECONDS, "The voice")
            utterance = _voice_process().run(task, report)
        words = [
            Word(token.written, (now + start) / speed, (now + end) / speed)
            for token, (start, end) in zip(sentence.tokens, utterance.word_times, strict=True)
        ]
        samples = np.pad(utterance.samples, (0, round(sentence.pause_seconds * utterance.sample_rate)))
        audio = LineAudio((samples * np.iinfo(np.int16).max).astype(np.int16), utterance.sample_rate)
        now += len(audio.samples) / audio.sample_rate
        _check_length(now / speed, context.limits)
        yield replace(Line.from_words(words), audio=audio)


def _write_wav(path: Path, spoken_lines: Iterable[Line]) -> list[Line]:
    """Writes the lines' audio to a WAV file, and returns the lines without it."""
    lines: list[Line] = []
    with wave.open(str(path), "wb") as file:
        # The voice's sample rate replaces this one when the first line arrives.
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for line in spoken_lines:
            assert line.audio
            if not lines:
                file.setframerate(line.audio.sample_rate)
            with os_errors_as(OutputError, f"Cannot keep the speech in {gettempdir()}"):
                file.writeframes(line.audio.samples.tobytes())
            lines.append(replace(line, audio=None))
    return lines


@cache
def _voice_process() -> WorkerProcess:
    """Returns a process that is kept, because loading a voice takes longer than saying a greeting."""
    worker = WorkerProcess(synthesize, quiet=True)
    atexit.register(worker.close)
    return worker
