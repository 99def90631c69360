"""Validates where a clip is to be saved, and writes it there with its caption file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast, get_args

from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.media.video.encode import check_video_output, is_folder, write_video
from talkface.pipelines.media.video.formats import VideoFormat, format_named, format_of
from talkface.pipelines.options.speech import CaptionFormat
from talkface.pipelines.render.caption_ownership import is_users_work, record_as_ours
from talkface.pipelines.render.clip import Clip
from talkface.pipelines.runtime.files import StrPath, atomic_output, check_output, write_errors
from talkface.pipelines.speech.subtitles.cues import make_cues
from talkface.pipelines.speech.subtitles.files import format_subtitles

CAPTION_FORMATS = get_args(CaptionFormat)


@dataclass(frozen=True)
class Destination:
    output: StrPath | None  # It is kept as it was given, because a final slash asks for a folder.
    format: VideoFormat | None  # This is None for a folder of PNG frames.
    caption_file: Path | None = None
    overwrite: bool = False  # Whether a caption file that is the user's own work may be replaced.
    mark: bool = True

    @property
    def can_be_transparent(self) -> bool:
        return self.format is None or self.format.alpha


def plan_destination(
    output: StrPath | None,
    captions: StrPath | None = None,
    format_name: str | None = None,
    inputs: Sequence[Path] = (),
    *,
    overwrite: bool = False,
    mark: bool = True,
) -> Destination:
    """Refuses a video or caption file that cannot be written, or would replace an input or a user's work."""
    if output is None:
        return Destination(None, format_named(format_name))
    check_video_output(output, *inputs)
    video_format = None if is_folder(output) else format_of(output)
    if format_name and video_format != format_named(format_name):
        raise OptionError(f"Bad option: the format is {format_name}, but the output is {Path(output).name}.")
    caption_file = _caption_file(captions, Path(output), inputs) if captions else None
    if caption_file and not overwrite and is_users_work(caption_file):
        raise InputError(
            f"Cannot write captions to {caption_file}: that file has been edited, or talkface did not "
            "write it. Move it, choose another name, or give --overwrite."
        )
    return Destination(output, video_format, caption_file, overwrite, mark)


def write(clip: Clip[object], destination: Destination) -> None:
    """Renders the clip's frames into its file. Nothing appears there until the video is complete."""
    if not (path := destination.caption_file):
        _encode(clip, destination)
        return
    content = format_subtitles(make_cues(clip.lines, clip.seconds), _caption_format(path)).encode()
    with atomic_output(path) as draft:
        with write_errors(path):
            draft.write_bytes(content)
        _encode(clip, destination)
        if not destination.overwrite and is_users_work(path):
            raise InputError(
                f"{path} was changed during the render, so it has been kept. "
                "The video was written, but its caption file was not."
            )
    record_as_ours(path, content)


def _encode(clip: Clip[object], destination: Destination) -> None:
    if destination.output is None:
        raise InputError("Name the file or folder that the video is to be written to.")
    write_video(
        destination.output,
        clip.frames,
        clip.size,
        clip.fps,
        clip.audio,
        destination.mark,
        times=clip.times if clip.is_footage else None,
        alpha=clip.has_alpha,
        chapters=clip.chapters,
    )


def _caption_file(name: StrPath, output: Path, inputs: Sequence[Path]) -> Path:
    path = output.absolute().with_suffix(f".{name}") if name in CAPTION_FORMATS else Path(name)
    if _caption_format(path) not in CAPTION_FORMATS or path.is_dir():
        raise InputError(f"Cannot write captions to {path}: name an .srt or .vtt file.")
    if path.resolve().is_relative_to(output.resolve()):
        raise InputError(f"Cannot write captions to {path}: name a file outside the folder of frames.")
    check_output(path, *inputs)
    return path


def _caption_format(path: Path) -> CaptionFormat:
    return cast(CaptionFormat, path.suffix.lower().removeprefix("."))
