"""Has voices read lines that have set times, such as the cues of subtitles."""

import wave
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import NamedTuple

import numpy as np

from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError, OptionError, OutputError, os_errors_as
from talkface.pipelines.media.audio.decode import open_audio
from talkface.pipelines.options.speech import SpeechOptions
from talkface.pipelines.speech.lines import Line, LineAudio, Word
from talkface.pipelines.speech.placement import Placement, place_lines
from talkface.pipelines.speech.recording import Recording, Speech
from talkface.pipelines.speech.subtitles.dialogue import join_sentences
from talkface.pipelines.speech.text.script import MAX_CHARACTERS, ScriptError, Sentence, split_script
from talkface.pipelines.speech.timing import NO_FOOTAGE, Window
from talkface.pipelines.speech.tts.narration import change_speed, check_voice_language, speak_sentences
from talkface.pipelines.speech.tts.voice import Voice

SILENCE_RATIO = 0.01  # Samples below this share of a line's peak are the silence that a voice puts around it.
LEAD_IN_SECONDS = 0.01  # This much of that silence is kept before a line, so that no consonant is clipped.
LEAD_OUT_SECONDS = 0.04  # This much is kept after it.


class Reading(NamedTuple):
    """A line, with the voice that is to read it and what that voice is to say."""

    line: Line
    voice: Voice
    sentences: list[Sentence]


@dataclass(frozen=True)
class TimedNarration:
    """A `SpeechSource` for lines that are each to be said in their own slot."""

    readings: list[Reading]
    speed: float
    window: Window

    @property
    def lines(self) -> list[Line]:
        return [reading.line for reading in self.readings]

    @property
    def seconds(self) -> float:
        return min(max(line.end for line in self.lines), self.window.end)

    def decode_start(self, context: Context) -> float:
        return self.seconds

    @contextmanager
    def open(self, context: Context) -> Iterator[Speech]:
        with TemporaryDirectory() as folder:
            # A line's place can depend on the lines after it, so their audio waits on disk.
            takes = list(self._record(Path(folder), context))
            lengths = [take.seconds / self.speed for take in takes]
            placements, timing = place_lines(self.lines, lengths, self.window)
            seconds = max(placements[-1].end, timing.time_map.to_output(self.seconds))
            _check_length(seconds, context)
            path = Path(folder, "narration.wav")
            lines = _write_track(path, takes, placements, self.speed, seconds)
            voices = {line.speaker or "": voice.name for line, voice, _ in self.readings}
            with Recording(open_audio(path)).open(context) as speech:
                yield replace(speech, lines=lines, timing=timing, voices=voices)

    def _record(self, folder: Path, context: Context) -> Iterator["_Take"]:
        sentences = [(each.voice, sentence) for each in self.readings for sentence in each.sentences]
        spoken_sentences = speak_sentences(sentences, context)
        for index, reading in enumerate(self.readings):
            spoken = _take_line(reading, spoken_sentences)
            assert spoken.audio
            samples, sample_rate = spoken.audio
            path = folder / f"{index}.pcm"
            with os_errors_as(OutputError, f"Cannot keep the speech in {gettempdir()}"):
                path.write_bytes(samples.tobytes())
            yield _Take(replace(spoken, audio=None), path, sample_rate, len(samples) / sample_rate)


def plan_timed_narration(
    cues: Sequence[Line],
    voice_for: Callable[[str | None], Voice],
    options: SpeechOptions,
    context: Context,
    window: Window = NO_FOOTAGE,
) -> TimedNarration:
    """Validates lines that are in order of time, and their voices. `voice_for` takes a speaker's name."""
    if (characters := sum(len(cue.text) for cue in cues)) > MAX_CHARACTERS:
        raise LimitError(
            f"The subtitles have {characters:,} characters, and the limit is {MAX_CHARACTERS:,}."
        )
    if not cues:
        raise ScriptError("The subtitles have nothing to say: they hold no words or numbers.")
    cues = _cues_within(cues, window)
    _check_length(max(cue.end for cue in cues), context)
    voices = {speaker: voice_for(speaker) for speaker in dict.fromkeys(cue.speaker for cue in cues)}
    for voice in voices.values():
        check_voice_language(voice, options)
    readings = []
    for line in join_sentences(cues, voices[cues[0].speaker].language):
        voice = voices[line.speaker]
        try:
            readings.append(Reading(line, voice, split_script(line.text, voice.language, options)))
        except ScriptError as error:
            raise ScriptError(f"The cue at {line.start:g} s cannot be read. {error}") from None
    return TimedNarration(readings, options.speed, window)


