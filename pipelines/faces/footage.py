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

from talkface.pipelines.arrays import Floats, Image, true_spans
from talkface.pipelines.errors import NoFaceError
from talkface.pipelines.faces import classifiers
from talkface.pipelines.faces.builtin import builtin_pack
from talkface.pipelines.faces.casting import Appearance, Casting
from talkface.pipelines.faces.expression import INNER_BOTTOM, INNER_TOP, JAW, OUTER_BOTTOM, OUTER_TOP, lip_gap
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import head_frame
from talkface.pipelines.faces.hands import share_of_mouth_behind_hands
from talkface.pipelines.faces.shots import Shot
from talkface.pipelines.faces.tracks import TrackedFrame, Tracking, track_faces
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.video import Video
from talkface.pipelines.progress import OnProgress
from talkface.pipelines.runtime.ahead import read_ahead
from talkface.pipelines.runtime.spool import Spool

NOSE = [2, 4, 98, 327]
# The outline of the skin that speaks, clockwise from under the nose.
MUZZLE = [2, 327, 423, 425, 411, 416, 364, 394, 369, 175, 140, 169, 135, 192, 187, 205, 203, 98]
CHEEKBONES = [50, 280, 93, 323]
POINTS = sorted({*INNER_TOP, *INNER_BOTTOM, *OUTER_TOP, *OUTER_BOTTOM, *JAW, *NOSE, *MUZZLE, *CHEEKBONES})
# One face on one frame. Its points are in the picture at scale * shape @ rotation.T + origin.
SIGHTING = np.dtype(
    [
        ("frame", np.int32),
        ("scale", np.float32),
        ("rotation", np.float32, (3, 3)),
        ("origin", np.float32, 3),
        ("shape", np.float16, (len(POINTS), 3)),
        ("light", np.float16, 3),  # the log of the face's colour
        ("usable", bool),
    ]
)
TRACKED = np.dtype([("track", np.int32), ("sighting", SIGHTING)])
MOST_TURN_DEGREES = 48  # from the camera, as the mesh reads it
COVERED = 0.6  # a probability
HAND_MARGIN_CM = 1.0  # the skin round the lips is redrawn too
COVER_CHECK_FRAMES = 3
# A bare neck can pass for a hand, but neither surely nor for long.
SURE_HAND, MOST_FALSE_FRAMES = 0.9, 4 * COVER_CHECK_FRAMES
WARY_FRAMES = 60  # so near a real cover, any hand is believed
CLEAR, DOUBTFUL, HIDDEN = range(3)  # the view of a mouth


class Run(NamedTuple):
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
    runs: list[Run]
    sightings: Spool  # of the type SIGHTING: those of the runs, one after another
    people: int
    prepared: Mapping[str, Floats] = field(default_factory=dict)  # what an engine saved of it

    def places(self) -> Floats:
        """For each frame, its row of `sightings`, or -1."""
        places, row = np.full(len(self.times), -1, np.int32), 0
        for frames, *_ in self.runs:
            places[frames.start : frames.stop] = np.arange(row, row := row + len(frames))
        return places

    def shots(self) -> list[Shot]:
        shots, places = [], self.places()
        for start, stop in pairwise(self.cuts):
            row = next((int(row) for row in places[start:stop] if row >= 0), None)
            speaker = None if row is None else self.sightings.read(row, row + 1)["origin"][0, :2]
            shots.append(Shot(start, speaker))
        return shots


