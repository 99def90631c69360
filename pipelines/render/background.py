"""Validates a video's layout, and opens the picture or video that goes behind the speaker."""

from contextlib import closing
from functools import partial
from pathlib import Path

from talkface.pipelines.compose.backgrounds import Background
from talkface.pipelines.compose.layout import Layout
from talkface.pipelines.context import Context
from talkface.pipelines.engines import ENGINES
from talkface.pipelines.errors import OptionError
from talkface.pipelines.media.image.io import is_picture, read_image
from talkface.pipelines.media.video.decode import open_video, read_frames, with_transparency
from talkface.pipelines.media.video.timeline import read_repeating
from talkface.pipelines.options.layout import SIDE_RANGE_PIXELS, TRANSPARENT
from talkface.pipelines.options.video import VideoOptions
from talkface.pipelines.render.destination import Destination


def plan_layout(
    options: VideoOptions, file: Path | None, destination: Destination, context: Context
) -> Layout:
    """Refuses what the engine or the output's format cannot honour, and a background that cannot be read."""
    if (file or options.background) and not ENGINES[options.engine].alpha:
        raise OptionError(f"Bad option: the {options.engine} engine cannot change the background.")
    if options.position and not (file or options.background or options.size or options.scale != 1):
        raise OptionError("Bad option: position needs a background, a size or a scale.")
    if options.background == TRANSPARENT and destination.format and not destination.format.alpha:
        raise OptionError(
            f"Bad option: {destination.format.name.upper()} cannot be transparent. Ask for webm or mov, by "
            "the output's name or the format option, or for a folder of PNG frames."
        )
    background = open_background(file, context, destination.can_be_transparent) if file else None
    return Layout(options, background, context.models)


def open_background(path: Path, context: Context, keep_alpha: bool = False) -> Background:
    """A transparent video's frames are RGBA with `keep_alpha`, and are otherwise put on white."""
    if not path.exists():
        raise OptionError(f"Bad option: background: {path} is not transparent, blur, a colour or a file.")
    if is_picture(path) and not _is_gif(path):
        return Background(read_image(path, context, SIDE_RANGE_PIXELS[1]))
    video = with_transparency(open_video(path, context), keep_alpha, context)
    with closing(read_frames(video, context.limits, indices=[0], exact=True)) as frames:
        _, first_frame = next(frames)
    return Background(first_frame, video, partial(read_repeating, video, limits=context.limits))


def _is_gif(path: Path) -> bool:
    """A GIF is read as a video, since it may move."""
    with path.open("rb") as file:
        return file.read(4) == b"GIF8"
