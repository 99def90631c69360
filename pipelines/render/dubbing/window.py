"""Finds the part of the footage that a dub's speech may fill."""

from talkface.pipelines.errors import OptionError
from talkface.pipelines.media.video.decode import Video
from talkface.pipelines.options.retake import parse_time
from talkface.pipelines.options.video import DubOptions
from talkface.pipelines.speech.timing import Window

MIN_RETAKE_SECONDS = 0.1
END_SLACK_SECONDS = 0.5  # Players round a video's length, so an end this far past it means the end.


def dub_window(options: DubOptions, video: Video | None) -> Window:
    """`video` is None when a request is only being checked, and then the range is taken on trust."""
    seconds, frame_seconds = (video.seconds, video.frame_seconds) if video else (Window.end, 0)
    start = parse_time(options.start) if options.start else 0
    end = parse_time(options.end) if options.end else seconds
    if start >= seconds or end > seconds + END_SLACK_SECONDS:
        name = "start" if start >= seconds else "end"
        raise OptionError(f"Bad option: {name}: the video lasts only {seconds:.2f} s.")
    end = min(end, seconds)
    if options.is_retake and end - start < MIN_RETAKE_SECONDS:
        raise OptionError(f"Bad option: end must be at least {MIN_RETAKE_SECONDS} s after start.")
    return Window(start, end, options.length != "video", frame_seconds, options.is_retake)
