"""Mixes the sound of slides that are videos into a presentation's speech."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from talkface.pipelines.arrays import Doubles
from talkface.pipelines.context import Context
from talkface.pipelines.media.audio.buffer import AudioBuffer
from talkface.pipelines.media.audio.decode import NoAudioError, open_audio
from talkface.pipelines.media.audio.limiter import add_voice
from talkface.pipelines.media.video.decode import Video
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.tts.loudness import TARGET_LUFS

MAX_GAIN_DB = 10  # A screen recording may hold only hiss, which must not be made as loud as speech.
DUCKED_DB = -20  # The video's sound is lowered by this much under speech.
DUCKING_SECONDS = (0.5, 1)  # It is low within the first distance of a line, and back up at the second.


def add_slide_sounds(
    speech: AudioBuffer, lines: Sequence[Line], videos: Iterable[tuple[float, Video]], context: Context
) -> None:
    """Adds each video's sound in place, from the time that comes with it, and as loud as the speech."""
    sounds = AudioBuffer(speech.rate, speech.channels)
    for start_seconds, video in videos:
        with suppress(NoAudioError):
            sound = AudioBuffer.decode(open_audio(video.path, context), speech.rate, speech.channels, context)
            gain_db = min(TARGET_LUFS - sound.loudness(), MAX_GAIN_DB)
            first, last = (round(seconds * speech.rate) for seconds in (video.start, video.seconds))
            offset = round(start_seconds * speech.rate) - first
            for start, stop in sound.block_bounds(first, last):
                times = np.arange(start + offset, stop + offset) / speech.rate
                ducking_db = np.interp(_seconds_to_nearest(lines, times), DUCKING_SECONDS, (DUCKED_DB, 0))
                sounds.write(
                    start + offset, sound.read(start, stop) * 10 ** ((gain_db + ducking_db[:, None]) / 20)
                )
    add_voice(speech, sounds, 1, context)


def _seconds_to_nearest(lines: Sequence[Line], times: Doubles) -> Doubles:
    """Returns how far each time is from any line, or a negative number inside one. The lines are in order."""
    starts = np.array([*(line.start for line in lines), np.inf])
    ends = np.array([-np.inf, *(line.end for line in lines)])
    following = np.searchsorted(starts, times)
    return np.minimum(starts[following] - times, times - ends[following])
