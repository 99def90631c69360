"""Lays music under finished speech. The music loops, ducks while there is speech, and fades out."""

from contextlib import closing
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats, smoothstep
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError
from talkface.pipelines.media.audio.buffer import AudioBuffer
from talkface.pipelines.media.audio.decode import SAMPLE_RATE, AudioTrack, open_audio, read_samples
from talkface.pipelines.media.audio.limiter import add_voice
from talkface.pipelines.media.audio.loudness import (
    OFFSET_DB,
    STEPS_PER_SECOND,
    gated_loudness,
    measure_loudness,
)
from talkface.pipelines.media.audio.mixing import MIX_RATE, trim
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.files import unreadable_error


@dataclass(frozen=True)
class MusicSettings:
    """Levels are relative to the integrated loudness of the speech, unless they are said to be otherwise."""

    ducked_db: float = -20  # This is the music's level under speech.
    open_db: float = -8  # This is its level in a long pause.
    speech_db: float = -18  # A step of the sound that is louder than this counts as speech.
    alone_lufs: float = -20  # The music has this loudness in a video without speech.
    attack_seconds: float = 0.4  # The music falls over this time, and is down when the speech starts.
    hold_seconds: float = 0.7  # It stays down this long after speech, so that it does not pump between words.
    release_seconds: float = 0.8
    fade_in_seconds: float = 0.05
    fade_out_seconds: float = 3
    max_fade_share: float = 1 / 3  # No fade or crossfade takes more of what it fades than this.
    crossfade_seconds: float = 1  # The music's end overlaps its next start by this much.
    silence_db: float = -25  # Its ends are trimmed while they are this far under its own loudness.
    spare_seconds: float = 30  # This much more than the video's length is decoded, to allow for that.


SETTINGS = MusicSettings()


def open_music(path: Path, context: Context) -> AudioTrack:
    """Opens music and decodes its start, so that a silent or damaged file is refused before any work."""
    music = open_audio(path, context)
    with closing(read_samples(trim(music, SETTINGS.spare_seconds), context.limits)) as blocks:
        if not any(isfinite(measure_loudness(block, SAMPLE_RATE)) for block in blocks):
            raise _silence_error(path)
    return music


def add_music(speech: AudioTrack | None, music: AudioTrack, seconds: float, context: Context) -> AudioTrack:
    """Returns a stereo track of `seconds`. The speech keeps its level, and sets that of the music."""
    total = round(seconds * MIX_RATE)
    voice = (
        AudioBuffer.decode(trim(speech, seconds), MIX_RATE, 2, context)
        if speech
        else AudioBuffer(MIX_RATE, 2)
    )
    loop = _Loop(music, seconds, context)
    levels = _music_levels(voice.powers(), int(seconds * STEPS_PER_SECOND) + 1) - loop.lufs
    fade_out = min(SETTINGS.fade_out_seconds, SETTINGS.max_fade_share * seconds)
    bed = AudioBuffer(MIX_RATE, 2)
    for start, stop in bed.block_bounds(0, total):
        times = np.arange(start, stop) / MIX_RATE
        gains = np.interp(times * STEPS_PER_SECOND - 0.5, np.arange(len(levels)), 10 ** (levels / 20))
        if times[0] < SETTINGS.fade_in_seconds or times[-1] > seconds - fade_out:
            gains *= smoothstep(times, 0, SETTINGS.fade_in_seconds) * smoothstep(
                times, seconds, seconds - fade_out
            )
        bed.write(start, loop.read(start, stop) * gains.astype(np.float32)[:, None])
        context.report(Stage.MIXING, start / MIX_RATE, seconds)
    add_voice(voice, bed, 1, context)  # The limiter acts on what is added, which here is the music.
    return voice.as_track()


class _Loop:
    """Music without the silence at its ends, repeated for ever with a crossfade at each join."""

    def __init__(self, music: AudioTrack, seconds: float, context: Context) -> None:
        self._sound = AudioBuffer.decode(trim(music, seconds + SETTINGS.spare_seconds), MIX_RATE, 2, context)
        powers = self._sound.powers()
        self.lufs = gated_loudness(powers)
        if not isfinite(self.lufs):
            raise _silence_error(music.path)
        audible = np.flatnonzero(powers > _power(self.lufs + SETTINGS.silence_db))
        step = MIX_RATE // STEPS_PER_SECOND
        self._first = int(audible[0]) * step
        length = min((int(audible[-1]) + 1) * step, self._sound.samples) - self._first
        self._overlap = round(min(SETTINGS.crossfade_seconds * MIX_RATE, SETTINGS.max_fade_share * length))
        self._period = length - self._overlap

    def read(self, start: int, stop: int) -> Floats:
        """Returns [samples, 2] from sample `start` to sample `stop` of the endless music."""
        parts = []
        while start < stop:
            repeat, offset = divmod(start, self._period)
            first, count = self._first + offset, min(stop - start, self._period - offset)
            part = self._sound.read(first, first + count)
            if repeat and (shared := min(self._overlap - offset, count)) > 0:
                angles = np.pi / 2 * np.arange(offset, offset + shared)[:, None] / self._overlap
                ending = self._sound.read(first + self._period, first + self._period + shared)
                part[:shared] = part[:shared] * np.sin(angles) + ending * np.cos(angles)
            parts.append(part)
            start += count
        return np.concatenate(parts)


def _music_levels(speech_powers: Doubles, steps: int) -> AnyFloats:
    """Returns the music's loudness in LUFS at each step, given the `weighted_powers` of the speech."""
    speech_lufs = gated_loudness(speech_powers)
    if not isfinite(speech_lufs):
        return np.full(steps, SETTINGS.alone_lufs)
    is_speech = np.pad(speech_powers > _power(speech_lufs + SETTINGS.speech_db), (0, steps))[:steps]
    attack, hold, release = (
        round(seconds * STEPS_PER_SECOND)
        for seconds in (SETTINGS.attack_seconds, SETTINGS.hold_seconds, SETTINGS.release_seconds)
    )
    # Each step of speech pulls the music down by this envelope, which starts before it.
    envelope = np.r_[np.linspace(0, 1, attack), np.ones(1 + 1 + hold), np.linspace(1, 0, release)]
    nearby = sliding_window_view(np.pad(is_speech, (hold + release, attack + 1)), len(envelope))
    ducking = (nearby * envelope[::-1]).max(axis=1)
    return speech_lufs + SETTINGS.open_db + ducking * (SETTINGS.ducked_db - SETTINGS.open_db)


def _silence_error(path: Path) -> InputError:
    return unreadable_error(
        path, f"the music is silent, or starts with over {SETTINGS.spare_seconds:g} s of silence"
    )


def _power(lufs: float) -> float:
    return 10 ** ((lufs - OFFSET_DB) / 10)
