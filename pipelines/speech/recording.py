"""Speech from an audio or video file."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import IO, NamedTuple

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

CHUNK_SAMPLES = 4 * SAMPLE_RATE
HEADER_SECONDS = 30  # decoded to judge a recording without reading it all


class Word(NamedTuple):
    text: str  # after a space, unless it is joined to the last
    start: float  # seconds
    end: float


@dataclass(frozen=True)
class Speech:
    """Mono float32 at `SAMPLE_RATE`, kept on disk so that memory does not grow with length."""

    original: AudioTrack | None  # what this was made from, which the video carries
    samples: int
    _file: IO[bytes]
    words: Sequence[Word] | None = None  # known if a script was read
    _lock: Lock = field(default_factory=Lock)

    @property
    def seconds(self) -> float:
        return self.samples / SAMPLE_RATE

    def read(self, start: int, stop: int) -> Floats:
        """Samples `start` to `stop`, with zeros for those outside the recording."""
        window = np.zeros(stop - start, np.float32)
        first, last = max(start, 0), min(stop, self.samples)
        if first < last:
            with self._lock:
                self._file.seek(first * SAMPLE_BYTES)
                data = self._file.read((last - first) * SAMPLE_BYTES)
            window[first - start : last - start] = np.frombuffer(data, np.float32)
        return window

    def chunks(self) -> Iterator[Floats]:
        """The whole recording, in order."""
        for start in range(0, self.samples, CHUNK_SAMPLES):
            yield self.read(start, min(start + CHUNK_SAMPLES, self.samples))


@contextmanager
def open_speech(path: Path, context: Context = Context(), *, header_only: bool = False) -> Iterator[Speech]:
    """With `header_only`, a long recording's length is right, but only its start is decoded."""
    with decode_speech(open_audio(path, context), context, header_only) as speech:
        yield speech


@contextmanager
def decode_speech(sound: AudioTrack, context: Context, header_only: bool = False) -> Iterator[Speech]:
    with TemporaryFile(buffering=0) as file:
        samples = 0
        with closing(read_samples(sound, context.limits)) as blocks:
            for block in blocks:
                _append(file, block)
                samples += len(block)
                seconds = samples / SAMPLE_RATE
                context.report(Stage.READING_AUDIO, seconds, max(seconds, sound.seconds))
                if header_only and HEADER_SECONDS <= seconds < sound.seconds <= context.limits.seconds:
                    samples = round(sound.seconds * SAMPLE_RATE)
                    break
        yield Speech(sound, samples, file)


def _append(file: IO[bytes], block: Floats) -> None:
    try:
        block.tofile(file)
    except OSError as error:
        raise OutputError(f"Cannot keep the audio in {gettempdir()}: the disk is full.") from error
