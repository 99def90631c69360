"""Portraits and footage that are prepared for live sessions, which draw them one frame at a time."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import cv2

from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.backdrops import Backdrop
from talkface.pipelines.compose.composition import Composition
from talkface.pipelines.compose.layout import Layout
from talkface.pipelines.context import Context
from talkface.pipelines.engines.protocols import Layer, LiveEngine, LiveFootage, LivePortrait
from talkface.pipelines.errors import OptionError, TalkfaceError, UnreadableFileError, os_errors_as
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.video.timeline import read_looped
from talkface.pipelines.media.video.yuv import to_rgb
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.options.live import AvatarOptions, SessionOptions
from talkface.pipelines.options.motion import MotionOptions
from talkface.pipelines.render.background import film
from talkface.pipelines.render.dubbing.first_pass import probe_footage
from talkface.pipelines.render.portrait import read_speaking_portrait
from talkface.pipelines.runtime.files import unreadable_error
from talkface.pipelines.tracking.footage import Footage

T = TypeVar("T")
DrawFrame = Callable[[Motion], Image]  # It draws the motion's first frame. Any others are a forecast.


class AvatarSession(Protocol):
    def advance(self) -> DrawFrame:
        """Moves on to the next frame, and returns a function that draws it. A frame need not be drawn."""

    def close(self) -> None: ...


class PreparedAvatar(Protocol):
    """A portrait or footage that never changes, so any number of sessions can share it."""

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of a session's frames."""

    def check_motion(self, options: MotionOptions) -> None:
        """Raises an `OptionError` for motion that this kind of avatar cannot show."""

    def start_session(self, options: SessionOptions, seed: int) -> AvatarSession: ...


class _Playback(Generic[T]):
    """Reads endless frames of a file. After a failure, it raises the same error for every later frame."""

    def __init__(self, frames: Generator[T], name: str) -> None:
        self._frames, self._name = frames, name
        self._failure: TalkfaceError | None = None

    def next(self) -> T:
        if self._failure:
            raise self._failure.with_traceback(None)
        try:
            with os_errors_as(UnreadableFileError, f"Cannot play {self._name}"):
                return next(self._frames)
        except StopIteration:  # An exception ended the decoding.
            reason = "its decoding was interrupted, so start a new session"
            raise UnreadableFileError(f"Cannot play {self._name}: {reason}.") from None
        except TalkfaceError as error:
            self._failure = error
            raise

    def close(self) -> None:
        self._frames.close()


def _play_backdrops(composition: Composition, fps: float) -> _Playback[Backdrop | None]:
    return _Playback(composition.backdrops(index / fps for index in count()), "the background")


class _PortraitSession:
    def __init__(self, draw: Callable[[Motion], list[Layer]], composition: Composition, fps: float) -> None:
        self._draw, self._composition = draw, composition
        self._backdrops = _play_backdrops(composition, fps)

    def advance(self) -> DrawFrame:
        backdrop = self._backdrops.next()
        return lambda motion: to_rgb(self._composition.draw([self._draw(motion)], backdrop))

    def close(self) -> None:
        self._backdrops.close()


@dataclass(frozen=True, eq=False)
class _PortraitAvatar:
    prepared: LivePortrait
    composition: Composition
    size: tuple[int, int]

    def check_motion(self, options: MotionOptions) -> None:
        """A portrait can show any motion."""

    def start_session(self, options: SessionOptions, seed: int) -> AvatarSession:
        return _PortraitSession(self.prepared.start_session(seed), self.composition, options.fps)


@dataclass(frozen=True, eq=False)
class _FootageAvatar:
    prepared: LiveFootage
    composition: Composition
    size: tuple[int, int]  # The composition's frames are shrunk to this.
    footage: Footage
    file_version: tuple[int, int]
    limits: Limits

    def check_motion(self, options: MotionOptions) -> None:
        if options.expression != "neutral":
            raise OptionError(
                f"Bad option: footage keeps its own expression, so it cannot look {options.expression}."
            )
        if "liveliness" in options.model_fields_set:
            raise OptionError("Bad option: footage moves as it was filmed, so it takes no liveliness.")

    def start_session(self, options: SessionOptions, seed: int) -> AvatarSession:
        self.check_motion(options)
        self.require_same_file()
        return _FootageSession(self, options.fps)

    def require_same_file(self) -> None:
        path = self.footage.video.path
        if _file_version(path) != self.file_version:
            raise unreadable_error(path, "it has changed since it was prepared, so prepare it again")


class _FootageSession:
    """Plays the footage without end."""

    def __init__(self, avatar: _FootageAvatar, fps: float) -> None:
        footage = avatar.footage
        self._avatar, self._draw = avatar, avatar.prepared.start_session()
        frames = read_looped(footage.video, footage.times, footage.loop, footage.size, fps, avatar.limits)
        self._frames = _Playback(frames, footage.video.path.name)
        self._backdrops = _play_backdrops(avatar.composition, fps)
        self._is_open = False

    def advance(self) -> DrawFrame:
        avatar = self._avatar
        if not self._is_open:  # The first frame opens the file, which may be long after the session began.
            avatar.require_same_file()
            self._is_open = True
        (index, frame), backdrop = self._frames.next(), self._backdrops.next()

        def draw(motion: Motion) -> Image:
            image = to_rgb(avatar.composition.draw([self._draw(index, frame, motion[:1])], backdrop, index))
            if avatar.size == avatar.composition.size:
                return image
            return cv2.resize(image, avatar.size, interpolation=cv2.INTER_AREA)

        return draw

    def close(self) -> None:
        self._frames.close()
        self._backdrops.close()


def prepare_portrait_avatar(
    engine: LiveEngine, path: Path, options: AvatarOptions, layout: Layout, context: Context
) -> PreparedAvatar:
    portrait = read_speaking_portrait(path, options, options.longest_side, context)
    composition = Composition(layout, [portrait])
    [fitted] = composition.portraits
    return _PortraitAvatar(engine.prepare_portrait(fitted), composition, composition.size)


def prepare_footage_avatar(
    engine: LiveEngine,
    path: Path,
    photo: Path | None,
    saved_survey: Path | None,
    options: AvatarOptions,
    layout: Layout,
    context: Context,
) -> PreparedAvatar:
    if layout.has_new_background and not layout.window_shape():
        raise OptionError(
            "Bad option: footage cannot be cut out live. To show it on a background, set shape to circle or "
            "rectangle."
        )
    path = path.absolute()  # Sessions open it later, perhaps from another working directory.
    source = probe_footage(path, photo, options, context)
    file_version, footage = _file_version(path), source.find_speaker(saved_survey)
    composition = Composition(layout, [film(footage, layout, context)])
    scale = min(options.longest_side / max(composition.size), 1)
    width, height = (max(round(side * scale) // 2 * 2, 2) for side in composition.size)
    prepared = engine.prepare_footage(footage, source)
    return _FootageAvatar(prepared, composition, (width, height), footage, file_version, context.limits)


def _file_version(path: Path) -> tuple[int, int]:
    """Returns the file's size and modification time, which change when it is replaced."""
    advice = "Footage must stay in place while its sessions play it."
    with os_errors_as(UnreadableFileError, f"Cannot read {path.name}", advice):
        status = path.stat()
    return status.st_size, status.st_mtime_ns
