"""Sound from any audio or video file, as a working copy for the networks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, Any

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.errors import UnreadableFileError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.files import check_seconds
from talkface.pipelines.media.process import duration, finish_decoding, running, source
from talkface.pipelines.progress import OnProgress, Progress, ignore

RATE = 16_000
BLOCK = 10 * RATE
SAMPLE_BYTES = 4


class NoSoundError(UnreadableFileError):
    """The file is in order, but has no sound."""


@dataclass(frozen=True)
class Speech:
    """Mono float32 at `RATE`, kept on disk so that memory does not grow with length."""

    path: Path  # of the original, whose sound the video carries
    samples: int
    _file: IO[bytes]
    _lock: Lock = field(default_factory=Lock)

    @property
    def seconds(self) -> float:
        return self.samples / RATE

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


def sound(path: Path, limits: Limits) -> Any:
    """The file's sound as a player times it, with silence where packets are late or lost.

    The working copy and the video's sound both start from this, which keeps the lips in time.
    """
    return source(path, limits)["a:0"].filter("aresample", first_pts=0, **{"async": 1})


@contextmanager
def open_speech(path: Path, limits: Limits = Limits(), on_progress: OnProgress = ignore) -> Iterator[Speech]:
    no_sound = NoSoundError(f"Cannot use {path.name} as audio: it has no sound.")
    if (seconds := duration(path, "a:0", limits)) is None:
        raise no_sound
    job = sound(path, limits).output("pipe:", format="f32le", ar=RATE, ac=2, rematrix_maxval=1)
    with TemporaryFile() as file:
        samples = 0
        with running(job) as run:
            while data := run.pipe.read(BLOCK * 2 * SAMPLE_BYTES):
                block = _mono(np.frombuffer(data, "<f4").reshape(-1, 2))
                samples += len(block)
                check_seconds(path, samples / RATE, limits)
                file.write(block.tobytes())
                on_progress(Progress("reading the audio", min(samples / RATE, seconds), seconds))
            finish_decoding(run, path, limits)
        if not samples:
            raise no_sound
        yield Speech(path, samples, file)


def _mono(stereo: Floats) -> Floats:
    left, right = np.nan_to_num(stereo.T, posinf=0, neginf=0)
    mid, side = (left + right) / 2, (left - right) / 2
    # A miswired microphone records one channel upside down, and their sum is silence.
    return side if np.square(side).sum() > 10 * np.square(mid).sum() else mid
