"""Live sessions, which take speech as it arrives and draw a frame whenever one is asked for."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, Self

from talkface.pipelines.arrays import Image, Pcm16
from talkface.pipelines.context import Context
from talkface.pipelines.engines import load_live_engine
from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image.io import is_picture
from talkface.pipelines.motion.live_generator import LiveMotionGenerator
from talkface.pipelines.options.layout import split_background
from talkface.pipelines.options.live import AvatarOptions, SessionOptions
from talkface.pipelines.options.motion import ExpressionName, MotionOptions
from talkface.pipelines.progress import OnProgress, ignore_progress
from talkface.pipelines.render.avatars import PreparedAvatar, prepare_footage_avatar, prepare_portrait_avatar
from talkface.pipelines.render.background import open_layout
from talkface.pipelines.runtime.files import StrPath, optional_path
from talkface.pipelines.speech.stream import AudioFrame

# These are for those who play a session by the clock.
MAX_LATE_SECONDS = 0.08  # A frame that is later than this is not drawn.
READ_AHEAD_SECONDS = 10  # Text is synthesised no further ahead than this.


@dataclass(frozen=True, eq=False)
class LiveFrame(AudioFrame):
    image: Image | None = None  # RGB. It is None only if the frame was not drawn.


def prepare(
    source: StrPath,
    *,
    footage: bool | None = None,
    person: StrPath | None = None,
    survey: StrPath | None = None,
    background: str | Path | None = None,
    logo: StrPath | None = None,
    models: StrPath | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore_progress,
    **values: Any,
) -> PreparedAvatar:
    """Prepares a portrait or footage, which any number of sessions can then share.

    Unless `footage` says which it is, any picture is taken for a portrait. `person` and `survey` are for
    footage, as in `dub`. `background` and `logo` are as in `animate`. The other arguments are the fields
    of `AvatarOptions`.
    """
    background_file, background_option = split_background(background)
    options, path = AvatarOptions.parse(values | background_option), Path(source)
    context = Context(limits, optional_path(models), on_progress)
    # Sessions open a background video later, perhaps from another working directory.
    layout = open_layout(
        options, background_file and background_file.absolute(), optional_path(logo), context
    )
    engine = load_live_engine(options.engine, options.device, context.models)
    if footage or (footage is None and not is_picture(path)):
        return prepare_footage_avatar(
            engine, path, optional_path(person), optional_path(survey), options, layout, context
        )
    if person or survey or options.recognizer:
        raise OptionError("The person, survey and recognizer are for footage, not a portrait.")
    return prepare_portrait_avatar(engine, path, options, layout, context)


class Live:
    """One session. It has no clock, so the caller sets the pace. One thread may read while others push.

    `source` is a portrait, footage, or what `prepare` made of one. The other arguments are the fields of
    `SessionOptions` and, with a file, the arguments of `prepare`.
    """

    def __init__(self, source: StrPath | PreparedAvatar, **arguments: Any) -> None:
        if isinstance(source, str | PathLike):
            options = SessionOptions.take(arguments)
            avatar = prepare(source, **arguments)
        else:
            options, avatar = SessionOptions.parse(arguments), source
        self.fps, self.sample_rate, self.size = options.fps, options.sample_rate, avatar.size
        self.seed = options.choose_seed()
        self._motion = LiveMotionGenerator(
            self.fps, self.sample_rate, self.seed, options.liveliness, options.expression
        )
        self._avatar, self._session = avatar, avatar.start_session(options, self.seed)
        self._is_closed = False
        self._speech_lock = Lock()
        self._read_lock = Lock()  # This makes `close` wait for a frame that another thread is decoding.

    @property
    def waiting_seconds(self) -> float:
        """How much audio has been pushed and not yet spoken."""
        with self._speech_lock:
            return self._motion.speech.seconds

    def push(self, samples: Pcm16, expression: ExpressionName | None = None) -> None:
        """Queues mono audio, and any expression that is to start when this audio does.

        A chunk that would overfill the queue is refused whole, with a `LimitError`.
        """
        if expression is not None:
            self._check_expression(expression)
        with self._speech_lock:
            self._motion.speech.push(samples, expression)

    def express(self, name: ExpressionName) -> None:
        """Starts to ease into an expression now. The face keeps it until it is given another."""
        self._check_expression(name)
        with self._speech_lock:
            self._motion.expression.set(name)

    def end_turn(self) -> None:
        """Says that no more audio is coming for now, so that none is held back."""
        with self._speech_lock:
            self._motion.speech.end_turn()

    def interrupt(self) -> None:
        """Drops the audio that has not been spoken yet."""
        with self._speech_lock:
            self._motion.interrupt()

    def read(self, draw: bool = True) -> LiveFrame:
        """Returns the next frame at once. Without `draw` it has no image, so a late caller can catch up."""
        with self._read_lock:
            if self._is_closed:
                raise InputError("The live session is closed. Start a new one to read more frames.")
            draw_frame = self._session.advance()
        with self._speech_lock:
            audio, motion = self._motion.next_frame()
        return LiveFrame(**vars(audio), image=draw_frame(motion) if draw else None)

    def close(self) -> None:
        with self._read_lock:
            self._is_closed = True
            self._session.close()

    def _check_expression(self, name: ExpressionName) -> None:
        self._avatar.check_motion(MotionOptions.parse({"expression": name}))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
