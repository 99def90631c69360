"""Compares a translated dub of 720p with its bare models and x264: `python -m benchmarks.translation VIDEO`.

The talk is made from VIDEO by talk.py. It is dubbed as a user would dub it, again with one line corrected,
and then with one thread for each model and a timer around each of their calls. Run one translated dub first,
so that the models have been downloaded and converted. It needs Linux.
"""

import argparse
import json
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
from benchmarks.talk import make_talk
from talkface.pipelines.media.video.codecs import CODECS
from talkface.pipelines.media.video.formats import MP4


def measure_cpu(*command: str | Path, **popen: Any) -> tuple[float, Measurement]:
    """Returns the CPU seconds of a command with all its children, and its other measurements."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run = measure(*command, **popen)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, run


def run_with_timers(command: list[str | Path], folder: Path) -> tuple[Counter[str], float, Measurement]:
    """Returns the CPU seconds that the command spent in each model, and then what `measure_cpu` does."""
    shutil.copyfile(model_timer.__file__, folder / "sitecustomize.py")
    log, path = folder / "models.log", filter(None, [str(folder), os.environ.get("PYTHONPATH")])
    settings = {"PYTHONPATH": os.pathsep.join(path), model_timer.LOG_VARIABLE: str(log), "TALKFACE_CPUS": "1"}
    cpu, run = measure_cpu(*command, env=os.environ | settings)
    totals: Counter[str] = Counter()
    for name, seconds in (row.split("\t") for row in log.read_text().splitlines()):
        totals.update({name: float(seconds)})
    return totals, cpu, run


def x264_cpu_seconds(video: Path) -> float:
    """Returns the CPU seconds to encode the video with a dub's settings, less those to decode it."""
    settings = CODECS[MP4].video_options | CODECS[MP4].footage_options
    flags = [part for name in ("vcodec", "preset", "crf", "bf") for part in (f"-{name}", str(settings[name]))]
    start, end = [get_ffmpeg_exe(), "-v", "error", "-i", str(video), "-an"], ["-f", "null", "-"]
    return measure_cpu(*start, *flags, *end)[0] - measure_cpu(*start, *end)[0]


def correct(subtitles: Path) -> None:
    """Changes one line of a saved translation, as a user would."""
    subtitles.write_text(subtitles.read_text("utf-8").replace("1>", "1>Oui, ", 1), "utf-8")


def report(name: str, cpu: float, run: Measurement) -> float:
    """Prints the measurements of a dub, and returns its CPU seconds."""
    if json.loads(run.stdout)["sound_only"]:
        raise SystemExit("No lips were dubbed, so this would measure too little. Use other footage.")
    clock = f"{run.seconds:.1f} s by the clock, {cpu / run.seconds:.2f} cores busy"
    print(f"{name}: {cpu:.1f} s of CPU, {clock}, {run.peak_mb:.0f} MB", flush=True)
    return cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="some seconds of footage of one person")
    parser.add_argument("--seconds", type=float, default=600, help="the talk's length, at most 600")
    parser.add_argument("--language", default="fr")
    parser.add_argument("--talk", type=Path, help="an .mp4 that keeps the talk, for the next run to use")
    parser.add_argument("--timed-only", action="store_true", help="make only the run that has the timers")
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        talk, output = arguments.talk or folder / "talk.mp4", folder / "dub.mp4"
        if not talk.exists():
            make_talk(arguments.video, talk, arguments.seconds)
        # Each translation gets its own copy, so that it finds nothing in the cache.
        first, second = (shutil.copyfile(talk, folder / f"{number}.mp4") for number in (1, 2))
        flags = "--translate", arguments.language, "--overwrite", "-o", output, "--json"
        whole: dict[str, float] = {}
        if not arguments.timed_only:
            whole["as a user runs it"] = report("dub", *measure_cpu(*TALKFACE, "dub", first, *flags))
            correct(subtitles := output.with_suffix(f".{arguments.language}.vtt"))
            again = measure_cpu(*TALKFACE, "dub", first, "--script", subtitles, "-o", output, "--json")
            report("dub with one line corrected", *again)
        parts, cpu, run = run_with_timers([*TALKFACE, "dub", second, *flags], folder)
        whole["with the timers"] = report("dub with the timers", cpu, run)
        for part, seconds in parts.most_common():
            print(f"{part:40} {seconds:7.1f} s", flush=True)
        x264_seconds = x264_cpu_seconds(output)
    bare_seconds = parts.total() + x264_seconds
    print(f"{'x264':40} {x264_seconds:7.1f} s\n{'bare models and x264':40} {bare_seconds:7.1f} s")
    for manner, total in whole.items():
        print(f"the dub {manner} takes {total / bare_seconds:.2f} times as much CPU")


if __name__ == "__main__":
    main()
