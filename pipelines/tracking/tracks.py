"""Follows every face in a video. A track is one face that stays in view within one shot."""

from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from math import inf
from typing import NamedTuple

from talkface.pipelines.arrays import Image
from talkface.pipelines.context import Context
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.pack import DETECTOR_RANGE_PX, FacePack, detect_faces
from talkface.pipelines.media.video.decode import Video, read_frames
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.prefetch import read_ahead
from talkface.pipelines.tracking.shots import CutDetector, make_thumbnail

SAME_FACE_DISTANCE = 0.5  # Two faces that are less than this many face sizes apart are one face.
EAGER_SEARCH_SECONDS = 0.1  # The detector runs this often while nobody is in view or somebody was just lost.
RETURN_SECONDS = 2  # A face that was lost is expected back for this long.
DETECTOR_PIXELS = 640
MIN_FACE_PIXELS = 32
MAX_FACES = 4


@dataclass(frozen=True)
class TrackerSettings:
    max_faces: int = MAX_FACES  # Only this many faces are followed at once, the largest.
    detector_pixels: int | None = None  # The default is DETECTOR_PIXELS, or less for small frames.
    search_seconds: float = 0.5  # The detector looks for new faces this often.
    thorough: bool = False  # While nobody is in view, every frame is searched as closely as a photo.
    # Other cores measure this many frames in advance, from where each face was that long before. This is
    # quicker, but adds jitter.
    frames_ahead: int = 0


class TrackedFrame(NamedTuple):
    seconds: float
    number: int  # Frames are counted from 0, and so are shots.
    shot: int
    is_cut: bool  # This says whether a cut comes just before it.
    image: Image
    thumbnail: Image
    faces: dict[int, Face]  # Each key is the number of a track.


def track_faces(
    video: Video,
    pack: FacePack,
    settings: TrackerSettings,
    context: Context,
    fps: float | None = None,
    shrink: int = 1,
    seconds: float = inf,
) -> Generator[TrackedFrame]:
    """Decodes and tracks a video. `fps` and `shrink` go to `read_frames`, and progress ends at `seconds`."""
    skipped = max(round(1 / (fps * video.frame_seconds)) - 1, 0) if fps and video.frame_seconds else 0
    total = min(video.seconds, seconds)
    with (
        closing(read_frames(video, context.limits, shrink, fps=fps)) as frames,
        closing(track_frames(frames, pack, settings, skipped)) as tracked,
    ):
        for frame in tracked:
            context.report(Stage.TRACKING, min(frame.seconds, total), total)
            yield frame


def track_frames(
    frames: Iterable[tuple[float, Image]],
    pack: FacePack,
    settings: TrackerSettings = TrackerSettings(),
    skipped: int = 0,
) -> Generator[TrackedFrame]:
    """Tracks pairs of a time and a picture, with `skipped` frames left out after each.

    Tracks are numbered in the order in which they start.
    """
    cuts, track_numbers, shot = CutDetector(), count(), 0
    searched_at = lost_at = -inf
    faces: dict[int, Face] = {}

    def follow_early(image: Image) -> dict[int, Future[Face | None]]:
        if not settings.frames_ahead:
            return {}
        return {number: pool.submit(pack.follow, image, face) for number, face in faces.items()}

    with ThreadPoolExecutor(min(settings.frames_ahead + 1, usable_cpus())) as pool:
        started = ((seconds, image, follow_early(image)) for seconds, image in frames)
        for number, (seconds, image, early) in enumerate(read_ahead(started, settings.frames_ahead)):
            thumbnail = make_thumbnail(image)
            previous_faces, is_cut = faces, cuts.is_cut(thumbnail, skipped)
            shot += is_cut
            faces = {} if is_cut else _follow(pack, image, faces, early)
            if len(faces) < len(previous_faces) and not is_cut:
                lost_at = seconds
            interval = settings.search_seconds
            if not faces or seconds - lost_at < RETURN_SECONDS:
                interval = 0 if settings.thorough and not faces else min(interval, EAGER_SEARCH_SECONDS)
            if is_cut or lost_at == seconds or abs(seconds - searched_at) >= interval:
                searched_at = seconds
                faces |= {next(track_numbers): face for face in _detect_new(pack, image, faces, settings)}
                faces = dict(sorted(faces.items(), key=lambda track: -track[1].size)[: settings.max_faces])
            yield TrackedFrame(seconds, number, shot, is_cut, image, thumbnail, faces)


def _follow(
    pack: FacePack, image: Image, faces: dict[int, Face], early: dict[int, Future[Face | None]]
) -> dict[int, Face]:
    """Finds the previous frame's faces in this one. An early result is redone if it lies far off."""
    followed: dict[int, Face] = {}
    for number, previous in faces.items():
        face = early[number].result() if number in early else None
        if not face or face.distance(previous) > SAME_FACE_DISTANCE / 2:
            face = pack.follow(image, previous)
        if face and face.distance(previous) < SAME_FACE_DISTANCE and _is_new(face, followed):
            followed[number] = face
    return followed


def _detect_new(
    pack: FacePack, image: Image, known: dict[int, Face], settings: TrackerSettings
) -> list[Face]:
    if settings.thorough and not known:
        return detect_faces(pack, image)
    size = settings.detector_pixels or min(max(*image.shape, DETECTOR_RANGE_PX[0]), DETECTOR_PIXELS)
    detected = sorted(pack.detect(image, size, pack.min_score), key=lambda face: -face.size)
    measured = (
        pack.measure(image, face)
        for face in detected[: settings.max_faces]
        if face.size >= MIN_FACE_PIXELS and _is_new(face, known)
    )
    return [face for face in measured if face and _is_new(face, known)]


def _is_new(face: Face, known: dict[int, Face]) -> bool:
    return all(face.distance(other) > SAME_FACE_DISTANCE for other in known.values())
