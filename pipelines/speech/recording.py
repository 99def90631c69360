"""Decodes speech from an audio or video file."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import IO

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.errors import OutputError
from talkface.pipelines.media.audio.decode import (
    SAMPLE_BYTES,
    SAMPLE_RATE,
    AudioTrack,
    open_audio,
    read_samples,
)
from talkface.pipelines.progress import Stage
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.timing import Timing

CHUNK_SAMPLES = 4 * SAMPLE_RATE
CHECKED_SECONDS = 30  # This much is decoded to judge a recording without reading all of it.


@dataclass(frozen=True)
class Speech:
    """Mono float32 audio at `SAMPLE_RATE`. It is kept on disk, so that memory does not grow with length."""

    original: AudioTrack  # This is the audio before it was resampled, which the video carries.
    samples: int
    _file: IO[bytes]
    lines: Sequence[Line] = ()  # These are known only if a script was read.
    timing: Timing | None = None  # Only speech with set times has it. All the rest is on the output's clock.
    voices: Mapping[str, str] = field(default_factory=dict)  # Timed lines name each speaker's voice.
    _lock: Lock = field(default_factory=Lock)

    @property
    def seconds(self) -> float:
        return self.samples / SAMPLE_RATE

    def read(self, start: int, stop: int) -> Floats:
        """Returns samples `start` to `stop`, with zeros for those outside the recording."""
        window = np.zeros(stop - start, np.float32)
        first, last = max(start, 0), min(stop, self.samples)
        if first < last:
            with self._lock:
                self._file.seek(first * SAMPLE_BYTES)
                data = self._file.read((last - first) * SAMPLE_BYTES)
            window[first - start : last - start] = np.frombuffer(data, np.float32)
        return window

    def chunks(self) -> Iterator[Floats]:
        """Yields the whole recording, in order."""
        for start in range(0, self.samples, CHUNK_SAMPLES):
            yield self.read(start, min(start + CHUNK_SAMPLES, self.samples))


@dataclass(frozen=True)
class Recording:
    """A `SpeechSource` for a file's audio track."""

    track: AudioTrack
    lines: None = None

    @property
    def seconds(self) -> float:
        return self.track.seconds

    def decode_start(self, context: Context) -> float:
        seconds = 0.0
        with closing(self._decode(context)) as blocks:
            for _, seconds in blocks:
                # The stated length is trusted once the start has decoded, unless it is wrong or too long.
                if CHECKED_SECONDS <= seconds < self.seconds <= context.limits.seconds:
                    return self.seconds
        return seconds

    @contextmanager
    def open(self, context: Context) -> Iterator[Speech]:
        with TemporaryFile(buffering=0) as file:
            with closing(self._decode(context)) as blocks:
                for block, _ in blocks:
                    _append(file, block)
            yield Speech(self.track, file.tell() // SAMPLE_BYTES, file)

    def _decode(self, context: Context) -> Generator[tuple[Floats, float]]:
        """Yields each block of samples with the time at which it ends, and reports progress."""
        seconds = 0.0
        with closing(read_samples(self.track, context.limits)) as blocks:
            for block in blocks:
                seconds += len(block) / SAMPLE_RATE
                context.report(Stage.READING_AUDIO, seconds, max(seconds, self.seconds))
                yield block, seconds


def open_speech(path: Path, context: Context = Context()) -> AbstractContextManager[Speech]:
    return Recording(open_audio(path, context)).open(context)


def _append(file: IO[bytes], block: Floats) -> None:
    try:
        block.tofile(file)
    except OSError as error:
        raise OutputError(f"Cannot keep the audio in {gettempdir()}: the disk is full.") from error
