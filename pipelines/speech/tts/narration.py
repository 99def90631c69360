"""Has a voice read a script, a sentence at a time."""

import wave
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import numpy as np

from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError, OptionError, OutputError, os_errors_as
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio.decode import SAMPLE_RATE, open_audio
from talkface.pipelines.options.speech import VoiceOptions
from talkface.pipelines.progress import Stage
from talkface.pipelines.speech.lines import Line, LineAudio, Word
from talkface.pipelines.speech.recording import Recording, Speech
from talkface.pipelines.speech.text.script import Sentence, split_script
from talkface.pipelines.speech.tts.loudness import normalize_loudness
from talkface.pipelines.speech.tts.registry import find_voice
from talkface.pipelines.speech.tts.voice import Utterance, Voice

CHARACTERS_PER_SECOND = 16  # This gives an estimate of a script's length before it is read.


@dataclass(frozen=True)
class Narration:
    """A `SpeechSource` for a script and the voice that is to read it."""

    sentences: list[Sentence]
    voice: Voice
    speed: float
    lines: list[Line]  # Their times are estimated from the length of their words.

    @property
    def seconds(self) -> float:
        return self.lines[-1].end + self.sentences[-1].pause_seconds / self.speed

    def decode_start(self, context: Context) -> float:
        return self.seconds

    @contextmanager
    def open(self, context: Context) -> Iterator[Speech]:
        with TemporaryDirectory() as folder:
            path = Path(folder, "narration.wav")
            spoken = speak_sentences([(self.voice, sentence) for sentence in self.sentences], context)
            lines = _write_wav(path, _add_pauses(self, spoken, context.limits))
            with Recording(open_audio(path)).open(context) as speech:
                yield replace(speech, lines=lines)


def plan_narration(text: str, options: VoiceOptions, context: Context) -> Narration:
    """Validates a script and its voice, without loading or downloading the voice."""
    voice = find_voice(options.voice, options, context)
    check_voice_language(voice, options)
    sentences = split_script(text, voice.language, options)
    narration = Narration(sentences, voice, options.speed, _estimate_lines(sentences, options.speed))
    _check_length(narration.seconds, context.limits)
    return narration


def check_voice_language(voice: Voice, options: VoiceOptions) -> None:
    if options.language_code not in (None, voice.language):
        raise OptionError(
            f"Bad option: the voice {voice.name} does not speak {options.language}. Choose one that does."
        )


def say(text: str, options: VoiceOptions, context: Context) -> Iterator[Line]:
    """Yields each sentence with its audio and pauses. It is synthesised only when it is asked for."""
    narration = plan_narration(text, options, context)
    spoken = (speak_sentence(narration.voice, sentence, context) for sentence in narration.sentences)
    yield from _add_pauses(narration, spoken, context.limits)


def speak_sentence(voice: Voice, sentence: Sentence, context: Context) -> Line:
    """Returns a sentence with its audio, at the loudness of every voice and without the pause after it."""
    return _as_line(sentence, voice.speak(_spoken_words(sentence), context))


def speak_sentences(sentences: Sequence[tuple[Voice, Sentence]], context: Context) -> Iterator[Line]:
    """Yields what `speak_sentence` would return for each sentence, but sooner, and reports its progress.

    A voice is given all its sentences together, so it may have spoken a few before their turn comes.
    """
    done = 0

    def report(_: object = None) -> None:
        context.report(Stage.SPEAKING, done, len(sentences))

    scripts: dict[Voice, list[list[str]]] = defaultdict(list)
    for voice, sentence in sentences:
        scripts[voice].append(_spoken_words(sentence))
    waiting = replace(context, on_progress=report)
    utterances = {voice: voice.speak_all(script, waiting) for voice, script in scripts.items()}
    for voice, sentence in sentences:
        report()
        yield _as_line(sentence, next(utterances[voice]))
        done += 1


def _spoken_words(sentence: Sentence) -> list[str]:
    return [" " * token.written.startswith(" ") + token.spoken for token in sentence.tokens]


def _as_line(sentence: Sentence, utterance: Utterance) -> Line:
    words = [
        Word(token.written, start, end)
        for token, (start, end) in zip(sentence.tokens, utterance.word_times, strict=True)
    ]
    samples = normalize_loudness(utterance.samples, utterance.sample_rate)
    audio = LineAudio((samples * np.iinfo(np.int16).max).astype(np.int16), utterance.sample_rate)
    return replace(Line.from_words(words), audio=audio, expressions=sentence.expressions)


def change_speed(line: Line, speed: float) -> Line:
    """Returns a line from `speak_sentence` as if it were said `speed` times as fast, at the same pitch.

    This stretches the audio, because the voices' own controls round each phoneme and so miss the speed.
    """
    if speed == 1:
        return line
    from talkface.pipelines.speech.tts.tempo import time_stretch  # PyAV is slow to import.

    assert line.audio
    audio = LineAudio(time_stretch(*line.audio, speed), line.audio.sample_rate)
    words = [Word(word.text, word.start / speed, word.end / speed) for word in line.words]
    return replace(line, start=line.start / speed, end=line.end / speed, words=words, audio=audio)


def _check_length(seconds: float, limits: Limits) -> None:
    if seconds > limits.seconds:
        raise LimitError(
            f"The script takes more than {limits.seconds:,g} seconds to say, which is the limit."
        )


def _estimate_lines(sentences: list[Sentence], speed: float) -> list[Line]:
    lines, now = [], 0.0
    for sentence in sentences:
        now += sentence.pause_before_seconds / speed
        words = []
        for token in sentence.tokens:
            start, now = now, now + (len(token.spoken) + 1) / CHARACTERS_PER_SECOND / speed
            words.append(Word(token.written, start, now))
        lines.append(replace(Line.from_words(words), expressions=sentence.expressions))
        now += sentence.pause_seconds / speed
    return lines


def _add_pauses(narration: Narration, spoken: Iterable[Line], limits: Limits) -> Iterator[Line]:
    """Yields each spoken sentence at the narration's speed, timed from its start and with its pauses."""
    now, speed = 0.0, narration.speed
    for sentence, line in zip(narration.sentences, spoken, strict=True):
        line = change_speed(line, speed).shifted(now + sentence.pause_before_seconds / speed)
        assert line.audio
        samples, sample_rate = line.audio
        pauses = sentence.pause_before_seconds, sentence.pause_seconds
        samples = np.pad(samples, [round(seconds / speed * sample_rate) for seconds in pauses])
        now += len(samples) / sample_rate
        _check_length(now, limits)
        yield replace(line, audio=LineAudio(samples, sample_rate))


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
