"""Which tracks of a driving video are its driver, shot by shot."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.context import Context
from talkface.pipelines.errors import NoFaceError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.faces.models.pack import FacePack
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.video.decode import Video
from talkface.pipelines.tracking.people import LoadRecognizer, TrackSummary, tracks_of_person
from talkface.pipelines.tracking.shots import CUT_LEVELS, difference, thumbnail
from talkface.pipelines.tracking.tracks import MAX_FACES, TrackerSettings, track_faces

TRACKED_PIXELS = 4096 * 2304  # 4K. Larger frames are shrunk first, because a dozen are in memory at once.
SEARCHED_PIXELS = 2048 * 1152  # enough to find the first face, since the detector sees no more
CHECKED_FRAMES = 60  # are searched for a face, when only a video's start is read
# The frames ahead are fixed, so that the result does not depend on the machine.
DRIVER = TrackerSettings(search_seconds=1, thorough=True, frames_ahead=3)


class Followed(NamedTuple):
    times: Floats  # float64 seconds, of every frame that was read
    size: tuple[int, int]  # width, height
    shots: list[list[int]]  # the numbers of the person's tracks


@dataclass
class _Span:
    """Where a track lies among the shots."""

    shot: int
    first_frame: int
    first_thumbnail: Image
    last_frame: int
    last_thumbnail: Image

    def goes_on_in(self, later: "_Span") -> bool:
        """Also after a flash or a cutaway, if the picture is then much as it was."""
        skipped = later.first_frame - self.last_frame - 1
        change = difference(self.last_thumbnail, later.first_thumbnail, skipped)
        return later.shot == self.shot or change <= CUT_LEVELS


def follow_person(
    video: Video,
    face: int,
    seconds: float,
    pack: FacePack,
    recognizer: LoadRecognizer,
    on_face: Callable[[int, float, Face], None],
    context: Context,
) -> Followed:
    """Follows whoever is face number `face`, largest first, of the first frame that has so many.

    Who is who is known only at the end, so `on_face` gets everyone's faces, after their track and time.
    Reading stops at `seconds`, or as soon afterwards as the person has been seen and somebody is in view.
    """
    tracking = replace(DRIVER, max_faces=face + MAX_FACES)
    times, shot, chosen, shrink = [], 0, None, _shrink(video, TRACKED_PIXELS)
    spans: dict[int, _Span] = {}
    appearances: dict[int, TrackSummary] = {}
    with closing(track_faces(video, pack, tracking, context, None, shrink, seconds)) as tracked:
        for frame, (time, image, cut, faces) in enumerate(tracked):
            times.append(time)
            shot, small = shot + cut, thumbnail(image)
            size = shrink * image.shape[1], shrink * image.shape[0]
            for track, found in faces.items():
                on_face(track, time, found.resized(size_of(image), size))
                appearances.setdefault(track, TrackSummary(frame)).add(image, found)
                span = spans.setdefault(track, _Span(shot, frame, small, frame, small))
                span.last_frame, span.last_thumbnail = frame, small
            if chosen is None and face < len(faces):
                chosen = list(faces)[face]
            if chosen is not None and faces and time >= seconds:
                break
    if chosen is None:
        raise _no_face(video, face)
    tracks = tracks_of_person(chosen, appearances, recognizer)
    shots = [tracks[:1]]
    for earlier, later in pairwise(tracks):
        if not spans[earlier].goes_on_in(spans[later]):
            shots.append([])
        shots[-1].append(later)
    return Followed(np.array(times), size, shots)


def check_driver(video: Video, context: Context) -> None:
    """Refuses what its start shows: damage, or that it ends without a face."""
    tracking, shrink = TrackerSettings(1, thorough=True), _shrink(video, SEARCHED_PIXELS)
    with closing(track_faces(video, builtin_pack(), tracking, context, None, shrink, 0)) as tracked:
        if not any(frame.faces or count == CHECKED_FRAMES for count, frame in enumerate(tracked, 1)):
            raise _no_face(video, 0)


def _shrink(video: Video, most_pixels: int) -> int:
    return ceil(sqrt(video.pixels / most_pixels))


def _no_face(video: Video, face: int) -> NoFaceError:
    name = video.path.name
    if face:
        return NoFaceError(f"There is no face {face} in {name}: faces are counted from 0, largest first.")
    return NoFaceError(f"No face was found in {name}: use a video with a clear view of the face.")
