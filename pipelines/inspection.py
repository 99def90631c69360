"""Validates one input file by itself and summarises it, so that a form can show a file before it is used.

Each function raises the `InputError` that a render would raise for that file.
"""

import mimetypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from talkface.pipelines import animation
from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.text_rendering import Font
from talkface.pipelines.context import Context
from talkface.pipelines.errors import UnreadableFileError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.portrait import read_portrait
from talkface.pipelines.media.audio.decode import NoAudioError, open_audio
from talkface.pipelines.media.documents import refuse_document
from talkface.pipelines.media.image.io import is_picture
from talkface.pipelines.media.video.decode import open_video
from talkface.pipelines.motion.track import load_track
from talkface.pipelines.options.video import AnimateOptions
from talkface.pipelines.render.background import open_background
from talkface.pipelines.render.dubbing.first_pass import PHOTO_PIXELS
from talkface.pipelines.render.preview import first_frame_with_faces
from talkface.pipelines.runtime.files import unreadable_error
from talkface.pipelines.scenes.outline import read_outline
from talkface.pipelines.scenes.problems import Problems
from talkface.pipelines.scenes.reading import SourceKind
from talkface.pipelines.scenes.slide_files import open_slides
from talkface.pipelines.speech.recording import Recording
from talkface.pipelines.speech.text.script import read_script
from talkface.pipelines.tracking.heads import crop_head

KEYPOINT_SUFFIXES = (".npz", ".npy", ".pth")


@dataclass(frozen=True, eq=False)
class FileSummary:
    """What a file holds. A field that does not apply to the file is None."""

    parameter: str  # This parameter of `animate`, `dub` or `present` takes the file.
    seconds: float | None = None
    has_sound: bool | None = None  # This is set for footage and driving videos.
    text: str | None = None  # This is set for a script.
    picture: Image | None = None  # This is a portrait, or a frame that stands for a video.
    faces: list[Face] | None = None  # These are the faces in `picture`, largest first.
    heads: list[Image] | None = None  # These are the faces' thumbnails, each of which can be a `person`.
    source: SourceKind | None = None  # This is set for a presentation.
    speakers: list[str] | None = None  # These are the names in a presentation's dialogue.
    slides: int | None = None  # This counts a deck's slides, a PDF's pages or a Markdown file's pictures.


def inspect_speaker(path: Path, context: Context) -> FileSummary:
    """Inspects a portrait or footage. Any picture is taken for a portrait."""
    if is_picture(path):
        summary = inspect_portrait(path, context, PHOTO_PIXELS)
        assert summary.picture is not None and summary.faces
        return replace(summary, heads=_heads(summary.picture, summary.faces))
    with _expecting_picture_or_video(path):
        video = open_video(path, context)
    frame, faces = first_frame_with_faces(video, context)
    heads = _heads(frame, faces)
    has_sound = _has_sound(path, context)
    return FileSummary("video", video.seconds, has_sound, picture=frame, faces=faces, heads=heads)


def inspect_portrait(path: Path, context: Context, max_size: int) -> FileSummary:
    """Inspects a portrait at the size of a video whose longer side is at most `max_size` pixels."""
    portrait = read_portrait(path, context, max_size)
    return FileSummary("portrait", picture=portrait.image, faces=portrait.faces)


def inspect_person(path: Path, context: Context) -> FileSummary:
    """Inspects a photo of the person who is to speak in footage."""
    read_portrait(path, context, PHOTO_PIXELS)
    return FileSummary("person")


def inspect_audio(path: Path, context: Context) -> FileSummary:
    return FileSummary("audio", Recording(open_audio(path, context)).decode_start(context))


def inspect_script(path: Path, context: Context) -> FileSummary:
    return FileSummary("script", text=read_script(path))


def inspect_motion(path: Path, context: Context) -> FileSummary:
    """Inspects a keypoint file or a driving video. The file's suffix says which it is."""
    if path.suffix in KEYPOINT_SUFFIXES:
        return FileSummary("keypoints", load_track(path, limits=context.limits).seconds)
    plan = animation.plan(None, driving=path, limits=context.limits, on_progress=context.on_progress)
    seconds = plan.decode_start() / AnimateOptions.parse({}).fps
    return FileSummary("driving", seconds, has_sound=plan.speech is not None)


def inspect_background(path: Path, context: Context) -> FileSummary:
    """Inspects a picture or a video. Only a video's summary has a picture, which is its first frame."""
    with _expecting_picture_or_video(path):
        background = open_background(path, context)
    if not background.video:
        return FileSummary("background")
    return FileSummary("background", background.video.seconds, picture=background.picture)


def inspect_font(path: Path, context: Context) -> FileSummary:
    Font(path)
    return FileSummary("font")


def inspect_presentation(path: Path, context: Context) -> FileSummary:
    """Inspects a deck, a Markdown file or a recording. Its script is checked only with its speakers."""
    outline = read_outline(path, context)
    if outline.kind == "recording":
        return FileSummary("source", inspect_audio(path, context).seconds, source=outline.kind)
    return FileSummary("source", source=outline.kind, speakers=outline.speakers, slides=outline.slides)


def inspect_slides(path: Path, context: Context) -> FileSummary:
    problems = Problems(path)
    pages = open_slides(path, context, problems)
    problems.raise_if_any()
    return FileSummary("slides", slides=len(pages or ()))


def head_thumbnail(path: Path, face: int, context: Context) -> bytes:
    """Returns a small JPEG of face number `face` of a portrait."""
    portrait = read_portrait(path, context, PHOTO_PIXELS, face)
    return crop_head(portrait.image, portrait.face).to_jpeg()


@contextmanager
def _expecting_picture_or_video(path: Path) -> Iterator[None]:
    """Rewords the video decoder's error for a file that does not claim to be a video."""
    try:
        yield
    except UnreadableFileError:
        if is_picture(path) or (mimetypes.guess_type(path)[0] or "").startswith("video/"):
            raise
        refuse_document(path)
        raise unreadable_error(path, "it is not a picture or a video in a known format") from None


def _heads(picture: Image, faces: list[Face]) -> list[Image]:
    return [crop_head(picture, face).image for face in faces]


def _has_sound(path: Path, context: Context) -> bool:
    with suppress(NoAudioError):
        return bool(open_audio(path, context))
    return False
