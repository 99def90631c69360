"""Which of a video's tracks are one person, and which person is to speak."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.errors import ModelError, NoFaceError, OptionError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import canonical_mesh, crop, fit_head_transform, fit_similarity
from talkface.pipelines.faces.models.loading import load_recognizer
from talkface.pipelines.faces.models.mesh import keypoints
from talkface.pipelines.faces.models.pack import FacePack
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.tracking.continuity import TrackEnds, link_tracks

log = logging.getLogger(__name__)

HEAD_CROP_PIXELS, VIEW_CM = 160, 26  # of the picture that is kept of each track
VIEW_KEYPOINTS = (
    keypoints(np.pad(canonical_mesh(), ((0, 10), (0, 0)))) * HEAD_CROP_PIXELS / VIEW_CM + HEAD_CROP_PIXELS / 2
)
BETTER_VIEW = 1.1  # times the quality of the one that is kept
STILL_CM = 0.03  # the lips' gap seems to change so much in a frame when it does not
COMPARED = 8  # of a person's tracks, the longest, stand for them
SILENT_SHARE = 0.05  # of a speaker's weight goes to someone who is only seen
# Without a recogniser: the side of a head's thumbnail, and the correlation of one person's.
LOOK_PIXELS, SAME_LOOK = 24, 0.88
NEAR_LOOK = 0.5  # a lower one tells nothing


@dataclass(frozen=True, eq=False)
class HeadCrop:
    """A head, cut out upright."""

    image: Image
    keypoints: Floats

    def embedding(self, recognizer: Recognizer) -> Floats:
        return recognizer.embed(self.image, Face(np.zeros(4), 1, self.keypoints))

    @cached_property
    def look(self) -> Floats:
        """A unit vector of the head's colours. Only shots from much the same place and light agree."""
        inner = self.image[: HEAD_CROP_PIXELS * 7 // 8, HEAD_CROP_PIXELS // 5 : -HEAD_CROP_PIXELS // 5]
        small = cv2.resize(inner, (LOOK_PIXELS, LOOK_PIXELS), interpolation=cv2.INTER_AREA).astype(np.float32)
        centred = (small - small.mean((0, 1))).ravel()
        return centred / (np.linalg.norm(centred) + 1e-6)


def crop_head(image: Image, face: Face) -> HeadCrop:
    matrix = fit_similarity(face.keypoints, VIEW_KEYPOINTS)
    return HeadCrop(crop(image, matrix, HEAD_CROP_PIXELS), cv2.transform(face.keypoints[None], matrix)[0])


def frontality(face: Face) -> float:
    """1 with the nose midway between the eyes, and 0 with it in line with one. Every pack gives these."""
    left, right, nose = face.keypoints[:3]
    across = right - left
    return max(0, 1 - 2 * abs(float((nose - left) @ across / (across @ across + 1e-6)) - 0.5))


class TrackSummary:
    """What is kept of a track, to tell who it is and whether they speak."""

    def __init__(self, first_frame: int) -> None:
        self.first_frame, self.frames = first_frame, 0
        self.weight = self._total_size = self._quality = 0.0
        self._gap_cm: float | None = None

    def add(self, image: Image, face: Face, gap_cm: float = 0, usable: bool = True) -> None:
        moved_cm = 0 if self._gap_cm is None else max(abs(gap_cm - self._gap_cm) - STILL_CM, 0)
        self.weight += usable * face.size * (moved_cm + SILENT_SHARE * STILL_CM)
        self.frames, self._total_size, self._gap_cm = self.frames + 1, self._total_size + face.size, gap_cm
        facing = frontality(face) if face.mesh is None else fit_head_transform(face.mesh)[1][2, 2] ** 2
        quality = face.size * facing**2 * (1 + usable)
        if quality > BETTER_VIEW * self._quality or self.frames == 1:
            view = crop_head(image, face)  # as a JPEG, since long footage has thousands of tracks
            self._quality, self._keypoints = quality, view.keypoints
            self._jpeg = cv2.imencode(".jpg", view.image[..., ::-1])[1]

    @property
    def view(self) -> HeadCrop:
        return HeadCrop(np.asarray(cv2.imdecode(self._jpeg, cv2.IMREAD_COLOR_RGB)), self._keypoints)

    @property
    def size(self) -> float:
        return self._total_size / self.frames

    def overlaps(self, other: "TrackSummary") -> bool:
        return (
            self.first_frame < other.first_frame + other.frames
            and other.first_frame < self.first_frame + self.frames
        )


LoadRecognizer = Callable[[], Recognizer | None]  # called only when people must be told apart


def optional_recognizer(name: str | None, pack: FacePack, models: Path | None) -> Recognizer | None:
    """None if the default one cannot be had. One that is named must load."""
    try:
        return load_recognizer(name, pack, models)
    except ModelError as error:
        if name:
            raise
        log.warning("People are told apart only by how their shots look. %s", error)
        return None


class Speaker(NamedTuple):
    tracks: list[int]
    unidentified: list[int]  # other tracks that may be the speaker's, which only a recogniser could tell
    people: int  # how many the footage has


@dataclass(frozen=True)
class SpeakerSelection:
    """By default the main speaker is chosen: whoever's lips move most, for longest and largest."""

    face: int | None = None  # counted from 0, by their largest appearance
    person: Floats | None = None  # an embedding
    recognizer: LoadRecognizer = lambda: None

    def choose(self, appearances: dict[int, TrackSummary], ends: dict[int, TrackEnds], name: str) -> Speaker:
        """Groups the tracks of the video `name` into people, and chooses one of them."""
        if not appearances:
            raise NoFaceError(f"No face was found in {name}: use a video with a clear view of the speaker.")
        in_doubt = any(not a.overlaps(b) for a, b in combinations(appearances.values(), 2))
        recognizer = self.recognizer() if in_doubt or self.person is not None else None
        vectors = _vectors(appearances, recognizer)
        people = _people(appearances, vectors, recognizer, None if recognizer else link_tracks(ends))
        own = self._select(people, appearances, vectors, recognizer, name)
        never_beside = [] if recognizer else [p for p in people if not _overlap(appearances, p, own)]
        return Speaker(own, [track for tracks in never_beside for track in tracks], len(people))

    def _select(
        self,
        people: list[list[int]],
        appearances: dict[int, TrackSummary],
        vectors: dict[int, Floats],
        recognizer: Recognizer | None,
        name: str,
    ) -> list[int]:
        if self.person is not None:
            likeness = [
                max(_margin(self.person, vectors[track], recognizer) for track in tracks) for tracks in people
            ]
            if max(likeness) < 0:
                raise NoFaceError(f"The person in the photo was not found in {name}.")
            return people[int(np.argmax(likeness))]
        if self.face is None:
            return max(people, key=lambda tracks: sum(appearances[t].weight for t in tracks))
        if self.face >= len(people):
            raise OptionError(
                f"There is no face {self.face} in {name}: it has {len(people)}, counted from 0."
            )
        people.sort(key=lambda tracks: -max(appearances[track].size for track in tracks))
        return people[self.face]


def tracks_of_person(track: int, appearances: dict[int, TrackSummary], load: LoadRecognizer) -> list[int]:
    """Of whoever is on `track`, in order."""
    if all(each.overlaps(appearances[track]) for each in appearances.values()):
        return [track]
    vectors = _vectors(appearances, recognizer := load())
    people = _people(appearances, vectors, recognizer)
    own = next(tracks for tracks in people if track in tracks)
    if recognizer:
        return sorted(own)

    def likeness(one: list[int], other: list[int]) -> float:
        return max(float(vectors[a] @ vectors[b]) for a in one[:COMPARED] for b in other[:COMPARED])

    # Looks change from shot to shot, so anyone may be the person, unless they are more like a bystander.
    bystanders = [p for p in people if p is not own and _overlap(appearances, p, own)]
    tracks = list(own)
    for other in sorted(people, key=lambda other: -likeness(other, own)):
        is_bystander = any(
            likeness(other, each) > max(likeness(other, own), NEAR_LOOK) for each in bystanders
        )
        if not is_bystander and not _overlap(appearances, other, tracks):
            tracks += other
    return sorted(tracks)


def _overlap(appearances: dict[int, TrackSummary], one: list[int], other: list[int]) -> bool:
    return any(appearances[a].overlaps(appearances[b]) for a in one for b in other)


def _vectors(appearances: dict[int, TrackSummary], recognizer: Recognizer | None) -> dict[int, Floats]:
    return {
        track: each.view.embedding(recognizer) if recognizer else each.view.look
        for track, each in appearances.items()
    }


def _people(
    appearances: dict[int, TrackSummary],
    vectors: dict[int, Floats],
    recognizer: Recognizer | None,
    chains: list[list[int]] | None = None,
) -> list[list[int]]:
    """Each chain of tracks, the longest first, joins the most alike person who is not in view beside it.

    The tracks of one chain are already known to be one person's. By default, each track is a chain.
    """

    def frames(*tracks: int) -> int:
        return sum(appearances[track].frames for track in tracks)

    people: list[list[int]] = []
    for chain in sorted(chains or [[track] for track in appearances], key=lambda chain: -frames(*chain)):
        tracks = sorted(chain, key=frames, reverse=True)
        apart = [p for p in people if not _overlap(appearances, tracks, p)]
        margins = [
            max(_margin(vectors[a], vectors[b], recognizer) for a in tracks[:COMPARED] for b in p[:COMPARED])
            for p in apart
        ]
        if margins and max(margins) >= 0:
            apart[int(np.argmax(margins))].extend(tracks)
        else:
            people.append(tracks)
    return people


def _margin(a: Floats, b: Floats, recognizer: Recognizer | None) -> float:
    """Above zero for one person."""
    return recognizer.similarity(a, b) - recognizer.threshold if recognizer else float(a @ b) - SAME_LOOK
