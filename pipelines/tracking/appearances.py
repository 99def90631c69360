"""When one person is on show in a video, from a few embeddings of each track."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.tracking.people import HeadCrop, crop_head, frontality
from talkface.pipelines.tracking.tracks import TrackedFrame

FPS = 5  # frames looked at. An edge is put halfway between two, so it is right to 0.1 s
HALF_STEP = 0.5 / FPS
STRETCH_SECONDS = 4  # of a track, whose best frame is embedded
STEADY_LOOK = 0.75  # the least correlation of a head with itself a step later; less may be a missed cut
FACING = 0.6  # the least `frontality` at which an embedding can show that a track has changed person
BEST_VIEWS = 3  # of a track, stand for it; each is also a chance of a false hit
BRIDGED_SECONDS = 1.5 / FPS  # a face may be missed on one frame


class Match(NamedTuple):
    start: float
    end: float
    similarity: float
    box: Floats  # at the start
    portrait: bytes  # a JPEG of the most alike view


class _Embedded(NamedTuple):
    quality: float
    facing: float
    vector: Floats
    view: HeadCrop


@dataclass
class _Track:
    """One person's part of a track."""

    start: float
    box: Floats
    end: float = 0
    views: list[_Embedded] = field(default_factory=list)  # the best first


class _Stretch:
    """Frames of a track in which the face changes only gradually."""

    def __init__(self, seconds: float, face: Face, view: HeadCrop) -> None:
        self.start, self.box, self.quality = seconds, face.box, -1.0
        self.add(seconds, face, view)

    def continues(self, seconds: float, view: HeadCrop) -> bool:
        return seconds - self.start < STRETCH_SECONDS and float(view.look @ self._look) >= STEADY_LOOK

    def add(self, seconds: float, face: Face, view: HeadCrop) -> None:
        self.end, self._look, facing = seconds, view.look, frontality(face)
        if (quality := face.size * facing**2) > self.quality:
            self.quality, self.facing, self.view = quality, facing, view


def find_person(
    frames: Iterable[TrackedFrame], person: Floats, recognizer: Recognizer, threshold: float
) -> list[Match]:
    """Their continuous appearances, in order, among frames that were tracked at `FPS`."""
    matches = []
    for track in _tracks(frames, recognizer):
        best = max(track.views, key=lambda each: recognizer.similarity(person, each.vector))
        if (similarity := recognizer.similarity(person, best.vector)) >= min(threshold, recognizer.threshold):
            start, end = max(track.start - HALF_STEP, 0), track.end + HALF_STEP
            matches.append(Match(start, end, similarity, track.box, thumbnail_jpeg(best.view.image)))
    # A weaker match may lengthen a sure one that it touches, but beside one it is somebody else.
    sure = [match for match in matches if match.similarity >= threshold]
    weak = [m for m in matches if m.similarity < threshold and not any(_overlap(m, each) for each in sure)]
    return [match for match in _joined(sure + weak) if match.similarity >= threshold]


def thumbnail_jpeg(image: Image) -> bytes:
    return cv2.imencode(".jpg", image[..., ::-1])[1].tobytes()


def _stretches(frames: Iterable[TrackedFrame]) -> Iterator[tuple[int, _Stretch, bool]]:
    """Each as it ends, with its track's number and whether the track ends too."""
    current: dict[int, _Stretch] = {}
    for seconds, image, _, faces in frames:
        for number in current.keys() - faces.keys():
            yield number, current.pop(number), True
        for number, face in faces.items():
            view, stretch = crop_head(image, face), current.get(number)
            if stretch and stretch.continues(seconds, view):
                stretch.add(seconds, face, view)
                continue
            if stretch:
                yield number, stretch, False
            current[number] = _Stretch(seconds, face, view)
    for number, stretch in current.items():
        yield number, stretch, True


def _tracks(frames: Iterable[TrackedFrame], recognizer: Recognizer) -> Iterator[_Track]:
    """Each as it ends. One that has slipped from one person to another is split."""
    current: dict[int, _Track] = {}
    for number, stretch, is_last in _stretches(frames):
        new = _Embedded(stretch.quality, stretch.facing, stretch.view.embedding(recognizer), stretch.view)
        if number in current and _is_someone_else(new, current[number].views, recognizer):
            yield current.pop(number)
        track = current.setdefault(number, _Track(stretch.start, stretch.box))
        track.end = stretch.end
        track.views = sorted([*track.views, new], key=lambda each: -each.quality)[:BEST_VIEWS]
        if is_last:
            yield current.pop(number)


def _is_someone_else(new: _Embedded, views: list[_Embedded], recognizer: Recognizer) -> bool:
    clear = [each.vector for each in views if min(each.facing, new.facing) >= FACING]
    return bool(clear) and all(recognizer.similarity(new.vector, old) < recognizer.threshold for old in clear)


def _overlap(a: Match, b: Match) -> bool:
    return min(a.end, b.end) - max(a.start, b.start) > HALF_STEP


def _joined(matches: list[Match]) -> list[Match]:
    """A person who stays on show through a cut makes one appearance."""
    joined: list[Match] = []
    for match in sorted(matches, key=lambda match: match.start):
        if joined and match.start - joined[-1].end < BRIDGED_SECONDS:
            last = joined.pop()
            best = max(last, match, key=lambda each: each.similarity)
            match = best._replace(start=last.start, end=max(last.end, match.end), box=last.box)
        joined.append(match)
    return joined
