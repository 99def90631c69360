"""A portrait or footage, and speech as it arrives, in; a frame out whenever one is asked for."""

from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any, Self

import cv2

from talkface.pipelines.animation import choose_seed, read_speaker
from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.compose.layers import flatten
from talkface.pipelines.context import Context
from talkface.pipelines.dubbing import check_speaker, read_footage
from talkface.pipelines.engines import load_engine
from talkface.pipelines.engines.protocols import Engine, Subject
from talkface.pipelines.errors import (
    InputError,
    OptionError,
    TalkfaceError,
    UnreadableFileError,
    os_errors_as,
)
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image.io import is_picture, size_of
from talkface.pipelines.media.video.timeline import read_looped
from talkface.pipelines.media.video.yuv import Frame as FootageFrame
from talkface.pipelines.motion.live_generator import LiveMotionGenerator
from talkface.pipelines.options.live import AvatarOptions, SessionOptions
from talkface.pipelines.options.video import AnimateOptions, DubOptions
from talkface.pipelines.progress import OnProgress, ignore
from talkface.pipelines.runtime.files import StrPath, optional_path, unreadable_error
from talkface.pipelines.speech.stream import AudioFrame
from talkface.pipelines.tracking.footage import Footage

KEEP_THE_FILE = "Footage must stay in place while its sessions play it."


@dataclass(frozen=True, eq=False)
class LiveFrame(AudioFrame):
    image: Image | None = None  # RGB; None only if the frame was not drawn


@dataclass(frozen=True, eq=False)
class PreparedAvatar:
    """A portrait or footage that has been prepared. Any number of sessions may share it."""

    engine: Engine
    subject: Subject
    footage: Footage | None
    size: tuple[int, int]  # of the frames: width, height
    limits: Limits
    file_version: tuple[int, int] | None = None  # of the footage, as it was prepared


