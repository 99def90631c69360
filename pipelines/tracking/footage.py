"""A video, and one person's lower face on each of its frames. The pixels stay in the file."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from talkface.pipelines.arrays import Floats, Image, true_spans
from talkface.pipelines.context import Context
from talkface.pipelines.errors import NoFaceError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import canonical_mesh, fit_head_transform
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP, JAW, OUTER_BOTTOM, OUTER_TOP, lip_gap
from talkface.pipelines.faces.models import classifiers
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.faces.models.hands import hand_occlusion_fraction
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.video.decode import Video
from talkface.pipelines.media.video.timeline import Timeline
from talkface.pipelines.runtime.prefetch import read_ahead
from talkface.pipelines.runtime.spool import Spool
from talkface.pipelines.tracking.continuity import TrackEnds, observe
from talkface.pipelines.tracking.fades import contrast, loopable_frames
from talkface.pipelines.tracking.gaps import Gap, Reason, find_gaps
from talkface.pipelines.tracking.people import Speaker, SpeakerSelection, TrackSummary
from talkface.pipelines.tracking.shots import Shot, SlideDetector, thumbnail
from talkface.pipelines.tracking.tracks import TrackedFrame, TrackerSettings, track_faces

NOSE = [2, 4, 98, 327]
# The outline of the skin that speaks, clockwise from under the nose.
MOUTH_REGION = [2, 327, 423, 425, 411, 416, 364, 394, 369, 175, 140, 169, 135, 192, 187, 205, 203, 98]
FACE_EXTREMES = [1, 10, 152, 234, 454]  # the nose's tip, the forehead, the chin and the two sides
CHEEKBONES = [50, 280, 93, 323]
LOWER_FACE_POINTS = sorted(
    {*INNER_TOP, *INNER_BOTTOM, *OUTER_TOP, *OUTER_BOTTOM, *JAW, *NOSE, *MOUTH_REGION, *CHEEKBONES}
)
# One face on one frame. Its points are in the picture at scale * shape @ rotation.T + origin.
OBSERVATION = np.dtype(
    [
        ("frame", np.int32),
        ("scale", np.float32),
        ("rotation", np.float32, (3, 3)),
        ("origin", np.float32, 3),
        ("shape", np.float16, (len(LOWER_FACE_POINTS), 3)),
        ("light", np.float16, 3),  # the log of the face's colour
        ("usable", bool),
    ]
)
TRACKED = np.dtype([("track", np.int32), ("sighting", OBSERVATION)])
MAX_TURN_DEGREES = 48  # from the camera, as the mesh reads it
COVERED = 0.6  # a probability
HAND_MARGIN_CM = 1.0  # the skin round the lips is redrawn too
COVER_CHECK_FRAMES = 3
# A bare neck can pass for a hand, but neither surely nor for long.
SURE_HAND, MAX_FALSE_FRAMES = 0.9, 4 * COVER_CHECK_FRAMES
WARY_FRAMES = 60  # so near a real cover, any hand is believed
CLEAR, DOUBTFUL, HIDDEN = range(3)  # the view of a mouth


class VisibleSpan(NamedTuple):
    """Frames in a row on which the person's mouth is in plain view."""

    frames: range
    fades_in: bool  # as opposed to starting with a shot
    fades_out: bool


@dataclass(frozen=True, eq=False)
class Footage:
    video: Video
    size: tuple[int, int]
    times: Floats  # float64 seconds, of each frame
    cuts: list[int]  # the first frame of each shot, and then the number of frames
    runs: list[VisibleSpan]
    sightings: Spool  # of the type SIGHTING: those of the runs, one after another
    people: int
    loop: range  # the frames that may play back and forth when the speech outlasts the footage
    reasons: Floats  # uint8: for each frame, the `Reason` that it is not dubbed
    boxes: Floats  # float32 [frames, 4]: of the speaker's face, or NaN where it is not seen
    prepared: Mapping[str, Floats] = field(default_factory=dict)  # what an engine saved of it
    first_faces: Mapping[int, list[Face]] = field(default_factory=dict)  # by the first frame of each shot

    @property
    def seconds(self) -> float:
        return float(self.times[-1]) + self.video.frame_seconds

    def places(self) -> Floats:
        """For each frame, its row of `sightings`, or -1."""
        places, row = np.full(len(self.times), -1, np.int32), 0
        for frames, *_ in self.runs:
            places[frames.start : frames.stop] = np.arange(row, row := row + len(frames))
        return places

    def shots(self) -> list[Shot]:
        shots, has_faces = [], ~np.isin(self.reasons, [Reason.NO_FACE, Reason.UNKNOWN])
        for start, stop in pairwise(self.cuts):
            boxes = self.boxes[start:stop]
            speaker = None if np.isnan(boxes).all() else boxes
            shots.append(
                Shot(start, speaker, bool(has_faces[start:stop].any()), self.first_faces.get(start, ()))
            )
        return shots

    def gaps(self, timeline: Timeline, seconds: float) -> list[Gap]:
        """Returns the times that a dub of this timeline and length leaves unchanged, and why."""
        return find_gaps(self.reasons[timeline.frames], timeline.times, seconds)


