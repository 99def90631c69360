"""Makes a presentation's soundtrack from a recording, in which it finds who speaks and where they pause."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import TypeAdapter

from talkface.pipelines.context import Context
from talkface.pipelines.media.audio.buffer import AudioBuffer
from talkface.pipelines.media.audio.decode import SAMPLE_RATE, AudioTrack
from talkface.pipelines.media.audio.limiter import add_voice
from talkface.pipelines.media.audio.loudness import STEPS_PER_SECOND, gated_loudness, weighted_powers
from talkface.pipelines.media.audio.mixing import MIX_RATE
from talkface.pipelines.motion.timing import frame_count
from talkface.pipelines.options.presentation import PresentOptions
from talkface.pipelines.render.presenting.soundtrack import Soundtrack, Span
from talkface.pipelines.render.request import Request
from talkface.pipelines.runtime.cache import FileCache
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.runtime.files import write_errors
from talkface.pipelines.scenes.conversation import find_lines, format_transcript
from talkface.pipelines.speech.lines import Line, Word
from talkface.pipelines.speech.recording import Recording, Speech
from talkface.pipelines.speech.tts.loudness import TARGET_LUFS

SPAN_SECONDS_RANGE = (12, 30)  # Each span ends at the quietest moment that gives it such a length.
QUIET_SECONDS = 0.4  # A moment's quietness is measured over this long.
ENERGY_STEP_SAMPLES = SAMPLE_RATE // 100
MAX_GAIN_DB = 24  # A speaker who needs more is mostly noise.
MIN_GAIN_RAMP_SECONDS = 0.05  # The gain changes from one speaker's to the next's over at least this long.
TRANSCRIPT_DECIMALS = 3  # A saved transcript has its times in milliseconds.
SAVED_LINES = TypeAdapter(list[tuple[str, float, float, list[Word], str | None]])


@dataclass(frozen=True)
class RecordedScenes:
    """A `SpeechSource` for a recording, which is one long scene."""

    request: Request[PresentOptions]
    track: AudioTrack
    lines: Sequence[Line] | None  # They are empty if they are to be found, and None if none are needed.
    fps: float
    cache: FileCache
    transcript_file: Path | None  # The lines that are found are saved here, for the user to correct.

    @property
    def seconds(self) -> float:
        return self.track.seconds

    def decode_start(self, context: Context) -> float:
        return Recording(self.track).decode_start(context)

    @contextmanager
    def open(self, context: Context) -> Iterator[Soundtrack]:
        with self.cache.in_use(), Recording(self.track).open(context) as speech:
            lines = () if self.lines is None else self.lines or self._find_lines(speech, context)
            if self.transcript_file:
                self.request.save_editable_file(self.transcript_file, "transcript", format_transcript(lines))
            spans = list(_cut_at_pauses(speech, self.fps))
            audio = _level_speakers(self.track, lines, context)
            yield Soundtrack(audio, speech.samples, speech._file, lines, spans=spans)

    def _find_lines(self, speech: Speech, context: Context) -> list[Line]:
        speakers, language = list(self.request.options.speaker_photos), self.request.options.language_code
        recording = file_digest(self.track.path), language
        entry = self.cache.entry("lines", recording, speakers)
        if not (path := entry.find()):
            found = find_lines(speech, speakers, language, context, self.cache.folder("words", recording))
            rows = [(line.text, line.start, line.end, list(line.words), line.speaker) for line in found]
            with write_errors(self.cache.root):
                path = entry.save(".json", lambda draft: draft.write_bytes(SAVED_LINES.dump_json(rows)))
        # With the times of the saved transcript, a run from that file changes only what was corrected in it.
        return [
            Line(text, round(start, TRANSCRIPT_DECIMALS), round(end, TRANSCRIPT_DECIMALS), words, speaker)
            for text, start, end, words, speaker in SAVED_LINES.validate_json(path.read_bytes())
        ]


def _cut_at_pauses(speech: Speech, fps: float) -> Iterator[Span]:
    """Divides the recording by its sound alone, so that correcting its transcript moves no cut."""
    shortest, longest = SPAN_SECONDS_RANGE
    start, total = 0, frame_count(speech.seconds, fps)
    while (total - start) / fps > shortest + longest:
        first = round((start / fps + shortest) * SAMPLE_RATE)
        steps = speech.read(first, first + (longest - shortest) * SAMPLE_RATE).reshape(
            -1, ENERGY_STEP_SAMPLES
        )
        width = round(QUIET_SECONDS * SAMPLE_RATE / ENERGY_STEP_SAMPLES)
        quietest = sliding_window_view(steps.var(axis=1), width).sum(axis=1).argmin() + width / 2
        stop = round((first + quietest * ENERGY_STEP_SAMPLES) / SAMPLE_RATE * fps)
        yield Span(0, range(start, stop))
        start = stop
    yield Span(0, range(start, total))


def _level_speakers(track: AudioTrack, lines: Sequence[Line], context: Context) -> AudioTrack:
    """Brings each speaker to the loudness of the stock voices, and limits the peaks that this would clip."""
    audio = AudioBuffer.decode(track, MIX_RATE, 1 if track.mono else 2, context)
    blocks = list(audio.block_bounds(0, audio.samples))
    powers = np.concatenate([weighted_powers(audio.read(*block), audio.rate) for block in blocks])
    lines = sorted(lines, key=lambda line: line.start) or [Line("", 0, audio.seconds)]
    gains_db = {}
    for speaker in {line.speaker for line in lines}:
        own = [
            powers[round(line.start * STEPS_PER_SECOND) : round(line.end * STEPS_PER_SECOND)]
            for line in lines
            if line.speaker == speaker
        ]
        loudness = gated_loudness(np.concatenate(own))
        gains_db[speaker] = min(TARGET_LUFS - loudness, MAX_GAIN_DB) if np.isfinite(loudness) else 0
    # Each line holds its speaker's gain, which changes in the gap before the next line.
    starts = np.array([line.start for line in lines])
    ends = np.minimum([line.end for line in lines], np.append(starts[1:] - MIN_GAIN_RAMP_SECONDS, np.inf))
    knots = np.maximum.accumulate(np.column_stack([starts, ends]).ravel())
    gains = np.repeat([10 ** (gains_db[line.speaker] / 20) for line in lines], 2)
    for start, stop in blocks:
        gain = np.interp(np.arange(start, stop) / audio.rate, knots, gains)
        audio.write(start, audio.read(start, stop) * gain[:, None])
    limited = AudioBuffer(audio.rate, audio.channels)
    add_voice(limited, audio, 1, context)
    return limited.as_track()
