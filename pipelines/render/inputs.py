"""Opens the files that give a video its sound, its driving motion and its length."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from math import inf
from pathlib import Path
from typing import NamedTuple

from talkface.pipelines.context import Context
from talkface.pipelines.errors import OptionError
from talkface.pipelines.media.audio.decode import NoAudioError
from talkface.pipelines.media.video.decode import open_video
from talkface.pipelines.motion.driving import track_video
from talkface.pipelines.motion.timing import SAME_LENGTH, fit_track, frame_count
from talkface.pipelines.motion.track import Track, load_track
from talkface.pipelines.options.video import AnimateOptions
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.sources import SpeechSource, open_source
from talkface.pipelines.tracking.driver import check_driver


class Inputs(NamedTuple):
    speech: Speech | None
    track: Track | None  # an entry for each frame
    frames: int


@contextmanager
def open_inputs(
    source: SpeechSource | None,
    driving: Path | None,
    keypoints: Path | None,
    options: AnimateOptions,
    context: Context = Context(),
    header_only: bool = False,
) -> Iterator[Inputs]:
    """`header_only` reads the start of the sound and of a driving video, which is enough to count frames."""
    _check_combination(source, driving, keypoints, options)
    with ExitStack() as stack:
        speech = track = None
        if sound := source or driving:
            with nullcontext() if source else suppress(NoAudioError):
                opening = open_source(sound, options, context, header_only)
                speech = stack.enter_context(opening)
        seconds = speech.seconds if speech else None
        if keypoints:
            track = load_track(keypoints, options.fps, context.limits)
        elif driving and header_only:
            check_driver(video := open_video(driving, context), context)
            seconds = seconds or video.seconds
        elif driving:
            # A second past the speech is enough to tell that the rest would be cut.
            needed = seconds + SAME_LENGTH + 1 if seconds and options.fit != "stretch" else inf
            track = track_video(
                driving,
                context.limits,
                context.on_progress,
                seconds=needed,
                recognizer=options.recognizer,
                models=context.models,
            )
        frames = frame_count(seconds or (track.seconds if track else 0), options.fps)
        yield Inputs(speech, track and fit_track(track, frames, options.fps, options.fit), frames)


def _check_combination(
    source: SpeechSource | None, driving: Path | None, keypoints: Path | None, options: AnimateOptions
) -> None:
    if driving and keypoints:
        raise OptionError("Give a driving video or a keypoint file, not both.")
    if driving or keypoints:
        return
    if options.fit != "auto" or options.retarget not in (None, "fix_face"):
        raise OptionError("The retarget and fit options need a driving video or a keypoint file.")
    if not source:
        raise OptionError("Give audio, text, a script, a driving video or a keypoint file.")