class _Tracks:
    """What the first pass keeps of everyone, until the speaker has been chosen."""

    def __init__(self) -> None:
        self.sightings = Spool(TRACKED)
        self.appearances: dict[int, TrackSummary] = {}
        self.ends: dict[int, TrackEnds] = {}
        # For each of a track's frames: how clear the view of the mouth is, and any `Reason` against it.
        self._views: dict[int, bytearray] = defaultdict(bytearray)
        self._obstacles: dict[int, bytearray] = defaultdict(bytearray)

    def add(self, track: int, frame: int, image: Image, face: Face, cover: int) -> None:
        sighting, obstacle = _sighting(frame, image, face, cover == HIDDEN)
        self.sightings.append(np.array((track, sighting), TRACKED))
        self._views[track].append(HIDDEN if obstacle else cover)
        self._obstacles[track].append(obstacle)
        gap_cm = float(lip_gap(to_full_mesh(sighting["shape"])))
        self.appearances.setdefault(track, TrackSummary(frame)).add(image, face, gap_cm, not obstacle)

    def frames(self, track: int) -> slice:
        appearance = self.appearances[track]
        return slice(appearance.first_frame, appearance.first_frame + appearance.frames)

    def reasons(self, track: int) -> Floats:
        """Returns a `Reason` for each of the track's frames."""
        usable = _usable(np.frombuffer(self._views[track], np.uint8))
        obstacles = np.frombuffer(self._obstacles[track], np.uint8)
        reasons = np.where(~usable & (obstacles == Reason.NONE), Reason.COVERED, obstacles)
        # A cover is checked for only now and then, so the frames near one are not trusted either.
        nearby = sliding_window_view(np.pad(reasons, COVER_CHECK_FRAMES), 2 * COVER_CHECK_FRAMES + 1).max(1)
        return np.where(usable, nearby, reasons)

    def sightings_of(self, tracks: Floats) -> Iterator[Floats]:
        """Yields blocks of sightings. `tracks` names the track that is wanted on each frame, or is -1."""
        for rows in self.sightings.blocks():
            yield rows["sighting"][rows["track"] == tracks[rows["sighting"]["frame"]]]


def survey(video: Video, casting: SpeakerSelection, least_seconds: float, context: Context) -> Footage:
    """The first pass. Runs shorter than `least_seconds` are left out."""
    times, contrasts, cuts = array("d"), array("f"), [0]
    everyone, slides = _Tracks(), SlideDetector()
    first_faces, had_faces = {}, False
    with (
        closing(track_faces(video, builtin_pack(), TrackerSettings(), context)) as tracked,
        ThreadPoolExecutor(1) as pool,
    ):
        checked = read_ahead(_with_covers(tracked, pool), COVER_CHECK_FRAMES)
        for frame, ((seconds, image, cut, faces), covers) in enumerate(checked):
            small, size = thumbnail(image), size_of(image)
            times.append(seconds)
            contrasts.append(contrast(small))
            slides.add(frame, small, bool(faces), cut)
            cuts += [frame] * cut
            if cut or not had_faces:
                first_faces[frame] = list(faces.values())
            had_faces = bool(faces)
            for track, face in faces.items():
                everyone.add(track, frame, image, face, covers[track].result())
                seen = observe(seconds, len(cuts), small, face.box, size)
                ends = everyone.ends.setdefault(track, TrackEnds(seen, seen))
                ends.last, ends.is_alone = seen, ends.is_alone and len(faces) == 1
    cuts.append(len(times))
    speaker = casting.choose(everyone.appearances, everyone.ends, video.path.name)
    least_frames = least_seconds / video.frame_seconds
    runs, reasons = _runs_and_reasons(everyone, speaker, cuts, least_frames)
    if not runs:
        raise NoFaceError(
            f"The speaker's mouth is never in plain view in {video.path.name}: it is covered, turned "
            "too far or out of the picture."
        )
    own_track = np.full(len(times), -1, np.int32)
    for track in speaker.tracks:
        own_track[everyone.frames(track)] = track
    dubbed = Spool(OBSERVATION, everyone.sightings_of(np.where(reasons == Reason.NONE, own_track, -1)))
    cuts = sorted(cuts + slides.cuts(video.frame_seconds))
    loop = loopable_frames(np.array(contrasts), cuts, video.frame_seconds)
    boxes = face_boxes(everyone.sightings_of(own_track), len(times))
    return Footage(
        video,
        size,
        np.array(times),
        cuts,
        runs,
        dubbed,
        speaker.people,
        loop,
        reasons,
        boxes,
        {},
        first_faces,
    )