def _cues_within(cues: Sequence[Line], window: Window) -> Sequence[Line]:
    """A retake leaves out the cues that lie mostly outside it. Otherwise no cue is ever left out."""
    if window.is_retake:
        cues = [cue for cue in cues if window.start <= (cue.start + cue.end) / 2 < window.end]
        if not cues:
            raise OptionError(f"No line is to be said between {window.start:g} and {window.end:g} s.")
    elif cues[0].start >= window.end or (cues[-1].start >= window.end and not window.may_slow):
        late = next(cue for cue in cues if cue.start >= window.end)
        raise OptionError(
            f"The cue at {late.start:g} s starts after the video ends, at {window.end:.2f} s. "
            "Check that the subtitles were timed for this video."
        )
    elif window.may_slow:
        return cues
    return [replace(cue, start=max(cue.start, window.start), end=min(cue.end, window.end)) for cue in cues]


def _check_length(seconds: float, context: Context) -> None:
    if seconds > context.limits.seconds:
        raise LimitError(
            f"The subtitles last more than {context.limits.seconds:,g} seconds, which is the limit."
        )


class _Take(NamedTuple):
    """A line as its voice said it, timed from its own start."""

    line: Line
    path: Path  # This file has its samples.
    sample_rate: int
    seconds: float


def spoken_range(samples: np.ndarray, sample_rate: int) -> tuple[int, int]:
    """Returns the start and stop of a voice's samples, without the silence that it puts around them."""
    levels = np.abs(samples.astype(np.float32))
    first, last = np.flatnonzero(levels >= SILENCE_RATIO * levels.max())[[0, -1]].tolist()
    return max(0, first - round(LEAD_IN_SECONDS * sample_rate)), last + round(LEAD_OUT_SECONDS * sample_rate)


def _take_line(reading: Reading, spoken_sentences: Iterator[Line]) -> Line:
    """Takes a line's sentences from those spoken, with no silence before the first or after the last."""
    parts, now = [], 0.0
    words: list[Word] = []
    for sentence in reading.sentences:
        spoken = next(spoken_sentences)
        assert spoken.audio
        samples, sample_rate = spoken.audio
        parts.append(np.pad(samples, (0, round(sentence.pause_seconds * sample_rate))))
        words += spoken.shifted(now).words
        now += len(parts[-1]) / sample_rate
    samples = np.concatenate(parts)
    first, stop = spoken_range(samples, sample_rate)
    samples = samples[first:stop]
    times = np.array([word[1:] for word in words]) - first / sample_rate
    times = times.clip(0, len(samples) / sample_rate)
    times[0, 0] = 0  # A voice may count some of the first sound as silence.
    words = [Word(word.text, start, end) for word, (start, end) in zip(words, times.tolist())]
    return replace(
        reading.line, start=0, end=words[-1].end, words=words, audio=LineAudio(samples, sample_rate)
    )


def _write_track(
    path: Path, takes: Sequence[_Take], placements: Sequence[Placement], speed: float, seconds: float
) -> list[Line]:
    """Writes a WAV file with each take in its place, and returns their lines as they are timed in it."""
    from talkface.pipelines.media.audio.resampling import Resampler  # PyAV is slow to import.

    lines, rate = [], max(take.sample_rate for take in takes)
    with (
        os_errors_as(OutputError, f"Cannot keep the speech in {gettempdir()}"),
        wave.open(str(path), "wb") as file,
    ):
        file.setparams((1, 2, rate, 0, "NONE", ""))
        for take, placed in zip(takes, placements, strict=True):
            audio = LineAudio(np.fromfile(take.path, np.int16), take.sample_rate)
            line = change_speed(replace(take.line, audio=audio), speed * placed.speed)
            assert line.audio
            _pad_until(file, placed.start)
            file.writeframes(Resampler(take.sample_rate, rate)(line.audio.samples).tobytes())
            lines.append(replace(line.shifted(placed.start), audio=None))
        _pad_until(file, seconds)
    return lines


def _pad_until(file: wave.Wave_write, seconds: float) -> None:
    """Writes silence, a second at a time. It counts from the file's start, so no error can build up."""
    rate = file.getframerate()
    while (missing := round(seconds * rate) - file.tell()) > 0:
        file.writeframes(np.zeros(min(missing, rate), np.int16).tobytes())
