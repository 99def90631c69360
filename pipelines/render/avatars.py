"""Portraits and footage that are prepared for live sessions, which draw them one frame at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from talkface.pipelines.context import Context
from talkface.pipelines.engines.protocols import Layer, LiveEngine, LiveFootage, LivePortrait
from talkface.pipelines.errors import OptionError, TalkfaceError, UnreadableFileError, os_errors_as
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.video.timeline import read_looped
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.options.live import AvatarOptions, SessionOptions
from talkface.pipelines.render.first_pass import probe_footage
from talkface.pipelines.render.portrait import read_speaking_portrait
from talkface.pipelines.runtime.files import unreadable_error
from talkface.pipelines.tracking.footage import Footage

DrawLayers = Callable[[Motion], list[Layer]]


class AvatarSession(Protocol):
    def advance(self) -> DrawLayers:
        """Moves on to the next frame, and returns a function that draws it. A frame need not be drawn."""

    def close(self) -> None: ...


class PreparedAvatar(Protocol):
    """A portrait or footage that never changes, so any number of sessions can share it."""

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of a session's frames."""

    def start_session(self, options: SessionOptions, seed: int) -> AvatarSession: ...


@dataclass(frozen=True)
class _PortraitSession:
    draw: DrawLayers

    def advance(self) -> DrawLayers:
        return self.draw

    def close(self) -> None:
        """A portrait's session holds nothing open."""


@dataclass(frozen=True, eq=False)
class _PortraitAvatar:
    prepared: LivePortrait
    size: tuple[int, int]

    def start_session(self, options: SessionOptions, seed: int) -> AvatarSession:
        return _PortraitSession(self.prepared.start_session(seed))


@dataclass(frozen=True, eq=False)
class _FootageAvatar:
    prepared: LiveFootage
    size: tuple[int, int]
    footage: Footage
    file_version: tuple[int, int]
    limits: Limits

    def start_session(self, options: SessionOptions, seed: int) -> AvatarSession:
        if "liveliness" in options.model_fields_set:
            raise OptionError("Bad option: footage moves as it was filmed, so it takes no liveliness.")
        self.require_same_file()
        return _FootageSession(self, options.fps)

    def require_same_file(self) -> None:
        path = self.footage.video.path
        if _file_version(path) != self.file_version:
            raise unreadable_error(path, "it has changed since it was prepared, so prepare it again")


class _FootageSession:
    """Plays the footage without end. After a failure, it raises the same error for every later frame."""

    def __init__(self, avatar: _FootageAvatar, fps: float) -> None:
        footage = avatar.footage
        self._avatar, self._draw = avatar, avatar.prepared.start_session()
        self._frames = read_looped(
            footage.video, footage.times, footage.loop, footage.size, fps, avatar.limits
        )
        self._is_open = False
        self._failure: TalkfaceError | None = None

    def advance(self) -> DrawLayers:
        if self._failure:
            raise self._failure.with_traceback(None)
        if not self._is_open:  # The first frame opens the file, which may be long after the session began.
            self._avatar.require_same_file()
            self._is_open = True
        path = self._avatar.footage.video.path
        try:
            with os_errors_as(UnreadableFileError, f"Cannot play {path.name}"):
                if (indexed_frame := next(self._frames, None)) is None:  # An exception ended the decoding.
                    raise unreadable_error(path, "its decoding was interrupted, so start a new session")
        except TalkfaceError as error:
            self._failure = error
            raise
        return partial(self._draw, *indexed_frame)

    def close(self) -> None:
        self._frames.close()


def prepare_portrait_avatar(
    engine: LiveEngine, path: Path, options: AvatarOptions, context: Context
) -> PreparedAvatar:
    portrait = read_speaking_portrait(path, options, options.max_size, context)
    return _PortraitAvatar(engine.prepare_portrait(portrait), portrait.size)


def prepare_footage_avatar(
    engine: LiveEngine,
    path: Path,
    photo: Path | None,
    saved_survey: Path | None,
    options: AvatarOptions,
    context: Context,
) -> PreparedAvatar:
    path = path.absolute()  # Sessions open it later, perhaps from another working directory.
    source = probe_footage(path, photo, options, context)
    file_version, footage = _file_version(path), source.find_speaker(saved_survey)
    scale = min(options.max_size / max(footage.size), 1)
    width, height = (max(round(side * scale) // 2 * 2, 2) for side in footage.size)
    prepared = engine.prepare_footage(footage, source)
    return _FootageAvatar(prepared, (width, height), footage, file_version, context.limits)


def _file_version(path: Path) -> tuple[int, int]:
    """Returns the file's size and modification time, which change when it is replaced."""
    advice = "Footage must stay in place while its sessions play it."
    with os_errors_as(UnreadableFileError, f"Cannot read {path.name}", advice):
        status = path.stat()
    return status.st_size, status.st_mtime_ns
