"""Finds where the person in a photo appears in pictures and videos."""

import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from talkface.pipelines.analysis import PICTURES_AT_ONCE, Source, analyze, choose_face
from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError
from talkface.pipelines.faces.face import Face, rounded
from talkface.pipelines.faces.models.loading import choose_runtime, load_pack, recognizer_for
from talkface.pipelines.faces.models.pack import FacePack, detect_in_picture
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.faces.orientation import CONFIDENT_SCORE, MIN_ROTATED_MARGIN
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.discovery import media_kind, walk_files
from talkface.pipelines.media.image.drawing_tag import is_drawing
from talkface.pipelines.media.image.io import open_picture, size_of
from talkface.pipelines.media.video.decode import open_video
from talkface.pipelines.options.faces import DetectionOptions, FindOptions, ModelOptions
from talkface.pipelines.progress import OnProgress, Progress, Stage, ignore_progress
from talkface.pipelines.runtime.files import optional_path
from talkface.pipelines.runtime.parallel import map_in_background
from talkface.pipelines.tracking.appearances import SEARCH_FPS, find_person
from talkface.pipelines.tracking.heads import crop_head
from talkface.pipelines.tracking.tracks import DETECTOR_PIXELS, TrackerSettings, track_faces

MAX_FACES = 32  # This many faces are followed at once in a video, the largest.


@dataclass(frozen=True)
class Hit:
    file: Path
    start: float | None  # In seconds. It is None in a picture, and so is `end`.
    end: float | None
    similarity: float
    box: list[float]  # Left, top, right and bottom. In a video, this is where the face is at `start`.
    portrait: bytes = field(repr=False)  # This is a small JPEG of the face.

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields that JSON can hold."""
        times = {"start": self.start, "end": self.end}
        return {"file": str(self.file), **times, "similarity": round(self.similarity, 4), "box": self.box}


def _warn(path: Path, error: InputError) -> None:
    warnings.warn(f"{path}: {error}", stacklevel=4)


def find(
    photo: Source,
    *paths: Path | str,
    models: Path | str | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore_progress,
    on_error: Callable[[Path, InputError], None] = _warn,
    on_note: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> Generator[Hit]:
    """Yields the hits in these files and folders as each file is done. The photo is checked at once.

    `options` are the fields of `ModelOptions` and `FindOptions`. A file that cannot be read goes to
    `on_error`, which by default warns, and the rest are still done.
    """
    model_options = ModelOptions.take(options)
    find_options = FindOptions.parse(options)
    folder = optional_path(models)
    if not paths:
        raise InputError("Give at least one picture, video or folder to search.")
    analyze_photo = partial(analyze, photo, models=folder, limits=limits, **model_options.model_dump())
    analysis = analyze_photo()
    faces = _any_way_up(analysis.faces, lambda: analyze_photo(rotate=True).faces)
    face = choose_face(faces, find_options.face or 0, analysis.name)
    if find_options.face is None and len(faces) > 1:
        box = " ".join(f"{side:.0f}" for side in face.box)
        on_note(
            f"{analysis.name} has {len(faces)} faces, and the largest is used (face 0, box {box}). "
            "Choose with --face N."
        )
    pack = load_pack(model_options.pack, choose_runtime(model_options), folder)
    recognizer = recognizer_for(model_options, folder)
    search = _Search(analysis.embed(face, recognizer), pack, recognizer, find_options, limits)
    return search.in_paths([Path(path) for path in paths], on_progress, on_error)


def _any_way_up(upright: list[Face], search_rotated: Callable[[], list[Face]]) -> list[Face]:
    """Returns a picture's faces, even if it was saved sideways or upside down with no tag to say so.

    The other rotations are searched only if no upright face is certain, because they take much longer.
    """
    best_score = max((face.score for face in upright), default=0)
    if best_score >= CONFIDENT_SCORE:
        return upright
    rotated = search_rotated()
    return rotated if any(face.score > best_score + MIN_ROTATED_MARGIN for face in rotated) else upright


@dataclass(frozen=True)
class _Search:
    person: Floats  # This is the embedding of the face in the photo.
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
        done = total = 0
        # The files are only counted here, because a list of them would take memory.
        for total, _ in enumerate(walk_files(paths, lambda *_: None), 1):
            on_progress(Progress(Stage.CHECKING, total, 0))

        def report(within: Progress) -> None:
            share = within.done / within.total if within.total else 0
            on_progress(Progress(Stage.SEARCHING, min(done + share, total), total))

        context, files = Context(self.limits, on_progress=report), walk_files(paths, on_error)
        with closing(map_in_background(self._unless_video, files, context, PICTURES_AT_ONCE)) as started:
            for (path, _), result in started:
                report(Progress(Stage.SEARCHING, 0, 0))
                try:
                    hits = result()
                    yield from self._in_video(path, context) if hits is None else hits
                except InputError as error:
                    on_error(path, error)
                done += 1

    def _unless_video(self, file: tuple[Path, bool], context: Context) -> list[Hit] | None:
        """Returns a file's hits, or None for a video, which is searched alone because it needs every core."""
        path, was_named = file
        kind = media_kind(path, self.limits)
        if kind != "picture":
            return None if kind == "video" or was_named else []
        if not was_named and is_drawing(path):
            return []  # A contact sheet or an annotated copy only repeats other files' faces.
        return self._in_picture(path, context)

    def _in_picture(self, path: Path, context: Context) -> list[Hit]:
        hits, on_progress = [], context.on_progress
        upright = DetectionOptions.parse({"detector_size": self.options.detector_size})
        rotated = upright.model_copy(update={"rotate": True})
        with open_picture(path, context) as picture:
            detect = partial(detect_in_picture, self.pack, picture, on_progress=on_progress)
            faces = _any_way_up(detect(upright), partial(detect, rotated))
            embed = partial(self.recognizer.embed, picture.image)
            for face, embedding in zip(faces, self.pack.runtime.map(embed, faces, on_progress)):
                similarity = self.recognizer.similarity(self.person, embedding)
                if similarity >= self.threshold:
                    box = rounded(face.resized(size_of(picture.image), picture.size).box)
                    hits.append(
                        Hit(path, None, None, similarity, box, crop_head(picture.image, face).to_jpeg())
                    )
        return hits

    def _in_video(self, path: Path, context: Context) -> Iterator[Hit]:
        video = open_video(path, context)
        settings = TrackerSettings(MAX_FACES, self.options.detector_size or DETECTOR_PIXELS, search_seconds=0)
        with closing(track_faces(video, self.pack, settings, context, SEARCH_FPS)) as frames:
            matches = find_person(frames, self.person, self.recognizer, self.threshold)
        for start, end, similarity, box, portrait in matches:
            end = min(end, video.seconds)
            yield Hit(path, round(start, 2), round(end, 2), similarity, rounded(box), portrait)