def prepare(
    source: StrPath,
    *,
    footage: bool | None = None,
    person: StrPath | None = None,
    survey: StrPath | None = None,
    models: StrPath | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore,
    **options: Any,
) -> PreparedAvatar:
    """`options` are the fields of `AvatarOptions`. `person` and `survey` are for footage, as in `dub`.

    Unless `footage` says which it is, any picture is taken for a portrait.
    """
    chosen, path, folder = AvatarOptions.parse(options), Path(source), optional_path(models)
    engine = load_engine(chosen.engine, chosen.device, folder)
    if footage is False or (footage is None and is_picture(path)):
        if person or survey or chosen.recognizer:
            raise OptionError("The person, survey and recognizer are for footage, not a portrait.")
        values = chosen.model_dump(exclude_none=True)
        portrait = read_speaker(path, AnimateOptions.parse(values), Context(limits, on_progress=on_progress))
        return PreparedAvatar(engine, engine.prepare(portrait), None, portrait.size, limits)
    casting = DubOptions.parse(chosen.model_dump(exclude={"max_size"}))
    photo, saved = optional_path(person), optional_path(survey)
    path = path.absolute()  # sessions open it later, perhaps from another working directory
    video = check_speaker(path, person=photo, limits=limits, on_progress=on_progress, face=chosen.face)
    version = _file_version(path)
    found = read_footage(
        video, photo, saved, casting, Context(limits, models=folder, on_progress=on_progress)
    )
    scale = min(chosen.max_size / max(found.size), 1)
    width, height = (max(round(side * scale) // 2 * 2, 2) for side in found.size)
    subject = engine.prepare_footage(found, limits, on_progress)
    return PreparedAvatar(engine, subject, found, (width, height), limits, version)


def _file_version(path: Path) -> tuple[int, int]:
    """Returns the file's size and modification time, which change when it is replaced."""
    with os_errors_as(UnreadableFileError, f"Cannot read {path.name}", KEEP_THE_FILE):
        status = path.stat()
    return status.st_size, status.st_mtime_ns


class _FootagePlayer:
    """Decodes a session's footage. After a failure, it raises the same error for every later frame."""

    def __init__(self, presenter: PreparedAvatar, footage: Footage, fps: float) -> None:
        self._path, self._version = footage.video.path, presenter.file_version
        self._frames = read_looped(
            footage.video, footage.times, footage.loop, footage.size, fps, presenter.limits
        )
        self._opened = False
        self._failure: TalkfaceError | None = None
        self._require_same_file()

    def next_frame(self) -> tuple[int, FootageFrame]:
        if self._failure:
            raise self._failure.with_traceback(None)
        if not self._opened:  # the first frame opens the file, which may be long after the session was made
            self._require_same_file()
            self._opened = True
        try:
            with os_errors_as(UnreadableFileError, f"Cannot play {self._path.name}"):
                if (frame := next(self._frames, None)) is None:  # an exception has ended the decoding
                    raise unreadable_error(self._path, "its decoding was interrupted, so start a new session")
        except TalkfaceError as error:
            self._failure = error
            raise
        return frame

    def close(self) -> None:
        self._frames.close()

    def _require_same_file(self) -> None:
        if _file_version(self._path) != self._version:
            raise unreadable_error(self._path, "it has changed since it was prepared, so prepare it again")


class Live:
    """One session. It has no clock: the caller sets the pace. One thread may read while others push.

    `source` is a portrait, footage, or what `prepare` made of one. `options` are those of `SessionOptions`,
    and with a file, the arguments of `prepare`.
    """

    def __init__(self, source: StrPath | PreparedAvatar, **options: Any) -> None:
        if isinstance(source, PreparedAvatar):
            chosen = SessionOptions.parse(options)
        else:
            chosen = SessionOptions.take(options)
            source = prepare(source, **options)
        if source.footage and "liveliness" in chosen.model_fields_set:
            raise OptionError("Bad option: footage moves as it was filmed, so it takes no liveliness.")
        self.fps, self.sample_rate, self.size = chosen.fps, chosen.sample_rate, source.size
        self.seed = choose_seed(chosen.seed)
        self._performer = LiveMotionGenerator(self.fps, self.sample_rate, self.seed, chosen.liveliness)
        self._draw, self._background = (
            source.engine.live(source.subject, self.seed),
            source.subject.background,
        )
        self._player = _FootagePlayer(source, source.footage, self.fps) if source.footage else None
        self._closed = False
        self._lock = Lock()  # guards the speech
        self._reading = Lock()  # makes `close` wait for a frame that another thread is decoding

    @property
    def waiting_seconds(self) -> float:
        """Of sound that has been pushed and not yet spoken."""
        with self._lock:
            return self._performer.speech.seconds

    def push(self, samples: Floats) -> None:
        """Mono int16. A chunk that would make too much sound wait is refused whole, with a `LimitError`."""
        with self._lock:
            self._performer.speech.push(samples)

    def end_turn(self) -> None:
        """No more sound is coming for now, so none is held back."""
        with self._lock:
            self._performer.speech.end_turn()

    def interrupt(self) -> None:
        """Drops the sound that is not yet spoken."""
        with self._lock:
            self._performer.interrupt()

    def read(self, draw: bool = True) -> LiveFrame:
        """The next frame, at once. Without `draw` it has no image, which lets a late caller catch up."""
        with self._reading:
            if self._closed:
                raise InputError("The live session is closed. Start a new one to read more frames.")
            shown = self._player.next_frame() if self._player else None
        with self._lock:
            sound, motion = self._performer.next_frame()
        if not draw:
            return LiveFrame(**vars(sound))
        image = flatten(self._draw(motion, shown), self._background)
        if size_of(image) != self.size:
            image = cv2.resize(image, self.size, interpolation=cv2.INTER_AREA)
        return LiveFrame(**vars(sound), image=image)

    def close(self) -> None:
        with self._reading:
            self._closed = True
            if self._player:
                self._player.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
