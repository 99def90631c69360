"""Makes audio follow a time map at its own pitch, by waveform-similarity overlap-add (WSOLA).

ffmpeg's atempo is not used, because it keeps neither the exact length nor the samples at each end.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.media.audio.buffer import AudioBuffer

CROSSFADE_SECONDS = 0.04
SEARCH_SECONDS = 0.02  # A grain may come from this far to either side of its place in the map.
MAX_ROUNDING_SAMPLES = 1  # A span whose length changes by no more than this is copied.
EPSILON = 1e-12


def follow_time_map(sound: AudioBuffer, knots: Sequence[tuple[float, float]]) -> AudioBuffer:
    """Returns the sound with each knot's source time moved to its output time. Both are in seconds.

    Spans that keep their length keep their samples, and so does all that follows the last knot.
    """
    points = [(0, 0), *((round(source * sound.rate), round(output * sound.rate)) for source, output in knots)]
    if all(source == output for source, output in points):
        return sound
    rest = max(sound.samples - points[-1][0], 0)
    points.append((points[-1][0] + rest, points[-1][1] + rest))
    result = AudioBuffer(sound.rate, sound.channels)
    for (start, output_start), (stop, output_stop) in pairwise(points):
        for block in _stretch(sound, start, stop, output_stop - output_start):
            result.write(result.samples, block)
    return result


def _stretch(sound: AudioBuffer, start: int, stop: int, length: int) -> Iterator[Floats]:
    """Yields `length` samples, which follow on from those before `start` and lead into those from `stop`."""
    if abs(length - (stop - start)) <= MAX_ROUNDING_SAMPLES or not length:
        yield from (sound.read(*bounds) for bounds in sound.block_bounds(start, start + length))
        return
    count = max(round(length / sound.rate / CROSSFADE_SECONDS), 1)
    edges = np.linspace(0, length, count + 1).round().astype(int).tolist()
    search, position = round(SEARCH_SECONDS * sound.rate), start
    for first, last in pairwise(edges):
        size = last - first
        outgoing = sound.read(position, position + size)
        if last == length:
            position = stop
        else:
            # Grains stay inside the span, because the sound around a retake still has the old voice.
            ideal = start + (stop - start) * last // length
            earliest = max(min(ideal - search, stop - size - 2 * search), start + size)
            position = earliest + _best_offset(outgoing, sound.read(earliest - size, earliest + 2 * search))
        yield _crossfade(outgoing, sound.read(position - size, position))


def _best_offset(grain: Floats, region: Floats) -> int:
    """Returns the offset in `region` at which the normalised cross-correlation with `grain` is highest."""
    size = 1 << len(region).bit_length()
    spectrum = np.fft.rfft(region, size, axis=0) * np.fft.rfft(grain, size, axis=0).conj()
    correlation = np.fft.irfft(spectrum.sum(axis=1))[: len(region) - len(grain) + 1]
    totals = np.append(0, np.square(region, dtype=np.float64).sum(axis=1).cumsum())
    return int(np.argmax(correlation / np.sqrt(totals[len(grain) :] - totals[: -len(grain)] + EPSILON)))


def _crossfade(outgoing: Floats, incoming: Floats) -> Floats:
    """Crossfades at constant power, however alike the two are, so that noise does not flutter."""
    fade = np.linspace(0, 1, len(outgoing), dtype=np.float32)[:, None]
    norms = float(np.linalg.norm(outgoing) * np.linalg.norm(incoming))
    similarity = max(float(np.sum(outgoing * incoming)) / (norms + EPSILON), 0)
    power = 1 - 2 * (1 - similarity) * fade * (1 - fade)
    return (outgoing + fade * (incoming - outgoing)) / np.sqrt(power)
