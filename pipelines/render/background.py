"""Validates a video's layout, and opens its background and logo."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.backgrounds import Background
from talkface.pipelines.compose.layout import Layout
from talkface.pipelines.compose.logo import trim
from talkface.pipelines.compose.shots import FilmedPerson
from talkface.pipelines.context import Context
from talkface.pipelines.engines import ENGINES
from talkface.pipelines.errors import OptionError
from talkface.pipelines.media.image.io import is_picture, read_image, read_rgba
from talkface.pipelines.media.video.codecs import CODECS
from talkface.pipelines.media.video.decode import open_video, read_frames, with_transparency
from talkface.pipelines.media.video.timeline import read_repeating
from talkface.pipelines.options.layout import CORNERS, SIDE_RANGE_PIXELS, TRANSPARENT, LayoutOptions
from talkface.pipelines.options.video import VideoOptions
from talkface.pipelines.render.destination import Destination
from talkface.pipelines.render.fades import measure_fades
from talkface.pipelines.runtime.files import unreadable_error
from talkface.pipelines.tracking.footage import Footage

MAX_LOGO_PIXELS = 2048  # A logo is read with no side above this.


def plan_layout(
    options: VideoOptions, file: Path | None, logo: Path | None, destination: Destination, context: Context
) -> Layout:
    """Refuses what the engine or the output's format cannot honour, and files that cannot be read."""
    engine = ENGINES[options.engine]
    may_cut_out = options.shape == "cutout" or (not options.shape and (file or options.background))
    if may_cut_out and not engine.alpha:
        raise OptionError(f"Bad option: the {options.engine} engine cannot change the background.")
    if options.background == TRANSPARENT and destination.format and not destination.format.alpha:
        raise OptionError(
            f"Bad option: {destination.format.name.upper()} cannot be transparent. Ask for webm or mov, by "
            "the output's name or the format option, or for a folder of PNG frames."
        )
    layout = open_layout(options, file, logo, context, destination.can_be_transparent)
    prefers_yuv = bool(destination.output and destination.format and CODECS[destination.format].half_chroma)
    return replace(
        layout,
        has_captions=options.burn_captions,
        min_face_pixels=engine.min_face_pixels,
        prefers_yuv=prefers_yuv,
    )


def open_layout(
    options: LayoutOptions, file: Path | None, logo: Path | None, context: Context, keep_alpha: bool = False
) -> Layout:
    """Opens a layout's background file and logo, and refuses options that would do nothing."""
    if not options.is_presentation:
        has_room = (
            file or options.background or options.size or options.shape or options.scale not in (None, 1)
        )
        if options.position and options.position not in CORNERS and not has_room:
            raise OptionError("Bad option: position needs a background, a size, a shape or a scale.")
        if options.background_fit and not file:
            raise OptionError("Bad option: background_fit needs a picture or a video as the background.")
        if options.shape == "cutout" and not (file or options.background):
            raise OptionError("Bad option: the shape cutout needs a background.")
    if options.shape == "cutout" and (options.position or "").startswith("top"):
        raise OptionError("Bad option: a cutout stands on the bottom edge, so it cannot be in a top corner.")
    background = open_background(file, context, keep_alpha) if file else None
    return Layout(options, background, context.models, read_logo(logo, context) if logo else None)


def read_logo(path: Path, context: Context) -> Image:
    """Returns a logo as RGBA, without its transparent margins."""
    logo = trim(read_rgba(path, context, MAX_LOGO_PIXELS))
    if not logo.size:
        raise unreadable_error(path, "the logo is wholly transparent")
    return logo


def film(footage: Footage, layout: Layout, context: Context) -> FilmedPerson:
    """Gathers what a layout needs to know of footage, and no more, since some of it takes a decode."""
    video, is_as_filmed = footage.video, layout.changes_nothing(footage.size)
    needs_shots = not is_as_filmed or layout.has_captions or layout.logo is not None
    # A blur of the footage fades with it, and a presentation's slides do not belong to the footage.
    is_apart = layout.has_new_background or layout.window_shape()
    follows_fades = is_apart and not video.has_alpha and not layout.options.is_presentation
    # A survey's loop holds no fade, so footage that loops whole need not be decoded again.
    may_fade = not footage.survey or len(footage.loop) < len(footage.times)
    return FilmedPerson(
        footage.size,
        footage.shots() if needs_shots else [],
        1 / video.frame_seconds,
        measure_fades(video, context) if follows_fades and may_fade else {},
    )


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
