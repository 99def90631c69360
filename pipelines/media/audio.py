"""Sound from any audio or video file, as a working copy for the networks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import IO, Any

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.errors import OutputError, UnreadableFileError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.files import check_seconds, unreadable
from talkface.pipelines.media.probe import Stream, probe
from talkface.pipelines.media.process import finish_decoding, running, source
from talkface.pipelines.progress import OnProgress, Progress, ignore

RATE = 16_000
BLOCK = 10 * RATE
GLANCE = 30  # seconds
SAMPLE_BYTES = 4
# Fill gaps of 25 ms and more; in a downmix, keep every channel and do not clip.
RESAMPLING = {"async": 1, "min_hard_comp": 0.025, "lfe_mix_level": 1, "rematrix_maxval": 1}


class NoSoundError(UnreadableFileError):
    """The file is in order, but has no sound."""


@dataclass(frozen=True)
class Speech:
    """Mono float32 at `RATE`, kept on disk so that memory does not grow with length."""

    original: Any  # the ffmpeg-python stream that this was made from, which the video carries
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


@contextmanager
def open_speech(
    path: Path, limits: Limits = Limits(), on_progress: OnProgress = ignore, *, glance: bool = False
) -> Iterator[Speech]:
    """A `glance` decodes only the start of a long recording. It gives the length, but not the sound."""
    no_sound = NoSoundError(f"Cannot use {path.name} as audio: it has no sound.")
    if (stream := probe(path, "a:0", limits, on_progress)) is None:
        raise no_sound
    original = _as_played(path, stream, limits)
    channels = 2 if stream.layout == "stereo" else 1
    job = original.output("pipe:", format="f32le", ar=RATE, ac=channels)
    with TemporaryFile(buffering=0) as file:
        samples = 0
        with running(job) as run:
            while data := run.pipe.read(BLOCK * channels * SAMPLE_BYTES):
                block = _mono(np.frombuffer(data, "<f4").reshape(-1, channels))
                samples += len(block)
                check_seconds(path, samples / RATE, limits)
                if not np.isfinite(block).all():  # which the AAC encoder would refuse, halfway through
                    raise unreadable(path, "some of its samples are not numbers")
                _append(file, block)
                seconds = samples / RATE
                on_progress(Progress("reading the audio", seconds, max(seconds, stream.seconds)))
                if glance and GLANCE <= seconds < stream.seconds <= limits.seconds:
                    samples = round(stream.seconds * RATE)
                    break
            else:
                finish_decoding(run, path, limits)
        if not samples:
            raise no_sound
        yield Speech(original, samples, file)


def _as_played(path: Path, stream: Stream, limits: Limits) -> Any:
    """The sound as a player times it, with silence where it starts late or packets were lost."""
    sound = source(path, limits)["a:0"]
    if unplaced := re.match(r"(\d+) channels", stream.layout):  # a recorder's microphones, say
        count = int(unplaced[1])
        gains = "+".join(f"{count**-0.5:.4f}*c{channel}" for channel in range(count))
        sound = sound.filter("pan", args=f"mono|c0={gains}")
    if stream.start > 0.005:
        return sound.filter("aresample", first_pts=0, **RESAMPLING)
    # Where joined recordings change format, ffmpeg starts the filters anew: `first_pts` would pad from zero
    # again. So here only the small offset of a codec's delay is taken out.
    return sound.filter("asetpts", "PTS-STARTPTS*lt(STARTT,0.2)").filter("aresample", **RESAMPLING)


def _append(file: IO[bytes], block: Floats) -> None:
    try:
        block.tofile(file)
    except OSError as error:
        raise OutputError(f"Cannot keep the audio in {gettempdir()}: the disk is full.") from error


def _mono(block: Floats) -> Floats:
    """[samples, 1 or 2] -> [samples]"""
    left, right = block[:, 0], block[:, -1]
    mid, side = (left + right) / 2, (left - right) / 2
    # A miswired microphone records one channel upside down, and their sum is silence.
    return side if np.square(side).sum() > 10 * np.square(mid).sum() else mid
