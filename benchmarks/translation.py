"""Compares a translated dub of 720p with its bare models and x264: `python -m benchmarks.translation VIDEO`.

The dub runs twice: once as a user runs it, and once on one CPU with a timer around every call of a model.
Run one translated dub first, so that the models have been downloaded and converted. It needs Linux.
"""

import argparse
import os
import resource
import shutil
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from imageio_ffmpeg import get_ffmpeg_exe

from benchmarks import model_timer
from benchmarks.measure import TALKFACE, Measurement, measure
from benchmarks.samples import convert
from talkface.pipelines.media.video.codecs import CODECS
from talkface.pipelines.media.video.formats import MP4

HEIGHT_PIXELS = 720


def measure_cpu(*command: str | Path, **popen: Any) -> tuple[float, Measurement]:
    """Returns the CPU seconds of a command with all its children, and its other measurements."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run = measure(*command, **popen)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, run


def model_seconds(command: list[str | Path], folder: Path) -> Counter[str]:
    """Runs the command on one CPU, and returns the CPU seconds that it spent in each model."""
    shutil.copyfile(model_timer.__file__, folder / "sitecustomize.py")
    log, cpu = folder / "models.log", min(os.sched_getaffinity(0))
    environment = os.environ | {"PYTHONPATH": str(folder), model_timer.LOG_VARIABLE: str(log)}
    measure(*command, env=environment, preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    totals: Counter[str] = Counter()
    for name, seconds in (row.split("\t") for row in log.read_text().splitlines()):
        totals.update({name: float(seconds)})
    return totals


def x264_cpu_seconds(video: Path) -> float:
    """Returns the CPU seconds to encode the video with a dub's settings, less those to decode it."""
    settings = CODECS[MP4].video_options | CODECS[MP4].footage_options
    flags = [part for name in ("vcodec", "preset", "crf", "bf") for part in (f"-{name}", str(settings[name]))]
    start, end = [get_ffmpeg_exe(), "-v", "error", "-i", str(video), "-an"], ["-f", "null", "-"]
    return measure_cpu(*start, *flags, *end)[0] - measure_cpu(*start, *end)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="footage of someone who speaks English")
    parser.add_argument("--seconds", type=float, default=600, help="it is cut or looped to this length")
    parser.add_argument("--language", default="fr")
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        folder, picture = Path(name), {"vf": f"scale=-2:{HEIGHT_PIXELS}", "preset": "veryfast", "crf": 18}
        footage = convert(arguments.video, folder / "talk.mp4", loop=True, t=arguments.seconds, **picture)
        output = folder / "dub.mp4"
        command: list[str | Path] = [
            *TALKFACE,
            "dub",
            footage,
            "--translate",
            arguments.language,
            "-o",
            output,
        ]
        cpu, run = measure_cpu(*command)
        parts = model_seconds(command, folder)
        parts.update({"x264": x264_cpu_seconds(output)})
    for part, seconds in parts.most_common():
        print(f"{part:40} {seconds:7.1f} s")
    print(f"bare models and x264: {parts.total():.1f} s of CPU")
    print(f"whole dub: {cpu:.1f} s of CPU, {cpu / parts.total():.2f} times as much")
    print(f"{run.seconds:.1f} s by the clock, {cpu / run.seconds:.2f} cores busy, {run.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
