"""A photo of a person in, and where they appear in pictures and videos out."""

import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from talkface.pipelines.analysis import Source, analyze, choose_face
from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError
from talkface.pipelines.faces.face import Face, rounded
from talkface.pipelines.faces.models.loading import choose_runtime, load_pack, recognizer_for
from talkface.pipelines.faces.models.pack import FacePack, detect_in_picture
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.faces.orientation import LEAD, SURE_SCORE
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.discovery import kind_of, walk
from talkface.pipelines.media.image.drawing_tag import is_drawing
from talkface.pipelines.media.image.io import open_picture, size_of
from talkface.pipelines.media.video.decode import open_video
from talkface.pipelines.options.faces import DetectionOptions, FindOptions, ModelOptions
from talkface.pipelines.progress import OnProgress, Progress, Stage, ignore
from talkface.pipelines.runtime.files import optional_path
from talkface.pipelines.tracking.appearances import FPS, find_person, thumbnail_jpeg
from talkface.pipelines.tracking.people import crop_head
from talkface.pipelines.tracking.tracks import DETECTOR_PIXELS, TrackerSettings, track_faces

MAX_FACES = 32  # followed at once in a video, the largest


@dataclass(frozen=True)
class Hit:
    file: Path
    start: float | None  # seconds; None in a picture
    end: float | None
    similarity: float
    box: list[float]  # left, top, right, bottom; in a video, at `start`
    portrait: bytes = field(repr=False)  # a small JPEG of the face

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        times = {"start": self.start, "end": self.end}
        return {"file": str(self.file), **times, "similarity": round(self.similarity, 4), "box": self.box}


def _warn(path: Path, error: InputError) -> None:
    warnings.warn(f"{path}: {error}", stacklevel=4)


def find(
    photo: Source,
    *paths: Path | str,
    models: Path | str | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore,
    on_error: Callable[[Path, InputError], None] = _warn,
    on_note: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> Generator[Hit]:
    """The hits in these files and folders, as each file is done. The photo is checked at once.

    `options` are the fields of `ModelOptions` and `FindOptions`. A file that cannot be read goes to
    `on_error`, which by default warns, and the rest are still done.
    """
    chosen = ModelOptions.take(options)
    wanted = FindOptions.parse(options)
    folder = optional_path(models)
    if not paths:
        raise InputError("Give at least one picture, video or folder to search.")
    analyze_photo = partial(analyze, photo, models=folder, limits=limits, **chosen.model_dump())
    found = analyze_photo()
    faces = _any_way_up(found.faces, lambda: analyze_photo(rotate=True).faces)
    face = choose_face(faces, wanted.face or 0, found.name)
    if wanted.face is None and len(faces) > 1:
        box = " ".join(f"{side:.0f}" for side in face.box)
        on_note(
            f"{found.name} has {len(faces)} faces, and the largest is used (face 0, box {box}). "
            "Choose with --face N."
        )
    pack, recognizer = (
        load_pack(chosen.pack, choose_runtime(chosen), folder),
        recognizer_for(chosen, folder),
    )
    search = _Search(found.embed(face, recognizer), pack, recognizer, wanted, limits)
    return search.in_paths([Path(path) for path in paths], on_progress, on_error)


def _any_way_up(upright: list[Face], search_rotated: Callable[[], list[Face]]) -> list[Face]:
    """Returns a picture's faces, even if it was saved sideways or upside down with no tag to say so.

    The other rotations are searched only if no upright face is certain, because they take much longer.
    """
    best_score = max((face.score for face in upright), default=0)
    if best_score >= SURE_SCORE:
        return upright
    rotated = search_rotated()
    return rotated if any(face.score > best_score + LEAD for face in rotated) else upright


@dataclass(frozen=True)
class _Search:
    person: Floats
    pack: FacePack
    recognizer: Recognizer
    options: FindOptions
    limits: Limits

    @property
    def threshold(self) -> float:
        return self.options.threshold_for(self.recognizer)

    def in_paths(
        self, paths: list[Path], on_progress: OnProgress, on_error: Callable[[Path, InputError], None]
    ) -> Generator[Hit]:
        total = 0
        for total, _ in enumerate(walk(paths, lambda *_: None), 1):  # a list of them would grow
            on_progress(Progress(Stage.CHECKING, total, 0))

        def report(done: int, within: Progress) -> None:
            share = within.done / within.total if within.total else 0
            on_progress(Progress(Stage.SEARCHING, min(done + share, total), total))

        for done, (path, was_named) in enumerate(walk(paths, on_error)):
            report(done, Progress(Stage.SEARCHING, 0, 0))
            try:
                kind = kind_of(path, self.limits)
                if kind == "picture" and not was_named and is_drawing(path):
                    continue  # A contact sheet or an annotated copy only repeats other files' faces.
                if kind == "picture":
                    yield from self._in_picture(path, partial(report, done))
                elif kind == "video" or was_named:
                    yield from self._in_video(path, partial(report, done))
            except InputError as error:
                on_error(path, error)

    def _in_picture(self, path: Path, on_progress: OnProgress) -> list[Hit]:
        hits = []
        upright = DetectionOptions.parse({"detector_size": self.options.detector_size})
        rotated = upright.model_copy(update={"rotate": True})
        with open_picture(path, Context(self.limits, on_progress=on_progress)) as picture:
            search = partial(detect_in_picture, self.pack, picture, on_progress=on_progress)
            faces = _any_way_up(search(upright), partial(search, rotated))
            vectors = self.pack.runtime.map(partial(self.recognizer.embed, picture.image), faces, on_progress)
            for face, vector in zip(faces, vectors):
                similarity = self.recognizer.similarity(self.person, vector)
                if similarity >= self.threshold:
                    box = rounded(face.resized(size_of(picture.image), picture.size).box)
                    hits.append(
                        Hit(
                            path,
                            None,
                            None,
                            similarity,
                            box,
                            thumbnail_jpeg(crop_head(picture.image, face).image),
                        )
                    )
        return hits

    def _in_video(self, path: Path, on_progress: OnProgress) -> Iterator[Hit]:
        video = open_video(path, Context(self.limits, on_progress=on_progress))
        tracking = TrackerSettings(MAX_FACES, self.options.detector_size or DETECTOR_PIXELS, search_seconds=0)
        with closing(
            track_faces(video, self.pack, tracking, Context(self.limits, on_progress=on_progress), FPS)
        ) as frames:
            matches = find_person(frames, self.person, self.recognizer, self.threshold)
        for start, end, similarity, box, jpeg in matches:
            yield Hit(
                path, round(start, 2), round(min(end, video.seconds), 2), similarity, rounded(box), jpeg
            )
