"""Makes inputs for benchmarks from the examples."""

from pathlib import Path

import ffmpeg
import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe

from talkface.pipelines.arrays import Pcm16

EXAMPLES = Path(__file__).parents[1] / "examples"
PORTRAIT = EXAMPLES / "astronaut.png"
SPEECH = EXAMPLES / "speech.wav"


def convert(source: Path, target: Path, *, loop: bool = False, **options: object) -> Path:
    """Converts `source` with these output options of ffmpeg. With `loop`, the source repeats endlessly."""
    job = ffmpeg.input(str(source), stream_loop=-1 if loop else 0).output(str(target), **options)
    job.run(get_ffmpeg_exe(), quiet=True, overwrite_output=True)
    return target


def pcm(path: Path = SPEECH) -> Pcm16:
    """Returns the file's audio as a live session takes it: mono int16, at 16 kHz."""
    job = ffmpeg.input(str(path)).output("-", format="s16le", ac=1, ar=16_000)
    return np.frombuffer(job.run(get_ffmpeg_exe(), quiet=True)[0], np.int16)
