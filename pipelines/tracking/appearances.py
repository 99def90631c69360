"""Finds when one person appears in a video, from a few embeddings of each track."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from talkface.pipelines.arrays import Floats
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.tracking.heads import HeadCrop, crop_head, frontality
from talkface.pipelines.tracking.summaries import TrackSummary, summarize_tracks
from talkface.pipelines.tracking.tracks import TrackedFrame

SEARCH_FPS = 5  # An appearance starts and ends halfway between two frames, so it is right to 0.1 s.
HALF_FRAME_SECONDS = 0.5 / SEARCH_FPS
MAX_GAP_SECONDS = 1.5 / SEARCH_FPS  # A face may be missed on one frame without ending an appearance.
MAX_SEGMENT_SECONDS = 4  # Tracks are split into segments, and the best view of each is embedded.
MIN_FRAME_CORRELATION = 0.75  # If a head is less like itself one frame later, a cut may have been missed.
MIN_FRONTALITY = 0.6  # Only views this frontal can show that a track has slipped to another person.
MAX_VIEWS = 3  # This many views stand for a track. Each is one more chance of a false match.


class Match(NamedTuple):
    start: float  # In seconds, like `end`.
    end: float
    similarity: float
    box: Floats  # This is where the face is at the start.
    portrait: bytes  # This is a JPEG of the most similar view.


class _View(NamedTuple):
    quality: float
    embedding: Floats
    head: HeadCrop


@dataclass
class _Appearance:
    """The part of a track that shows one person."""

    start: float
    box: Floats
    end: float = 0
    views: list[_View] = field(default_factory=list)  # The best comes first.


def find_person(
    frames: Iterable[TrackedFrame], person: Floats, recognizer: Recognizer, threshold: float
) -> list[Match]:
    """Returns the times at which the embedding `person` appears in frames tracked at `SEARCH_FPS`."""
    matches = []
    for appearance in _appearances(frames, recognizer):
        best = max(appearance.views, key=lambda view: recognizer.similarity(person, view.embedding))
        similarity = recognizer.similarity(person, best.embedding)
        if similarity >= min(threshold, recognizer.threshold):
            start, end = max(appearance.start - HALF_FRAME_SECONDS, 0), appearance.end + HALF_FRAME_SECONDS
            matches.append(Match(start, end, similarity, appearance.box, best.head.to_jpeg()))
    # A weak match may lengthen a sure one that it touches, but one at the same time is somebody else.
    sure = [match for match in matches if match.similarity >= threshold]
    weak = [m for m in matches if m.similarity < threshold and not any(_overlap(m, each) for each in sure)]
    return [match for match in _merge_adjacent(sure + weak) if match.similarity >= threshold]


def _appearances(frames: Iterable[TrackedFrame], recognizer: Recognizer) -> Iterator[_Appearance]:
    """Yields each track as it ends. One that has slipped from one person to another is split."""
    current: dict[int, _Appearance] = {}
    for segment, head in summarize_tracks(frames, _view_quality, min_gain=1, starts_segment=_starts_segment):
        number, view = segment.number, _View(segment.best_quality, head.embedding(recognizer), head)
        if number in current and _is_someone_else(view, current[number].views, recognizer):
            yield current.pop(number)
        appearance = current.setdefault(number, _Appearance(segment.first.seconds, segment.first_face.box))
        appearance.end = segment.last.seconds
        appearance.views = sorted([*appearance.views, view], key=lambda each: -each.quality)[:MAX_VIEWS]
        if not segment.has_next_segment:
            yield current.pop(number)


def _view_quality(frame: TrackedFrame, number: int) -> float:
    """Uses only the keypoints, so that every face pack chooses alike."""
    return frame.faces[number].size * frontality(frame.faces[number].keypoints) ** 2


def _starts_segment(segment: TrackSummary, previous: TrackedFrame, frame: TrackedFrame) -> bool:
    if frame.seconds - segment.first.seconds >= MAX_SEGMENT_SECONDS:
        return True
    before, after = (crop_head(each.image, each.faces[segment.number]) for each in (previous, frame))
    return float(after.colour_descriptor() @ before.colour_descriptor()) < MIN_FRAME_CORRELATION


def _is_someone_else(new: _View, views: list[_View], recognizer: Recognizer) -> bool:
    frontal = [view.embedding for view in views if _is_frontal(view) and _is_frontal(new)]
    similarities = [recognizer.similarity(new.embedding, embedding) for embedding in frontal]
    return bool(frontal) and max(similarities) < recognizer.threshold


def _is_frontal(view: _View) -> bool:
    return frontality(view.head.keypoints) >= MIN_FRONTALITY


def _overlap(a: Match, b: Match) -> bool:
    return min(a.end, b.end) - max(a.start, b.start) > HALF_FRAME_SECONDS


def _merge_adjacent(matches: list[Match]) -> list[Match]:
    """Sorts the matches, and makes one of those of a person who stays in view through a cut."""
    merged: list[Match] = []
    for match in sorted(matches, key=lambda match: match.start):
        if merged and match.start - merged[-1].end < MAX_GAP_SECONDS:
            last = merged.pop()
            best = max(last, match, key=lambda each: each.similarity)
            match = best._replace(start=last.start, end=max(last.end, match.end), box=last.box)
        merged.append(match)
    return merged
