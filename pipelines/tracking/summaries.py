"""Reduces tracked frames to a summary of each track. Dubs, driving videos and searches share this pass."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Doubles, Image
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import fit_head_transform
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.tracking.heads import CompressedHead, HeadCrop, crop_head, frontality
from talkface.pipelines.tracking.shots import THUMBNAIL_SIZE
from talkface.pipelines.tracking.tracks import TrackedFrame

MIN_QUALITY_GAIN = 1.1  # A view replaces the best so far only if it is this many times as good.

# It scores how well a frame shows who is on the track with this number.
ViewQuality = Callable[[TrackedFrame, int], float]


class Endpoint(NamedTuple):
    """Where a track is on its first or its last frame."""

    frame: int
    seconds: float
    shot: int
    thumbnail: Image
    centre: Doubles  # [2], in the thumbnail's pixels.
    size: Doubles  # [2]: the face's width and height, in the same pixels.

    @classmethod
    def of(cls, frame: TrackedFrame, face: Face) -> "Endpoint":
        corners = face.box.reshape(2, 2) * np.divide(THUMBNAIL_SIZE, size_of(frame.image))
        centre, size = corners.mean(0), corners[1] - corners[0]
        return cls(frame.number, frame.seconds, frame.shot, frame.thumbnail, centre, size)


@dataclass
class TrackSummary:
    """What is kept of a track, or of one segment of a track."""

    number: int
    first_face: Face
    first: Endpoint
    last: Endpoint
    total_size: float = 0  # This is the sum of the face's size in pixels over its frames.
    best_quality: float = -1
    is_alone: bool = True  # No other face is ever in view beside it.
    has_next_segment: bool = False

    @property
    def frames(self) -> range:
        return range(self.first.frame, self.last.frame + 1)


class VideoTracks(NamedTuple):
    """Every track of a video, by its number. They are ordered by their start, and then largest first."""

    times: Doubles  # [frames], in seconds.
    cuts: list[int]  # These are the first frame of each shot, and then the number of frames.
    summaries: dict[int, TrackSummary]
    heads: dict[int, CompressedHead]  # These are the tracks' best views.


def view_quality(frame: TrackedFrame, number: int, cosine: float | None = None) -> float:
    """Prefers large faces that look at the camera. `cosine` is that of the head's turn, if it is known."""
    face = frame.faces[number]
    if face.mesh is None:
        return face.size * frontality(face.keypoints) ** 2
    return face.size * (fit_head_transform(face.mesh)[1][2, 2] if cosine is None else cosine) ** 4


def summarize_tracks(
    frames: Iterable[TrackedFrame],
    quality_of: ViewQuality,
    min_gain: float = MIN_QUALITY_GAIN,
    starts_segment: Callable[[TrackSummary, TrackedFrame, TrackedFrame], bool] = lambda *_: False,
) -> Iterator[tuple[TrackSummary, HeadCrop]]:
    """Yields each track with its best view as soon as it ends, so memory does not grow with the video.

    `starts_segment` may split a track. It is given the summary so far, the previous frame and the new one.
    """
    current: dict[int, TrackSummary] = {}
    heads: dict[int, HeadCrop] = {}
    previous = None
    for frame in frames:
        for number in current.keys() - frame.faces.keys():
            yield current.pop(number), heads.pop(number)
        for number, face in frame.faces.items():
            if previous and number in current and starts_segment(current[number], previous, frame):
                current[number].has_next_segment = True
                yield current.pop(number), heads.pop(number)
            endpoint = Endpoint.of(frame, face)
            summary = current.setdefault(number, TrackSummary(number, face, endpoint, endpoint))
            summary.last = endpoint
            summary.total_size += face.size
            summary.is_alone &= len(frame.faces) == 1
            if (quality := quality_of(frame, number)) > min_gain * summary.best_quality:
                summary.best_quality, heads[number] = quality, crop_head(frame.image, face)
        previous = frame
    yield from ((summary, heads[number]) for number, summary in current.items())


def collect_tracks(frames: Iterable[TrackedFrame], quality_of: ViewQuality = view_quality) -> VideoTracks:
    """Summarizes every track, for callers that must see them all before they can tell who is who."""
    times, cuts = array("d"), [0]

    def recorded() -> Iterator[TrackedFrame]:
        for frame in frames:
            times.append(frame.seconds)
            if frame.is_cut:
                cuts.append(frame.number)
            yield frame

    summaries, heads = [], {}
    for summary, head in summarize_tracks(recorded(), quality_of):
        summaries.append(summary)
        heads[summary.number] = CompressedHead(head.to_jpeg(), head.keypoints)
    summaries.sort(key=lambda summary: (summary.first.frame, -summary.first_face.size))
    by_number = {summary.number: summary for summary in summaries}
    return VideoTracks(np.array(times), [*cuts, len(times)], by_number, heads)
