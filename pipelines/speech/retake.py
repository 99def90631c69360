"""Puts new speech into one range of footage."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from talkface.pipelines.context import Context
from talkface.pipelines.media.audio.decode import SAMPLE_RATE, AudioTrack
from talkface.pipelines.media.audio.mixing import change_tempo
from talkface.pipelines.speech.lines import Line, Word
from talkface.pipelines.speech.placement import Placement, place_lines
from talkface.pipelines.speech.recording import Recording, Speech
from talkface.pipelines.speech.sources import SpeechSource
from talkface.pipelines.speech.timed import spoken_range
from talkface.pipelines.speech.timing import Span, Window

MAX_VOICE_SILENCE_SECONDS = 0.4  # Any more silence at the end is a pause that the script asks for.


@dataclass(frozen=True)
class Retake:
    """A `SpeechSource` that treats all of another's speech as one line, whose slot is the window."""

    source: SpeechSource
    window: Window

    @property
    def seconds(self) -> float:
        return self.window.end

    @property
    def lines(self) -> Sequence[Line] | None:
        return self.source.lines

    def decode_start(self, context: Context) -> float:
        self.source.decode_start(context)
        return self.seconds

    @contextmanager
    def open(self, context: Context) -> Iterator[Speech]:
        with self.source.open(context) as speech:
            if speech.timing:  # Lines with set times have been placed in the window already.
                yield speech
                return
            whole = Line(" ".join(line.text for line in speech.lines), self.window.start, self.window.end)
            seconds = speech.seconds if self.source.lines is None else _seconds_until_silence(speech)
            [placed], timing = place_lines([whole], [seconds], self.window)
            lines = [_faster(line, placed.speed).shifted(placed.start) for line in speech.lines]
            timing = replace(timing, slots=[Span(whole.start, whole.end)] * len(lines))
            with Recording(_placed(speech.original, placed)).open(context) as placed_speech:
                yield replace(placed_speech, lines=lines, timing=timing)


def _seconds_until_silence(speech: Speech) -> float:
    """Returns the length of a voice's reading, without the silence that it leaves after its last word."""
    start = round(speech.lines[-1].start * SAMPLE_RATE)
    _, stop = spoken_range(speech.read(start, speech.samples), SAMPLE_RATE)
    end = (start + stop) / SAMPLE_RATE
    return min(max(end, speech.seconds - MAX_VOICE_SILENCE_SECONDS), speech.seconds)


def _placed(track: AudioTrack, placed: Placement) -> AudioTrack:
    track = track if placed.speed == 1 else change_tempo(track, placed.speed)
    delayed = track.stream.filter("adelay", delays=f"{1000 * placed.start:.3f}", all=1)
    return replace(track, stream=delayed.filter("atrim", end=placed.end), seconds=placed.end)


def _faster(line: Line, speed: float) -> Line:
    words = [Word(word.text, word.start / speed, word.end / speed) for word in line.words]
    return replace(line, start=line.start / speed, end=line.end / speed, words=words)
