"""The first pass over footage, which records everyone in it. The speaker is selected from it later."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Doubles, Floats, Integers, Records
from talkface.pipelines.context import Context
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import fit_head_transform
from talkface.pipelines.faces.landmarks import OUTER_BOTTOM, OUTER_TOP, lip_gap
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.video.decode import Video
from talkface.pipelines.runtime.spool import Spool
from talkface.pipelines.tracking.continuity import link_tracks
from talkface.pipelines.tracking.fades import contrast, loopable_frames
from talkface.pipelines.tracking.footage import LOWER_FACE_POINTS, OBSERVATION, to_full_mesh
from talkface.pipelines.tracking.gaps import Reason
from talkface.pipelines.tracking.heads import CompressedHead
from talkface.pipelines.tracking.occlusion import Occlusion, settle_reasons, with_occlusions
from talkface.pipelines.tracking.people import LoadRecognizer, group_tracks
from talkface.pipelines.tracking.shots import Shot, SlideDetector, list_shots
from talkface.pipelines.tracking.summaries import collect_tracks, view_quality
from talkface.pipelines.tracking.tracks import TrackedFrame, TrackerSettings, track_faces

TRACKED_OBSERVATION = np.dtype([("track", np.int32), ("observation", OBSERVATION)])
MAX_TURN_DEGREES = 68  # A head that the mesh reads as turned further is not dubbed. A profile reads about 60.
LIP_JITTER_CM = 0.03  # The gap between still lips seems to change by this much from frame to frame.
PRESENCE_CM = 0.05 * LIP_JITTER_CM  # Being in view counts as this much lip movement, in case nobody speaks.
LIGHT_POINT_STEP = 8  # The face's colour is sampled at one in this many mesh points.
LIGHT_OFFSET_LEVELS = 8  # This keeps the logarithm of a dark face's colour steady.


class SurveyTrack(NamedTuple):
    number: int
    frames: range
    person: int  # People are counted from 0, by their largest appearance.
    speaking_weight: float  # This is the movement of the lips times the face's size, summed over frames.
    reasons: Integers  # [frames]: the `Reason` that each of its frames cannot be dubbed.
    head: CompressedHead  # This is its best view.
    first_face: Face


@dataclass(frozen=True, eq=False)
class Survey:
    size: tuple[int, int]  # Width and height, in pixels.
    times: Doubles  # [frames], in seconds.
    cuts: list[int]  # These are the first frame after each cut, with 0 and the number of frames.
    dissolves: list[int]  # These frames start a shot too, by a dissolve to or from a slide.
    loop: range  # These frames may play back and forth when the speech outlasts the footage.
    tracks: list[SurveyTrack]  # They are ordered by their start, and then largest first.
    observations: Spool  # It holds a TRACKED_OBSERVATION for every face on every frame.
    had_recognizer: bool  # Without one, a person who appears in two scenes may be counted as two.

    def people(self) -> list[list[SurveyTrack]]:
        """Returns the tracks of each person."""
        people = defaultdict(list)
        for track in self.tracks:
            people[track.person].append(track)
        return [people[person] for person in sorted(people)]

    def observations_of(self, numbers: Integers) -> Iterator[Records]:
        """Yields blocks of observations. `numbers` holds the track that is wanted on each frame, or -1."""
        for rows in self.observations.blocks():
            yield rows["observation"][rows["track"] == numbers[rows["observation"]["frame"]]]

    def shots(self, speaker_boxes: Floats) -> list[Shot]:
        """Takes the box of the speaker's face on each frame, which is NaN where they are not seen."""
        first_faces, has_faces = defaultdict(list), np.zeros(len(self.times), bool)
        for track in self.tracks:  # Whoever is on a shot's first frame starts a track there.
            first_faces[track.frames.start].append(track.first_face)
            has_faces[track.frames] = True
        return list_shots(sorted(self.cuts + self.dissolves), speaker_boxes, has_faces, first_faces)


