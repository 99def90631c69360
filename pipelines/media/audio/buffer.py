"""Keeps decoded audio in a temporary file, so that it can be edited in place and in flat memory."""

import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path
from tempfile import NamedTemporaryFile, gettempdir
from typing import IO

import ffmpeg
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats
from talkface.pipelines.context import Context
from talkface.pipelines.errors import OutputError, os_errors_as
from talkface.pipelines.media.audio.decode import SAMPLE_BYTES, AudioTrack, read_channels
from talkface.pipelines.media.audio.loudness import gated_loudness, weighted_powers
from talkface.pipelines.progress import Stage

BLOCK_SECONDS = 5


class AudioBuffer:
    """Float32 audio, [samples, channels], for one thread at a time. Its file lasts as long as it does."""

    def __init__(self, rate: int, channels: int) -> None:
        self.rate, self.channels, self.samples = rate, channels, 0
        with _writing():
            self._file = NamedTemporaryFile(suffix=".pcm", delete=False)  # noqa: SIM115
        weakref.finalize(self, _delete, self._file)

    @classmethod
    def decode(cls, track: AudioTrack, rate: int, channels: int, context: Context) -> "AudioBuffer":
        buffer = cls(rate, channels)
        with closing(read_channels(track, rate, channels, context.limits)) as blocks:
            for block in blocks:
                buffer.write(buffer.samples, block)
                context.report(Stage.READING_AUDIO, buffer.seconds, max(buffer.seconds, track.seconds))
        return buffer

    @property
    def seconds(self) -> float:
        return self.samples / self.rate

    def read(self, start: int, stop: int) -> Floats:
        """Returns samples `start` to `stop`, with zeros for those outside the audio."""
        window = np.zeros((stop - start, self.channels), np.float32)
        first, last = max(start, 0), min(stop, self.samples)
        if first < last:
            self._file.seek(first * self.channels * SAMPLE_BYTES)
            data = self._file.read((last - first) * self.channels * SAMPLE_BYTES)
            window[first - start : last - start] = np.frombuffer(data, "<f4").reshape(-1, self.channels)
        return window

    def write(self, start: int, block: AnyFloats) -> None:
        """Replaces the samples from `start`. Writing past the end leaves silence before the block."""
        if len(block):
            with _writing():
                self._file.seek(start * self.channels * SAMPLE_BYTES)
                self._file.write(block.astype("<f4").tobytes())
                self._file.flush()
            self.samples = max(self.samples, start + len(block))

    def block_bounds(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Splits a range of samples into blocks that are small enough to read at once."""
        size = BLOCK_SECONDS * self.rate
        return ((first, min(first + size, stop)) for first in range(start, stop, size))

    def loudness(self) -> float:
        """Returns the integrated loudness in LUFS, which is minus infinity for silence."""
        return gated_loudness(self.powers())

    def powers(self) -> Doubles:
        """Returns the `weighted_powers` of the whole audio."""
        blocks = (self.read(*bounds) for bounds in self.block_bounds(0, self.samples))
        return np.concatenate([[], *(weighted_powers(block, self.rate) for block in blocks)])

    def as_track(self) -> AudioTrack:
        path, mono = Path(self._file.name), self.channels == 1
        layout = "mono" if mono else "stereo"
        stream = ffmpeg.input(f"file:{path}", format="f32le", ar=self.rate, ch_layout=layout)
        return AudioTrack(path, stream, self.seconds, not mono, 0, self.rate, mono, buffers=(self,))


def _delete(file: IO[bytes]) -> None:
    file.close()
    Path(file.name).unlink(missing_ok=True)


def _writing() -> AbstractContextManager[None]:
    return os_errors_as(OutputError, f"Cannot keep the audio in {gettempdir()}")
