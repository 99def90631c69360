"""Frames out: an MP4 that browsers play, or a folder of PNGs. Either appears only when complete."""

import os
from collections.abc import Iterable
from pathlib import Path

import ffmpeg
import PIL.Image

from talkface.pipelines.arrays import Image
from talkface.pipelines.errors import InputError, OutputError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio import sound
from talkface.pipelines.media.files import check_output, staged
from talkface.pipelines.media.process import running

COLOUR_TAGS = {"colorspace": "bt709", "color_primaries": "bt709", "color_trc": "bt709"}


def is_folder(output: str | Path) -> bool:
    return str(output).endswith(("/", os.sep)) or not Path(output).suffix or Path(output).is_dir()


def check_video_output(output: str | Path, *inputs: Path | None) -> None:
    path = Path(output)
    check_output(path, *inputs)
    if not is_folder(output):
        if path.suffix.lower() != ".mp4":
            raise InputError(f"Cannot write {path}: name an .mp4 file, or a folder for PNG frames.")
    elif path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"Cannot write PNG frames to {path}: name a new or empty folder, or an .mp4 file.")


def write_mp4(
    path: Path,
    frames: Iterable[Image],
    size: tuple[int, int],
    fps: float,
    audio: Path | None = None,
    mark: bool = True,
) -> None:
    """Encodes frames of `size` (even width and height) as they come, with the sound of `audio`."""
    streams = [
        ffmpeg.input("pipe:", format="rawvideo", pix_fmt="rgb24", s="{}x{}".format(*size), framerate=fps)
        .filter("scale", out_color_matrix="bt709", out_range="tv")
        .filter("format", "yuv420p")
        .filter("setparams", range="tv", **COLOUR_TAGS)
    ]
    if audio:
        streams.append(
            sound(audio, Limits()).filter(
                "aformat", sample_rates="48000|44100|32000|24000|22050|16000", channel_layouts="mono|stereo"
            )
        )
    with staged(path) as draft:
        job = ffmpeg.output(
            *streams,
            f"file:{draft}",
            format="mp4",
            vcodec="libx264",
            preset="superfast",
            crf=18,
            acodec="aac",
            audio_bitrate="192k",
            map_metadata=-1,
            map_chapters=-1,
            movflags="+faststart",
            **COLOUR_TAGS,
        )
        with running(job, feed=True) as run:
            for frame in frames:
                try:
                    run.pipe.write(frame.tobytes())
                except OSError:  # ffmpeg has stopped, and its log says why
                    break
            if not run.finish():
                raise OutputError(f"Cannot write {path.name}: {list(run.complaints)[-1:]}.")


def write_pngs(folder: Path, frames: Iterable[Image]) -> None:
    """Lossless frames, named 000000.png and on."""
    with staged(folder) as draft:
        draft.mkdir()
        for index, frame in enumerate(frames):
            PIL.Image.fromarray(frame).save(draft / f"{index:06d}.png", compress_level=1)
