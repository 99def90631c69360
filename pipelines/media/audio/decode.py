"""Decodes the sound of any audio or video file."""

import re
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.errors import UnreadableFileError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.ffmpeg_process import ffmpeg_input, run_decoder
from talkface.pipelines.media.header import read_header
from talkface.pipelines.media.probe import StreamInfo, check_loss, probe
from talkface.pipelines.runtime.files import check_seconds, unreadable_error

SAMPLE_RATE = 16_000  # The speech networks take so many samples a second.
BLOCK_SAMPLES = 10 * SAMPLE_RATE
SAMPLE_BYTES = 4  # Samples are float32.
MIN_LATE_START_SECONDS = 0.005  # A track that starts later than this is preceded by silence.
INVERTED_ENERGY_RATIO = 10  # A channel is inverted if the difference has so many times the sum's energy.
# Fill gaps of 25 ms and more; in a downmix, keep every channel and do not clip.
RESAMPLING = {"async": 1, "min_hard_comp": 0.025, "lfe_mix_level": 1, "rematrix_maxval": 1}


class NoAudioError(UnreadableFileError):
    """The file is in order, but has no sound."""


@dataclass(frozen=True)
class AudioTrack:
    """Audio that has been checked and not yet decoded. Filters can be added to its `stream`."""

    path: Path
    stream: Any  # This ffmpeg-python stream has the file's own sample rate and channels.
    seconds: float  # The length is measured from the packets, so decoding may trim a little.
    stereo: bool
    packet_seconds: float
    rate: int  # Samples a second.
    mono: bool
    buffers: tuple[object, ...] = ()  # The stream reads their temporary files, which go when they do.


def open_audio(path: Path, context: Context = Context()) -> AudioTrack:
    """Opens the default audio track without decoding it.

    A file that is cut off, too long or without sound is refused.
    """
    header = read_header(path, context.limits)
    track = header.audio
    if not track or not (info := probe(path, str(track.index), context)):
        raise _no_audio_error(path)
    stream = _align_to_timestamps(ffmpeg_input(path, context.limits)[str(track.index)], info)
    if delay := header.delay(track):
        stream = stream.filter("adelay", delays=f"{1000 * delay:.3f}", all=1)
    stereo, mono = info.layout == "stereo", info.layout == "mono"
    return AudioTrack(path, stream, info.seconds + delay, stereo, info.packet_seconds, info.sample_rate, mono)


def read_samples(track: AudioTrack, limits: Limits = Limits()) -> Generator[Floats]:
    """Yields blocks of mono samples at `SAMPLE_RATE`."""
    with closing(read_channels(track, SAMPLE_RATE, 2 if track.stereo else 1, limits)) as blocks:
        yield from map(_downmix, blocks)


def read_channels(track: AudioTrack, rate: int, channels: int, limits: Limits) -> Generator[Floats]:
    """Yields blocks [samples, channels] at `rate`."""
    samples = 0
    job = track.stream.output("pipe:", format="f32le", ar=rate, ac=channels)
    with run_decoder(job, track.path, limits) as process:
        while data := process.pipe.read(BLOCK_SAMPLES * channels * SAMPLE_BYTES):
            block = np.frombuffer(data, "<f4").reshape(-1, channels)
            samples += len(block)
            check_seconds(track.path, samples / rate, limits)
            if not np.isfinite(block).all():  # The AAC encoder would refuse these halfway through a video.
                raise unreadable_error(track.path, "some of its samples are not numbers")
            check_loss(track.path, process.lost_packets * track.packet_seconds, track.seconds)
            yield block
    check_loss(track.path, process.lost_packets * track.packet_seconds, track.seconds)
    if not samples:
        raise _no_audio_error(track.path)


def _no_audio_error(path: Path) -> NoAudioError:
    return NoAudioError(f"Cannot use {path.name} as audio: it has no sound.")


def _align_to_timestamps(stream: Any, info: StreamInfo) -> Any:
    """Times the audio as a player does, with silence where it starts late or where packets were lost."""
    if unlabelled := re.match(r"(\d+) channels", info.layout):  # These may be a recorder's microphones.
        count = int(unlabelled[1])
        gains = "+".join(f"{count**-0.5:.4f}*c{channel}" for channel in range(count))
        stream = stream.filter("pan", args=f"mono|c0={gains}")
    if info.start > MIN_LATE_START_SECONDS:
        return stream.filter("aresample", first_pts=0, **RESAMPLING)
    # Where joined recordings change format, ffmpeg starts the filters anew: `first_pts` would pad from zero
    # again. So here only the small offset of a codec's delay is taken out.
    return stream.filter("asetpts", "PTS-STARTPTS*lt(STARTT,0.2)").filter("aresample", **RESAMPLING)


def _downmix(block: Floats) -> Floats:
    """Mixes audio [samples, 1 or 2] down to mono [samples]."""
    left, right = block[:, 0], block[:, -1]
    mid, side = (left + right) / 2, (left - right) / 2
    # A miswired microphone records one channel inverted, and the sum of the two is silence.
    return side if np.square(side).sum() > INVERTED_ENERGY_RATIO * np.square(mid).sum() else mid
