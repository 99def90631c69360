"""A rendered video that has not been written yet, and the joining of several into one."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Generic, TypeVar

import numpy as np

from talkface.pipelines.arrays import Doubles
from talkface.pipelines.errors import InputError
from talkface.pipelines.media.audio.decode import AudioTrack
from talkface.pipelines.media.audio.mixing import join_tracks
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.media.video.chapters import Chapter
from talkface.pipelines.media.video.yuv import Frame, to_rgb
from talkface.pipelines.runtime.cache import CacheEntry
from talkface.pipelines.speech.lines import Line

ResultT = TypeVar("ResultT", covariant=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class Clip(Generic[ResultT]):
    """All times are in seconds from the clip's start."""

    frames: Generator[Frame]  # Each frame is rendered when it is read, so they can be read only once.
    times: Doubles  # [frames]: when each frame is shown.
    seconds: float
    fps: float  # For footage, whose frames may be unevenly spaced, this is the average.
    size: tuple[int, int]  # Width and height, in pixels.
    audio: AudioTrack | None = None
    lines: Sequence[Line] = ()  # These are known for a script, and for a recording that is captioned.
    chapters: Sequence[Chapter] = ()
    has_alpha: bool = False  # Whether the frames are RGBA, with premultiplied alpha.
    is_footage: bool = False  # Footage keeps its frame times, and is marked as edited and not as generated.
    caption_boxes: Iterable[Box] | None = None  # Where captions may go on each frame, read in step with them.
    cache_entry: CacheEntry | None = None  # Its encoded frames are kept here, if it is a part of another.
    # If it was joined from clips that all have a cache entry, these are they. They are written in place of
    # `frames`, so whatever is to be drawn on it must be drawn on them.
    parts: Sequence["Clip[object]"] = ()
    result: ResultT  # This is what the caller is told about the render, such as its seed.


@contextmanager
def concatenate(clips: Sequence[Clip[ResultT]]) -> Iterator[Clip[list[ResultT]]]:
    """Joins clips end to end, with their audio, lines and chapters. A clip without audio is silent."""
    joined = join_frames(clips)
    with join_tracks([(clip.audio, clip.seconds) for clip in clips]) as audio, closing(joined.frames):
        yield replace(joined, audio=audio)


def join_frames(clips: Sequence[Clip[ResultT]]) -> Clip[list[ResultT]]:
    """Joins clips end to end, with their lines and chapters but without their audio."""
    first, is_footage = clips[0], any(clip.is_footage for clip in clips)
    if any((clip.size, clip.has_alpha) != (first.size, first.has_alpha) for clip in clips):
        raise InputError("Clips can be joined only if they have one size, and all or none are transparent.")
    if not is_footage and any(clip.fps != first.fps for clip in clips):
        raise InputError("Clips of portraits can be joined only if they have one frame rate.")
    *starts, seconds = accumulate((clip.seconds for clip in clips), initial=0.0)
    timed_clips = list(zip(starts, clips))
    return Clip(
        frames=_chain_frames(clips),
        times=np.concatenate([start + clip.times for start, clip in timed_clips]),
        seconds=seconds,
        fps=clips[-1].fps,  # The encoder takes the last frame's duration from it.
        size=first.size,
        lines=[line.shifted(start) for start, clip in timed_clips for line in clip.lines],
        chapters=[
            Chapter(start + chapter.start, start + chapter.end, chapter.title)
            for start, clip in timed_clips
            for chapter in clip.chapters
        ],
        has_alpha=first.has_alpha,
        is_footage=is_footage,
        parts=clips if all(clip.cache_entry for clip in clips) else (),
        result=[clip.result for clip in clips],
    )


def _chain_frames(clips: Sequence[Clip[object]]) -> Generator[Frame]:
    """Converts YUV frames, because clips can differ in their colour spaces and a file has only one."""
    for clip in clips:
        with closing(clip.frames):
            yield from map(to_rgb, clip.frames)