def make_survey(video: Video, load_recognizer: LoadRecognizer, context: Context) -> Survey:
    recorder = _Recorder()
    with (
        closing(track_faces(video, builtin_pack(), TrackerSettings(), context)) as frames,
        closing(with_occlusions(frames)) as checked,
    ):
        tracks = collect_tracks(recorder.record(checked), recorder.view_quality)
    summaries = tracks.summaries
    recognizer = load_recognizer() if take_turns([summary.frames for summary in summaries.values()]) else None
    people = group_tracks(tracks, recognizer, None if recognizer else link_tracks(summaries))
    people.sort(key=lambda person: -max(summaries[n].total_size / len(summaries[n].frames) for n in person))
    person_of = {number: index for index, person in enumerate(people) for number in person}
    survey_tracks = []
    for number, summary in summaries.items():
        mouth, head = recorder.mouths[number], tracks.heads[number]
        reasons = settle_reasons(np.array(mouth.reasons), np.array(mouth.occlusions))
        survey_tracks.append(
            SurveyTrack(
                number, summary.frames, person_of[number], mouth.weight, reasons, head, summary.first_face
            )
        )
    dissolves = recorder.slides.dissolves(video.frame_seconds)
    loop = loopable_frames(np.array(recorder.contrasts), tracks.cuts + dissolves, video.frame_seconds)
    return Survey(
        recorder.size,
        tracks.times,
        tracks.cuts,
        dissolves,
        loop,
        survey_tracks,
        recorder.observations,
        bool(recognizer),
    )


def take_turns(tracks: Sequence[range]) -> bool:
    """Returns whether one track starts after another ends. If none does, nobody needs to be recognised."""
    last_start = max((frames.start for frames in tracks), default=0)
    return any(frames.stop <= last_start for frames in tracks)


@dataclass
class _MouthHistory:
    """What has been seen so far of one track's mouth."""

    gap_cm: float  # This is the distance between the lips on the latest frame.
    facing: float = 0  # This is the cosine of the head's turn from the camera, on the same frame.
    weight: float = 0  # This becomes the track's `speaking_weight`.
    reasons: bytearray = field(default_factory=bytearray)  # Each frame has a `Reason`.
    occlusions: bytearray = field(default_factory=bytearray)  # Each frame has an `Occlusion`.


class _Recorder:
    """Keeps what a dub needs to know of each frame, beyond the summaries of its tracks."""

    def __init__(self) -> None:
        self.size = (0, 0)
        self.contrasts = array("f")
        self.slides = SlideDetector()
        self.observations = Spool(TRACKED_OBSERVATION)
        self.mouths: dict[int, _MouthHistory] = {}

    def record(self, frames: Iterable[tuple[TrackedFrame, dict[int, Occlusion]]]) -> Iterator[TrackedFrame]:
        """Passes each frame on once it has been recorded."""
        for frame, occlusions in frames:
            self.size = size_of(frame.image)
            self.contrasts.append(contrast(frame.thumbnail))
            self.slides.add(frame.number, frame.thumbnail, bool(frame.faces), frame.is_cut)
            for number, face in frame.faces.items():
                observation, reason = _observe(frame, face, occlusions[number])
                self.observations.append(np.array((number, observation), TRACKED_OBSERVATION))
                gap_cm = float(lip_gap(to_full_mesh(observation["shape"])))
                mouth = self.mouths.setdefault(number, _MouthHistory(gap_cm))
                if reason == Reason.NONE:
                    moved_cm = max(abs(gap_cm - mouth.gap_cm) - LIP_JITTER_CM, 0)
                    mouth.weight += face.size * (moved_cm + PRESENCE_CM)
                mouth.gap_cm, mouth.facing = gap_cm, observation["rotation"][2, 2]
                mouth.reasons.append(reason)
                mouth.occlusions.append(occlusions[number])
            yield frame

    def view_quality(self, frame: TrackedFrame, number: int) -> float:
        """Scores the frame that was recorded last. It counts double if the mouth is in plain view."""
        mouth = self.mouths[number]
        return view_quality(frame, number, mouth.facing) * (2 if mouth.reasons[-1] == Reason.NONE else 1)


def _observe(frame: TrackedFrame, face: Face, occlusion: Occlusion) -> tuple[Records, Reason]:
    """Returns the face as an OBSERVATION, and any reason against dubbing it that this frame shows."""
    assert face.mesh is not None
    scale, rotation, origin = fit_head_transform(face.mesh)
    lips, size = face.mesh[OUTER_TOP + OUTER_BOTTOM, :2], np.array(size_of(frame.image))
    reason = Reason.COVERED if occlusion == Occlusion.SURE else Reason.NONE
    if not ((lips >= 0) & (lips < size)).all():
        reason = Reason.OUT_OF_FRAME
    elif rotation[2, 2] <= np.cos(np.radians(MAX_TURN_DEGREES)):
        reason = Reason.TURNED
    shape = (face.mesh[LOWER_FACE_POINTS] - origin) @ rotation / scale
    x, y = face.mesh[::LIGHT_POINT_STEP, :2].astype(int).clip(0, size - 1).T
    light = np.log(frame.image[y, x].mean(0) + LIGHT_OFFSET_LEVELS)
    fields = (frame.number, scale, rotation, origin, shape, light, reason == Reason.NONE)
    return np.array(fields, OBSERVATION), reason