def face_boxes(blocks: Iterable[Floats], frames: int) -> Floats:
    """Returns [frames, 4]: the box of the face in each sighting, and NaN on the other frames."""
    boxes = np.full((frames, 4), np.nan, np.float32)
    for rows in blocks:
        turned = canonical_mesh()[FACE_EXTREMES] @ rows["rotation"].swapaxes(1, 2)
        points = (rows["scale"][:, None, None] * turned + rows["origin"][:, None])[..., :2]
        boxes[rows["frame"]] = np.hstack([points.min(1), points.max(1)])
    return boxes


def to_full_mesh(shapes: Floats) -> Floats:
    """[..., len(POINTS), 3] -> [..., 468, 3], in the mesh's own numbering. The other points are zero."""
    meshes = np.zeros((*shapes.shape[:-2], 468, shapes.shape[-1]), np.float32)
    meshes[..., LOWER_FACE_POINTS, :] = shapes
    return meshes


def _with_covers(
    frames: Iterable[TrackedFrame], pool: ThreadPoolExecutor
) -> Iterator[tuple[TrackedFrame, dict[int, Future[int]]]]:
    """With the latest check of whether each track's mouth is covered."""
    latest: dict[int, Future[int]] = {}
    for index, frame in enumerate(frames):
        kept = latest if index % COVER_CHECK_FRAMES else {}
        latest = {
            track: kept.get(track) or pool.submit(_cover, frame.image, face)
            for track, face in frame.faces.items()
        }
        yield frame, latest


def _cover(image: Image, face: Face) -> int:
    if classifiers.mouth_occlusion_probability(image, face.keypoints) > COVERED:
        return HIDDEN
    if not hand_occlusion_fraction(image, face, HAND_MARGIN_CM):
        return CLEAR
    return HIDDEN if hand_occlusion_fraction(image, face, HAND_MARGIN_CM, SURE_HAND) else DOUBTFUL


def _sighting(frame: int, image: Image, face: Face, covered: bool) -> tuple[Floats, Reason]:
    """Returns the face as a SIGHTING, and what stands in the way of dubbing it."""
    assert face.mesh is not None
    scale, rotation, origin = fit_head_transform(face.mesh)
    lips = face.mesh[OUTER_TOP + OUTER_BOTTOM, :2]
    obstacle = Reason.COVERED if covered else Reason.NONE
    if not ((lips >= 0) & (lips < image.shape[1::-1])).all():
        obstacle = Reason.OUT_OF_FRAME
    elif rotation[2, 2] <= np.cos(np.radians(MAX_TURN_DEGREES)):
        obstacle = Reason.TURNED
    x, y = face.mesh[::8, :2].astype(int).clip(0, np.array(image.shape[1::-1]) - 1).T
    shape = (face.mesh[LOWER_FACE_POINTS] - origin) @ rotation / scale
    light = np.log(image[y, x].mean(0) + 8)
    return np.array((frame, scale, rotation, origin, shape, light, not obstacle), OBSERVATION), obstacle


def _usable(views: Floats) -> Floats:
    usable = views == CLEAR
    for start, stop in true_spans(~usable):
        around = views[max(start - WARY_FRAMES, 0) : stop + WARY_FRAMES]
        usable[start:stop] = stop - start <= MAX_FALSE_FRAMES and HIDDEN not in around
    return usable


def _runs_and_reasons(
    everyone: _Tracks, speaker: Speaker, cuts: list[int], min_frames: float
) -> tuple[list[VisibleSpan], Floats]:
    """Returns the runs that are dubbed, and a `Reason` for every frame of the footage."""
    reasons = np.full(cuts[-1], Reason.NO_FACE, np.uint8)
    for track in everyone.appearances:
        reasons[everyone.frames(track)] = Reason.OTHER_PEOPLE
    for track in speaker.unidentified:
        reasons[everyone.frames(track)] = Reason.UNIDENTIFIED
    runs = []
    for track in sorted(speaker.tracks):
        frames = everyone.frames(track)
        reasons[frames] = everyone.reasons(track)
        for start, stop in (frames.start + true_spans(reasons[frames] == Reason.NONE)).tolist():
            span = VisibleSpan(range(start, stop), start not in cuts, stop not in cuts)
            if stop - start >= min_frames or not (span.fades_in or span.fades_out):
                runs.append(span)
            else:
                reasons[start:stop] = Reason.TOO_BRIEF
    return runs, reasons
