"""Changes the length of footage, by cutting it, slowing it or playing its end back and forth."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from itertools import chain, count, cycle, pairwise
from math import inf
from tempfile import TemporaryFile, gettempdir
from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Doubles, Image, Integers
from talkface.pipelines.errors import OutputError, os_errors_as
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.video.decode import Video, read_frames, read_native_frames
from talkface.pipelines.media.video.yuv import Frame, samples_of

TIME_SLACK_SECONDS = 1e-3  # Containers round their times.
MAX_LOOP_SECONDS = 10  # No more of the footage is played backwards.
MAX_LOOP_BYTES = 2**31  # No more of it is spooled to disk.
MIN_SEEK_SECONDS = 2  # A frame that is nearer the start is reached by decoding.
MAX_HOLD_SECONDS = 0.25  # Footage that is extended by no more than this keeps its closing fade.


class Timeline(NamedTuple):
    frames: Integers  # For each frame of the result, this is the index of the footage's frame.
    times: Doubles  # Each frame of the result is shown at this time, in seconds.


def plan_timeline(
    times: Doubles, loop: range, frame_bytes: int, frame_seconds: float, seconds: float
) -> Timeline:
    """Plans `seconds` of footage that has frames at `times`.

    Footage that is too short turns back at the end of `loop`, so that a closing fade is left out.
    """
    last = len(times) - 1
    extra = max(0, round((seconds - times[last]) / frame_seconds) - 1)
    steps = np.arange(1, extra + 1)
    if loop.stop <= last and extra * frame_seconds <= MAX_HOLD_SECONDS:
        loop = range(last, last + 1)
    looped = np.resize(_back_and_forth(loop, frame_bytes, frame_seconds), len(times) + extra - loop.stop)
    frames = np.concatenate([np.arange(loop.stop), looped])
    times = np.concatenate([times, times[last] + steps * frame_seconds])
    total = max(1, int(np.searchsorted(times, seconds - frame_seconds / 4)))
    return Timeline(frames[:total], times[:total])


def slow_timeline(
    timeline: Timeline, delay_at: Callable[[Doubles], Doubles], frame_seconds: float
) -> Timeline:
    """Repeats frames so that each is shown as much later as `delay_at` says for its time.

    The frame rate stays the same, so that a new mouth still moves smoothly where the picture is slow.
    """
    edges = np.append(timeline.times, timeline.times[-1] + frame_seconds)
    added_before = np.round(delay_at(edges) / frame_seconds).astype(int)
    rows = np.repeat(np.arange(len(timeline.frames)), 1 + np.diff(added_before))
    added = added_before[0] + np.arange(len(rows)) - rows
    return Timeline(timeline.frames[rows], timeline.times[rows] + added * frame_seconds)


def _back_and_forth(loop: range, frame_bytes: int, frame_seconds: float) -> Integers:
    """Returns the frames that follow the loop's last one: back, and then forth to it again."""
    span = min(len(loop) - 1, int(MAX_LOOP_SECONDS / frame_seconds), MAX_LOOP_BYTES // frame_bytes)
    period = max(2 * span, 1)
    return loop[-1] - span + np.abs(np.arange(1, period + 1) % period - span)


def read_timeline(video: Video, timeline: Timeline, limits: Limits) -> Generator[tuple[int, Frame]]:
    """Yields each frame's index in the footage, and the frame. Frames that come round again wait on disk."""
    starts = np.flatnonzero(np.diff(timeline.frames, prepend=-1))
    distinct, holds = timeline.frames[starts], np.diff(starts, append=len(timeline.frames))
    forward_count = int(distinct.max()) + 1
    repeats = distinct[forward_count:]
    first_spooled = int(repeats.min(initial=forward_count))
    with closing(_play(video, forward_count, repeats.tolist(), first_spooled, limits)) as frames:
        for (frame, image), hold in zip(frames, holds):
            for _ in range(hold - 1):
                yield frame, image.copy()  # Later stages draw on the frames that they are given.
            yield frame, image


def read_looped(
    video: Video, times: Doubles, loop: range, size: tuple[int, int], fps: float, limits: Limits
) -> Generator[tuple[int, Frame]]:
    """Yields the footage's frames and their indices without end, resampled to `fps`."""
    repeats = _back_and_forth(loop, 3 * size[0] * size[1], video.frame_seconds)
    ends = chain(times[1:], count(times[-1] + video.frame_seconds, video.frame_seconds))
    yielded = 0
    with closing(_play(video, loop.stop, cycle(repeats.tolist()), int(repeats.min()), limits)) as frames:
        for numbered_frame, end in zip(frames, ends):
            while (yielded + 0.5) / fps < end:
                yield numbered_frame
                yielded += 1


def _play(
    video: Video, forward_count: int, repeats: Iterable[int], first_spooled: int, limits: Limits
) -> Generator[tuple[int, Frame]]:
    """Yields the first `forward_count` frames and then `repeats`, none of which precedes `first_spooled`."""
    with TemporaryFile() as spool:
        with closing(read_native_frames(video, limits)) as frames:
            for frame, (_, image) in zip(range(forward_count), frames):
                if frame >= first_spooled:
                    with os_errors_as(OutputError, f"Cannot keep the footage in {gettempdir()}"):
                        spool.write(samples_of(image).data)
                yield frame, image
        for frame in repeats:
            image = image.copy()
            spool.seek((frame - first_spooled) * samples_of(image).nbytes)
            spool.readinto(samples_of(image).data)
            yield frame, image


def read_repeating(video: Video, times: Iterable[float], limits: Limits) -> Generator[Image]:
    """Yields the frame on show at each of the rising `times`, when the video restarts each time it ends."""
    times = iter(times)
    if (first_time := next(times, None)) is None:
        return
    with closing(_repeat(video, limits, first_time)) as frames:
        spans, until = pairwise(frames), -inf
        for seconds in chain([first_time], times):
            while until <= seconds + TIME_SLACK_SECONDS:
                (_, image), (until, _) = next(spans)
            yield image


def _repeat(video: Video, limits: Limits, first_time: float) -> Generator[tuple[float, Image]]:
    """Yields frames and their times without end, from `first_time` or a little before it."""
    period = max(video.seconds - video.start, TIME_SLACK_SECONDS)
    start = first_time // period * period
    seek_seconds = video.start + first_time - start if first_time - start > MIN_SEEK_SECONDS else 0
    while True:
        with closing(read_frames(video, limits, exact=True, seek_seconds=seek_seconds)) as frames:
            first = next(frames)
            origin = video.start if seek_seconds else first[0]
            for seconds, image in chain([first], frames):
                yield start + seconds - origin, image
        if seconds == origin:  # The video has only one frame.
            yield inf, image
        start, seek_seconds = start + max(period, seconds - origin + TIME_SLACK_SECONDS), 0
