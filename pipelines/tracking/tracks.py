"""Every face in a video, as tracks: one person, in view without a break, within one shot."""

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
from talkface.pipelines.faces.models.pack import DETECTOR_SIZE_RANGE, FacePack, detect_faces
from talkface.pipelines.media.video.decode import Video, read_frames
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.prefetch import read_ahead
from talkface.pipelines.tracking.shots import CutDetector

SAME_PLACE = 0.5  # in face sizes
EAGER_SEARCH_SECONDS = 0.1  # between looks while nobody is in view, or somebody has just been lost
RETURN_SECONDS = 2  # for which they are expected back
DETECTOR_PIXELS = 640
MIN_FACE_PIXELS = 32
MAX_FACES = 4


@dataclass(frozen=True)
class TrackerSettings:
    max_faces: int = MAX_FACES  # the largest of each moment are followed
    detector_pixels: int | None = None  # by default DETECTOR_PIXELS, or less for small frames
    search_seconds: float = 0.5  # between looks for newcomers
    thorough: bool = False  # while nobody is in view, each frame is searched as a photo is, for any face
    # Frames that other cores measure meanwhile, from where each face was that long before. It adds jitter.
    frames_ahead: int = 0


class TrackedFrame(NamedTuple):
    seconds: float
    image: Image
    cut: bool  # whether it starts a new shot
    faces: dict[int, Face]  # by the number of their track


def track_faces(
    video: Video,
    pack: FacePack,
    tracking: TrackerSettings,
    context: Context,
    fps: float | None = None,
    shrink: int = 1,
    needed_seconds: float = inf,
) -> Generator[TrackedFrame]:
    """`fps` and `shrink` are those of `read_frames`. Progress is complete at `needed_seconds`."""
    skipped = max(round(1 / (fps * video.frame_seconds)) - 1, 0) if fps and video.frame_seconds else 0
    total = min(video.seconds, needed_seconds)
    with (
        closing(read_frames(video, context.limits, shrink, fps=fps)) as frames,
        closing(track_frames(frames, pack, tracking, skipped)) as tracked,
    ):
        for frame in tracked:
            context.report(Stage.TRACKING, min(frame.seconds, total), total)
            yield frame


def track_frames(
    frames: Iterable[tuple[float, Image]],
    pack: FacePack,
    tracking: TrackerSettings = TrackerSettings(),
    skipped: int = 0,
) -> Generator[TrackedFrame]:
    """Of (seconds, picture), with `skipped` frames left out after each. Tracks are numbered as they start."""
    cuts, numbers, searched, lost = CutDetector(), count(), -inf, -inf
    faces: dict[int, Face] = {}
    ahead = tracking.frames_ahead

    def guess(image: Image) -> dict[int, Future[Face | None]]:
        return {number: pool.submit(pack.follow, image, face) for number, face in faces.items() if ahead}

    with ThreadPoolExecutor(min(ahead + 1, usable_cpus())) as pool:
        begun = ((seconds, image, guess(image)) for seconds, image in frames)
        for seconds, image, guesses in read_ahead(begun, ahead):
            before, cut = faces, cuts.is_cut(image, skipped)
            faces = {} if cut else _followed(pack, image, faces, guesses)
            if len(faces) < len(before) and not cut:
                lost = seconds
            wait = tracking.search_seconds
            if not faces or seconds - lost < RETURN_SECONDS:
                wait = 0 if tracking.thorough and not faces else min(wait, EAGER_SEARCH_SECONDS)
            if cut or lost == seconds or abs(seconds - searched) >= wait:
                searched = seconds
                faces |= {next(numbers): face for face in _newcomers(pack, image, faces, tracking)}
                faces = dict(sorted(faces.items(), key=lambda track: -track[1].size)[: tracking.max_faces])
            yield TrackedFrame(seconds, image, cut, faces)


def _followed(
    pack: FacePack, image: Image, faces: dict[int, Face], guesses: dict[int, Future[Face | None]]
) -> dict[int, Face]:
    followed: dict[int, Face] = {}
    for number, last in faces.items():
        face = guesses[number].result() if number in guesses else None
        if not face or face.distance(last) > SAME_PLACE / 2:
            face = pack.follow(image, last)
        if face and face.distance(last) < SAME_PLACE and _is_new(face, followed):
            followed[number] = face
    return followed


def _newcomers(pack: FacePack, image: Image, known: dict[int, Face], tracking: TrackerSettings) -> list[Face]:
    if tracking.thorough and not known:
        return detect_faces(pack, image)
    size = tracking.detector_pixels or min(max(*image.shape, DETECTOR_SIZE_RANGE[0]), DETECTOR_PIXELS)
    seen = sorted(pack.detect(image, size, pack.min_score), key=lambda face: -face.size)
    measured = (
        pack.measure(image, face)
        for face in seen[: tracking.max_faces]
        if face.size >= MIN_FACE_PIXELS and _is_new(face, known)
    )
    return [face for face in measured if face and _is_new(face, known)]


def _is_new(face: Face, known: dict[int, Face]) -> bool:
    return all(face.distance(other) > SAME_PLACE for other in known.values())
