"""Follows the person who drives a portrait through the shots of a driving video."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from math import ceil, sqrt
from typing import NamedTuple

from talkface.pipelines.arrays import Doubles
from talkface.pipelines.context import Context
from talkface.pipelines.errors import NoFaceError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.faces.models.pack import FacePack
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.video.decode import Video
from talkface.pipelines.tracking.people import LoadRecognizer, tracks_of_person
from talkface.pipelines.tracking.shots import MIN_CUT_LEVELS, difference
from talkface.pipelines.tracking.summaries import Endpoint, collect_tracks
from talkface.pipelines.tracking.tracks import MAX_FACES, TrackedFrame, TrackerSettings, track_faces

MAX_TRACKED_PIXELS = 4096 * 2304  # Larger frames are shrunk first, because a dozen are in memory at once.
MAX_CHECKED_PIXELS = 2048 * 1152  # This is enough to find the first face, since the detector sees no more.
MAX_CHECKED_FRAMES = 60  # A check searches this many frames for a face.
# The number of frames ahead is fixed, so that the result does not depend on the machine.
DRIVER_TRACKER_SETTINGS = TrackerSettings(search_seconds=1, thorough=True, frames_ahead=3)


class DriverTracks(NamedTuple):
    times: Doubles  # [frames]: the time of every frame that was read, in seconds.
    size: tuple[int, int]  # Width and height, in pixels.
    shots: list[list[int]]  # These are the numbers of the person's tracks in each shot.


def follow_driver(
    video: Video,
    face_index: int,
    seconds: float,
    pack: FacePack,
    load_recognizer: LoadRecognizer,
    on_face: Callable[[int, float, Face], None],
    context: Context,
) -> DriverTracks:
    """Follows whoever has this index, counted largest first, in the first frame that has enough faces.

    Who is who is known only at the end, so `on_face` gets every face, with its track's number and its time.
    Reading stops at `seconds`, or as soon afterwards as the person has been seen and somebody is in view.
    """
    settings = replace(DRIVER_TRACKER_SETTINGS, max_faces=face_index + MAX_FACES)
    shrink = _shrink_factor(video, MAX_TRACKED_PIXELS)
    first_track, size = None, (0, 0)

    def until_done(frames: Iterable[TrackedFrame]) -> Iterator[TrackedFrame]:
        nonlocal first_track, size
        for frame in frames:
            width, height = size_of(frame.image)
            size = (shrink * width, shrink * height)
            for number, face in frame.faces.items():
                on_face(number, frame.seconds, face.resized((width, height), size))
            if first_track is None and face_index < len(frame.faces):
                first_track = list(frame.faces)[face_index]
            yield frame
            if first_track is not None and frame.faces and frame.seconds >= seconds:
                return

    with closing(track_faces(video, pack, settings, context, shrink=shrink, seconds=seconds)) as frames:
        tracks = collect_tracks(until_done(frames))
    if first_track is None:
        raise _no_face_error(video, face_index)
    numbers = tracks_of_person(tracks, first_track, load_recognizer)
    shots = [numbers[:1]]
    for earlier, later in pairwise(numbers):
        if not _is_same_shot(tracks.summaries[earlier].last, tracks.summaries[later].first):
            shots.append([])
        shots[-1].append(later)
    return DriverTracks(tracks.times, size, shots)


def check_driver(video: Video, context: Context) -> None:
    """Decodes a video's start, and refuses it if that is damaged or if the video ends without a face."""
    settings, shrink = TrackerSettings(1, thorough=True), _shrink_factor(video, MAX_CHECKED_PIXELS)
    with closing(track_faces(video, builtin_pack(), settings, context, shrink=shrink, seconds=0)) as frames:
        if not any(frame.faces or frame.number + 1 == MAX_CHECKED_FRAMES for frame in frames):
            raise _no_face_error(video, 0)


def _is_same_shot(before: Endpoint, after: Endpoint) -> bool:
    """A shot also goes on after a flash or a cutaway, if the picture is then much as it was."""
    change = difference(before.thumbnail, after.thumbnail, skipped=after.frame - before.frame - 1)
    return after.shot == before.shot or change <= MIN_CUT_LEVELS


def _shrink_factor(video: Video, max_pixels: int) -> int:
    return ceil(sqrt(video.pixels / max_pixels))


def _no_face_error(video: Video, index: int) -> NoFaceError:
    name = video.path.name
    if index:
        return NoFaceError(f"There is no face {index} in {name}: faces are counted from 0, largest first.")
    return NoFaceError(f"No face was found in {name}: use a video with a clear view of the face.")
