"""Removes the speech from all of a sound, or from one range of it, and measures how loud it was."""

import numpy as np

from talkface.pipelines.arrays import Doubles
from talkface.pipelines.context import Context
from talkface.pipelines.media.audio.buffer import AudioBuffer
from talkface.pipelines.media.audio.fades import fade_within
from talkface.pipelines.media.audio.loudness import gated_loudness, weighted_powers
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.prefetch import read_ahead
from talkface.pipelines.speech.separation.detection import speech_gate
from talkface.pipelines.speech.separation.room_tone import lost_room_tone, noise_floor
from talkface.pipelines.speech.separation.separator import Separator
from talkface.pipelines.speech.separation.spectrum import (
    FRAMES_PER_SECOND,
    HOPS_PER_WINDOW,
    frame_bounds,
    hop_samples,
    istft,
    stft,
)

NEARBY_CHUNKS = 2  # A range may be too short to measure, so this many more chunks of speech are measured.
ROOM_TONE_FRAMES = 10 * FRAMES_PER_SECOND  # The room tone is measured this far around a range's start.


def remove_speech(sound: AudioBuffer, context: Context, span: tuple[float, float] | None = None) -> float:
    """Removes the speech in place, and returns its loudness in LUFS, or minus infinity if there was none.

    With `span`, in seconds, only that range changes, and its room tone is made whole again.
    Samples away from speech keep their exact values.
    """
    separator, rate = Separator(sound, speech_gate(sound.as_track(), context)), sound.rate
    selected = separator.chunks_with_speech()
    start, stop, floor = 0, sound.samples, None
    if span:
        start, stop = round(span[0] * rate), min(round(span[1] * rate), stop)
        frame = start // hop_samples(rate)
        selected = _nearest_chunks(selected, frame, stop // hop_samples(rate) + HOPS_PER_WINDOW)
        around = sound.read(*frame_bounds(frame - ROOM_TONE_FRAMES, frame + ROOM_TONE_FRAMES, rate))
        floor = noise_floor(stft(around, rate))
    powers: list[Doubles] = [np.zeros(0)]
    context.report(Stage.SEPARATING, 0, sound.seconds)
    # A chunk is changed only after the next, whose context overlaps it, has been read.
    for index, chunk in enumerate(read_ahead(map(separator.separate, selected), 1)):
        removed = istft(chunk.spectrum * chunk.voice_mask, rate)
        powers.append(weighted_powers(removed, rate))
        if floor is not None:
            removed -= istft(lost_room_tone(chunk, floor, rate), rate)
            removed = fade_within(removed, chunk.start, start, stop, rate)
        first, last = max(chunk.start, start), min(chunk.start + len(removed), stop)
        if first < last:
            sound.write(first, sound.read(first, last) - removed[first - chunk.start : last - chunk.start])
        context.report(Stage.SEPARATING, sound.seconds * (index + 1) / len(selected), sound.seconds)
    return gated_loudness(np.concatenate(powers))


def _nearest_chunks(chunks: list[range], first: int, last: int) -> list[range]:
    """Returns the chunks that reach into frames `first` to `last` and the nearest others, in order."""

    def distance(frames: range) -> int:
        return max(frames.start - last, first - frames.stop)

    count = sum(distance(frames) <= 0 for frames in chunks) + NEARBY_CHUNKS
    return sorted(sorted(chunks, key=distance)[:count], key=lambda frames: frames.start)
