"""Checks one file of a form that is still being filled in, and says what it holds."""

import mimetypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from talkface.app.api.intake.data_uris import picture_uri
from talkface.pipelines import animation
from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.text_rendering import Font
from talkface.pipelines.context import Context
from talkface.pipelines.errors import UnreadableFileError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.portrait import read_portrait
from talkface.pipelines.media.audio.decode import NoAudioError, open_audio
from talkface.pipelines.media.documents import refuse_document
from talkface.pipelines.media.image.io import is_picture, size_of
from talkface.pipelines.media.video.decode import open_video
from talkface.pipelines.motion.track import load_track
from talkface.pipelines.options.files import InputFile
from talkface.pipelines.options.video import AnimateOptions
from talkface.pipelines.render.background import open_background
from talkface.pipelines.render.first_pass import PHOTO_PIXELS
from talkface.pipelines.render.preview import first_frame_with_faces
from talkface.pipelines.runtime.files import unreadable_error
from talkface.pipelines.speech.recording import Recording
from talkface.pipelines.speech.text.script import read_script

HEAD_MARGIN = 0.3  # of a face's size, on each side of its box
KEYPOINT_SUFFIXES = (".npz", ".npy", ".pth")


class CheckedFile(BaseModel):
    """What does not apply to the file is left out. Pictures are JPEGs, as data: URIs."""

    field: str = Field(description="The field of `POST /v1/videos` that takes the file.")
    seconds: float | None = None
    has_sound: bool | None = Field(default=None, description="Of footage or a driving video.")
    text: str | None = Field(default=None, description="Of a script.")
    picture: str | None = Field(default=None, description="A portrait, or a frame that stands for a video.")
    size: tuple[int, int] | None = Field(default=None, description="The picture's width and height.")
    boxes: list[list[float]] | None = Field(default=None, description="The picture's faces, largest first.")
    heads: list[str] | None = Field(
        default=None, description="Of footage: each of those faces, to send as `person`."
    )


def _speaker(path: Path, context: Context) -> CheckedFile:
    if is_picture(path):
        portrait = read_portrait(path, context, PHOTO_PIXELS)
        return _with_faces(CheckedFile(field="image"), portrait.image, portrait.faces)
    with _as_picture_or_video(path):
        video = open_video(path, context)
    frame, faces = first_frame_with_faces(video, context)
    heads = [picture_uri(_head(frame, face)) for face in faces]
    found = CheckedFile(
        field="video", seconds=video.seconds, has_sound=_has_sound(path, context), heads=heads
    )
    return _with_faces(found, frame, faces)


@contextmanager
def _as_picture_or_video(path: Path) -> Iterator[None]:
    """What is no picture is read as a video, whose complaints suit only a file that is named as one."""
    try:
        yield
    except UnreadableFileError:
        if is_picture(path) or (mimetypes.guess_type(path)[0] or "").startswith("video/"):
            raise
        refuse_document(path)
        raise unreadable_error(path, "it is not a picture or a video in a known format") from None


def _with_faces(found: CheckedFile, image: Image, faces: list[Face]) -> CheckedFile:
    found.picture, found.size = picture_uri(image), size_of(image)
    found.boxes = [face.to_dict()["box"] for face in faces]
    return found


def _head(frame: Image, face: Face) -> Image:
    margin = HEAD_MARGIN * face.size
    left, top = (max(round(edge - margin), 0) for edge in face.box[:2])
    right, bottom = (round(edge + margin) for edge in face.box[2:])
    return frame[top:bottom, left:right]


def _has_sound(path: Path, context: Context) -> bool:
    with suppress(NoAudioError):
        return bool(open_audio(path, context))
    return False


def _person(path: Path, context: Context) -> CheckedFile:
    read_portrait(path, context, PHOTO_PIXELS)
    return CheckedFile(field="person")


def _audio(path: Path, context: Context) -> CheckedFile:
    return CheckedFile(field="audio", seconds=Recording(open_audio(path, context)).decode_start(context))


def _script(path: Path, context: Context) -> CheckedFile:
    return CheckedFile(field="script", text=read_script(path))


def _motion(path: Path, context: Context) -> CheckedFile:
    if path.suffix in KEYPOINT_SUFFIXES:
        return CheckedFile(field="keypoints", seconds=load_track(path, limits=context.limits).seconds)
    planned = animation.plan(None, driving=path, limits=context.limits, on_progress=context.on_progress)
    seconds = planned.decode_start() / AnimateOptions.parse({}).fps
    return CheckedFile(field="driving_video", seconds=seconds, has_sound=planned.speech is not None)


def _background(path: Path, context: Context) -> CheckedFile:
    with _as_picture_or_video(path):
        background = open_background(path, context)
    first, video = background.picture, background.video
    if not video:
        return CheckedFile(field="background")
    return CheckedFile(
        field="background", seconds=video.seconds, picture=picture_uri(first), size=size_of(first)
    )


def _font(path: Path, context: Context) -> CheckedFile:
    Font(path)
    return CheckedFile(field="font")


class Check(NamedTuple):
    run: Callable[[Path, Context], CheckedFile]
    description: str


CHECKS = {
    "speaker": Check(_speaker, "A photo or footage."),
    "person": Check(_person, "A photo of who is to speak in footage."),
    "audio": Check(_audio, "Speech."),
    "script": Check(_script, "A text file."),
    "motion": Check(_motion, "A driving video or a keypoint file."),
    "background": Check(_background, "A picture or a video."),
    "font": Check(_font, "A font for captions."),
}
CHECKED_FILES = [InputFile(name, name, check.description) for name, check in CHECKS.items()]
