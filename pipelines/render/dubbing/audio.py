"""Mixes the audio track of a dub, from the new speech and whatever is kept of the footage's sound."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from math import isfinite
from pathlib import Path
from typing import NamedTuple

import numpy as np

from talkface.pipelines.context import Context
from talkface.pipelines.errors import UnreadableFileError
from talkface.pipelines.media.audio.buffer import AudioBuffer
from talkface.pipelines.media.audio.decode import AudioTrack, NoAudioError, open_audio
from talkface.pipelines.media.audio.fades import fade_within
from talkface.pipelines.media.audio.limiter import add_voice
from talkface.pipelines.media.audio.mixing import duck_under, pad_or_trim
from talkface.pipelines.media.audio.stretching import follow_time_map
from talkface.pipelines.media.video.decode import Video
from talkface.pipelines.options.video import DubOptions
from talkface.pipelines.render.dubbing.cache import DubCache
from talkface.pipelines.runtime.background import run_in_background
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.separation.removal import remove_speech
from talkface.pipelines.speech.timing import Timing

# An old voice is no guide to the new one's loudness if it is this faint, or this far under the other sound.
MIN_OLD_VOICE_LUFS = -50
MAX_UNDER_BACKGROUND_DB = 10
# The new voice is then raised, if need be, to this far over the other sound, but no further than the limit.
OVER_BACKGROUND_DB = 6
MAX_RAISED_LUFS = -12


class Separated(NamedTuple):
    """The footage's sound without its voices."""

    sound: AudioBuffer
    voice_lufs: float  # This is how loud they were.


def separate(video: Video, cache: DubCache, context: Context) -> Separated | None:
    """Separates the whole sound, which needs nothing from the new speech. Returns None if there is none."""
    if saved := cache.load("separated", _read_separated):
        return saved
    try:
        old = open_audio(video.path, context)
    except UnreadableFileError:  # The mix decides whether this matters.
        return None
    sound = AudioBuffer.decode(old, old.rate, 1 if old.mono else 2, context)
    separated = Separated(sound, remove_speech(sound, context))
    cache.save("separated", partial(_write_separated, separated))
    return separated


def _write_separated(separated: Separated, path: Path) -> None:
    sound = separated.sound
    with path.open("wb") as file:
        np.save(file, [sound.rate, sound.channels, sound.samples, separated.voice_lufs])
        for bounds in sound.block_bounds(0, sound.samples):
            np.save(file, sound.read(*bounds))


def _read_separated(path: Path) -> Separated:
    with path.open("rb") as file:
        rate, channels, samples, voice_lufs = np.load(file).tolist()
        sound = AudioBuffer(int(rate), int(channels))
        while sound.samples < samples:
            sound.write(sound.samples, np.load(file))
    return Separated(sound, voice_lufs)


@contextmanager
def prepare_dub_audio(
    speech: Speech, video: Video, options: DubOptions, context: Context, separated: Separated | None = None
) -> Iterator[Callable[[float], AudioTrack]]:
    """Starts mixing on another thread, and yields a function that waits for a track of so many seconds.

    The track can still be used after the block has ended. `separated` is the result of `separate`, if that
    has been run already. It is only for timed lines, whose voices are mono, and it is mixed into in place.
    """
    with run_in_background(partial(_mix, speech, video, options, separated), context) as result:

        def finish(seconds: float) -> AudioTrack:
            track, ducked = result()
            track = pad_or_trim(track, seconds)
            return duck_under(track, pad_or_trim(ducked, seconds)) if ducked else track

        yield finish


def _mix(
    speech: Speech, video: Video, options: DubOptions, separated: Separated | None, context: Context
) -> tuple[AudioTrack, AudioTrack | None]:
    """Returns the track with the new speech, and any sound that is still to be ducked under it."""
    new, timing = speech.original, speech.timing
    if not timing and (not (options.keep_music or options.keep_sound) or video.path.samefile(new.path)):
        return new, None
    try:
        old = open_audio(video.path, context)
    except UnreadableFileError as error:
        if isinstance(error, NoAudioError) or options.keep_music is False:
            return new, None
        raise
    if options.keep_sound and not timing:
        return new, old
    # A retake keeps the recording's format. Otherwise, poor old sound must not make the new voice poor.
    tracks = [old] if timing and timing.retake else [old, new]
    rate, channels = max(track.rate for track in tracks), 1 if all(track.mono for track in tracks) else 2
    if separated:
        sound, old_voice_lufs = separated
        if sound.rate != rate:
            sound = AudioBuffer.decode(sound.as_track(), rate, channels, context)
    else:
        sound = AudioBuffer.decode(old, rate, channels, context)
        if options.keep_sound:
            return new, _in_step(sound, timing).as_track()
        old_voice_lufs = remove_speech(sound, context, timing.retake if timing else None)
    sound = AudioBuffer(rate, channels) if options.keep_music is False else _in_step(sound, timing)
    voice = AudioBuffer.decode(new, rate, channels, context)
    if timing and timing.retake:
        _confine(voice, *map(timing.time_map.to_output, timing.retake))
    gain_db = _voice_gain_db(voice.loudness(), old_voice_lufs, sound.loudness())
    add_voice(sound, voice, 10 ** (gain_db / 20), context)
    return sound.as_track(), None


def _in_step(sound: AudioBuffer, timing: Timing | None) -> AudioBuffer:
    """Returns the footage's sound, slowed wherever its picture is."""
    if not timing:
        return sound
    return follow_time_map(sound, list(zip(timing.time_map.source, timing.time_map.output)))


def _confine(voice: AudioBuffer, start: float, end: float) -> None:
    """Fades a retake's voice in and out, because a recording may start or stop in the middle of a sound."""
    limits = round(start * voice.rate), min(round(end * voice.rate), voice.samples)
    for first, last in voice.block_bounds(0, voice.samples):
        voice.write(first, fade_within(voice.read(first, last), first, *limits, voice.rate))


def _voice_gain_db(new_lufs: float, old_lufs: float, background_lufs: float) -> float:
    """Returns the gain that gives the new voice the old one's loudness, or else keeps it audible."""
    if not isfinite(new_lufs):
        return 0
    if old_lufs >= max(MIN_OLD_VOICE_LUFS, background_lufs - MAX_UNDER_BACKGROUND_DB):
        return old_lufs - new_lufs
    return max(min(background_lufs + OVER_BACKGROUND_DB, MAX_RAISED_LUFS) - new_lufs, 0)