def survey(
    video: Video, casting: Casting, least_seconds: float, limits: Limits, on_progress: OnProgress
) -> Footage:
    """The first pass. Runs shorter than `least_seconds` are left out."""
    times, cuts, everyone = array("d"), [0], Spool(TRACKED)
    views: dict[int, bytearray] = defaultdict(bytearray)  # of the mouth, on each of a track's frames
    appearances: dict[int, Appearance] = {}
    with (
        closing(track_faces(video, builtin_pack(), Tracking(), limits, on_progress)) as tracked,
        ThreadPoolExecutor(1) as pool,
    ):
        checked = read_ahead(_with_covers(tracked, pool), COVER_CHECK_FRAMES)
        for frame, ((seconds, image, cut, faces), covers) in enumerate(checked):
            times.append(seconds)
            cuts += [frame] * cut
            for track, face in faces.items():
                cover = covers[track].result()
                sighting = _sighting(frame, image, face, cover == HIDDEN)
                everyone.append(np.array((track, sighting), TRACKED))
                is_usable = bool(sighting["usable"])
                views[track].append(cover if is_usable else HIDDEN)
                gap_cm = float(lip_gap(expanded(sighting["shape"])))
                appearances.setdefault(track, Appearance(frame)).add(image, face, gap_cm, is_usable)
    cuts.append(len(times))
    tracks, people = casting.choose(appearances, video.path.name)
    least_frames = min(least_seconds / video.frame_seconds, len(times))
    runs, dubbed_track = [], np.full(len(times), -1, np.int32)
    for track in sorted(tracks):
        for run in _runs(
            _usable(np.frombuffer(views[track], np.uint8)), appearances[track].first_frame, cuts
        ):
            if len(run.frames) >= least_frames:
                runs.append(run)
                dubbed_track[run.frames.start : run.frames.stop] = track
    if not runs:
        raise NoFaceError(
            f"The speaker's mouth is never in plain view in {video.path.name}: it is covered, turned "
            "too far or out of the picture."
        )
    chosen = (
        rows["sighting"][rows["track"] == dubbed_track[rows["sighting"]["frame"]]]
        for rows in everyone.blocks()
    )
    size = image.shape[1], image.shape[0]
    return Footage(video, size, np.array(times), cuts, runs, Spool(SIGHTING, chosen), people)


def expanded(shapes: Floats) -> Floats:
    """[..., len(POINTS), 3] -> [..., 468, 3], in the mesh's own numbering. The other points are zero."""
    meshes = np.zeros((*shapes.shape[:-2], 468, shapes.shape[-1]), np.float32)
    meshes[..., POINTS, :] = shapes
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
    if classifiers.covered_mouth(image, face.keypoints) > COVERED:
        return HIDDEN
    if not share_of_mouth_behind_hands(image, face, HAND_MARGIN_CM):
        return CLEAR
    return HIDDEN if share_of_mouth_behind_hands(image, face, HAND_MARGIN_CM, SURE_HAND) else DOUBTFUL


def _sighting(frame: int, image: Image, face: Face, covered: bool) -> Floats:
    assert face.mesh is not None
    scale, rotation, origin = head_frame(face.mesh)
    lips = face.mesh[OUTER_TOP + OUTER_BOTTOM, :2]
    in_view = ((lips >= 0) & (lips < image.shape[1::-1])).all()
    usable = in_view and not covered and rotation[2, 2] > np.cos(np.radians(MOST_TURN_DEGREES))
    x, y = face.mesh[::8, :2].astype(int).clip(0, np.array(image.shape[1::-1]) - 1).T
    shape = (face.mesh[POINTS] - origin) @ rotation / scale
    return np.array(
        (frame, scale, rotation, origin, shape, np.log(image[y, x].mean(0) + 8), usable), SIGHTING
    )


def _usable(views: Floats) -> Floats:
    usable = views == CLEAR
    for start, stop in true_spans(~usable):
        around = views[max(start - WARY_FRAMES, 0) : stop + WARY_FRAMES]
        usable[start:stop] = stop - start <= MOST_FALSE_FRAMES and HIDDEN not in around
    return usable


def _runs(usable: Floats, first_frame: int, cuts: list[int]) -> list[Run]:
    """Of one track."""
    # A cover is checked for only now and then, so the frames near one are not trusted either.
    near = np.convolve(
        np.pad(~usable, COVER_CHECK_FRAMES), np.ones(2 * COVER_CHECK_FRAMES + 1, bool), "valid"
    )
    edges = first_frame + true_spans(~near)
    return [Run(range(start, stop), start not in cuts, stop not in cuts) for start, stop in edges.tolist()]
