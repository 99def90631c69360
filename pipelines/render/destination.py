"""Validates where a clip is to be saved, and writes it there with its caption file."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.media.video.encode import check_video_output, is_folder, join_videos, write_video
from talkface.pipelines.media.video.formats import VideoFormat, format_named, format_of
from talkface.pipelines.render.caption_files import plan_caption_file, writing_captions
from talkface.pipelines.render.clip import Clip
from talkface.pipelines.runtime.files import StrPath
from talkface.pipelines.speech.subtitles.cues import make_cues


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
    caption_file = plan_caption_file(captions, Path(output), inputs, overwrite) if captions else None
    return Destination(output, video_format, caption_file, overwrite, mark)


def write(clip: Clip[object], destination: Destination) -> None:
    """Renders the clip's frames into its file. Nothing appears there until the video is complete."""
    if not (path := destination.caption_file):
        _encode(clip, destination)
        return
    with writing_captions(path, make_cues(clip.lines, clip.seconds), destination.overwrite, "video"):
        _encode(clip, destination)


def _encode(clip: Clip[object], destination: Destination) -> None:
    if destination.output is None:
        raise InputError("Name the file or folder that the video is to be written to.")
    if clip.parts and destination.format:
        parts = ((_encode_part(part, destination.format), part.seconds) for part in clip.parts)
        output = Path(destination.output)
        join_videos(output, parts, clip.audio, destination.mark, clip.is_footage, clip.chapters)
        return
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


def _encode_part(part: Clip[object], video_format: VideoFormat) -> Path:
    """Returns the part's file in the cache. Its frames are rendered only if it is not there already."""
    assert part.cache_entry

    def encode(path: Path) -> None:
        write_video(
            path, part.frames, part.size, part.fps, mark=False, alpha=part.has_alpha, mostly_still=True
        )

    with closing(part.frames):
        return part.cache_entry.find() or part.cache_entry.save(video_format.suffix, encode)
