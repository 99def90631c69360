"""Trims, retimes, mixes and joins audio tracks."""

import wave
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import ffmpeg

from talkface.pipelines.errors import OutputError, os_errors_as
from talkface.pipelines.media.audio.decode import AudioTrack, open_audio
from talkface.pipelines.media.ffmpeg_process import run_ffmpeg

MIX_RATE = 48_000  # Tracks are mixed at so many samples a second.
JOIN_BLOCK_BYTES = 2**20
MIX_FORMAT = {"sample_rates": MIX_RATE, "channel_layouts": "stereo", "sample_fmts": "fltp"}
# The old sound falls by about 18 dB under speech at a usual level, and comes back over half a second.
DUCKING = {"threshold": 0.01, "ratio": 10, "attack": 15, "release": 500}


def pad_or_trim(track: AudioTrack, seconds: float) -> AudioTrack:
    """Returns the track cut short or followed by silence, so that it lasts `seconds`."""
    stream = track.stream.filter("apad", whole_dur=seconds).filter("atrim", end=seconds)
    return replace(track, stream=stream, seconds=seconds)


def trim(track: AudioTrack, seconds: float) -> AudioTrack:
    """Returns no more than the first `seconds` of the track."""
    return replace(
        track, stream=track.stream.filter("atrim", end=seconds), seconds=min(track.seconds, seconds)
    )


def change_tempo(track: AudioTrack, speed: float) -> AudioTrack:
    """Returns the track played `speed` times as fast, at the same pitch."""
    return replace(track, stream=track.stream.filter("atempo", speed), seconds=track.seconds / speed)


def duck_under(speech: AudioTrack, old: AudioTrack) -> AudioTrack:
    """Mixes speech with the old sound, which is lowered while there is speech. Both must be equally long."""
    voice = speech.stream.filter("aformat", **MIX_FORMAT).asplit()
    background = old.stream.filter("aformat", **MIX_FORMAT)
    ducked = ffmpeg.filter([background, voice[0]], "sidechaincompress", **DUCKING)
    mixed = ffmpeg.filter([voice[1], ducked], "amix", normalize=0, duration="first")
    limited, buffers = mixed.filter("alimiter", level=0, latency=1), speech.buffers + old.buffers
    return replace(speech, stream=limited, stereo=True, mono=False, rate=MIX_RATE, buffers=buffers)


@contextmanager
def join_tracks(parts: Sequence[tuple[AudioTrack | None, float]]) -> Iterator[AudioTrack | None]:
    """Joins tracks, each trimmed or padded with silence to its number of seconds, in a temporary file.

    They are decoded one by one, so that memory and open files do not grow with their number.
    """
    if not any(track for track, _ in parts):
        yield None
        return
    # Each end is rounded from the running total, so that rounding errors do not add up.
    ends = [round(end * MIX_RATE) for end in accumulate(seconds for _, seconds in parts)]
    with TemporaryDirectory() as folder:
        path = Path(folder, "joined.wav")
        with (
            os_errors_as(OutputError, f"Cannot keep the audio in {gettempdir()}"),
            wave.open(str(path), "wb") as file,
        ):
            file.setparams((2, 2, MIX_RATE, 0, "NONE", ""))
            for (track, _), end in zip(parts, ends):
                stream = track.stream if track else ffmpeg.input("anullsrc", format="lavfi")
                padded = stream.filter("aformat", **MIX_FORMAT).filter("apad")
                job = padded.filter("atrim", end_sample=end - file.tell()).output("pipe:", format="s16le")
                with run_ffmpeg(job) as process:
                    while block := process.pipe.read(JOIN_BLOCK_BYTES):
                        file.writeframes(block)
                    if not process.finish():
                        raise OutputError(
                            "Cannot join the clips' audio: one of their tracks could not be decoded."
                        )
        yield open_audio(path)
