"""Times backgrounds and formats against a plain MP4: `python -m benchmarks.layout [--footage VIDEO]`."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.measure import TALKFACE, cpu_seconds, measure
from benchmarks.samples import EXAMPLES, PORTRAIT, SPEECH, convert

ON_A_SLIDE = ["--background", str(EXAMPLES / "slide.png"), "--size", "1920x1080"]
CASES = {  # The first case is the baseline.
    "MP4": ["out.mp4"],
    "MP4, on a colour": ["out.mp4", "--background", "navy"],
    "transparent WebM": ["out.webm", "--background", "transparent"],
    "transparent MOV": ["out.mov", "--background", "transparent"],
    "transparent PNGs": ["transparent/", "--background", "transparent"],
    "PNGs": ["opaque/"],
    "MP4, with music": ["out.mp4", "--music", str(SPEECH)],
    "1080p circle": ["out.mp4", *ON_A_SLIDE, "--shape", "circle"],
    "1080p cut-out": ["out.mp4", *ON_A_SLIDE, "--position", "bottom-right"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--footage", type=Path, help="dub this, in place of animating the sample portrait")
    parser.add_argument("--cases", type=int, default=len(CASES), help="run only the first so many")
    arguments = parser.parse_args()
    command = (
        ["dub", arguments.footage, "--length=audio"]
        if arguments.footage
        else ["animate", PORTRAIT, "--seed=1"]
    )
    baseline = 0.0
    with TemporaryDirectory() as folder:
        speech = convert(SPEECH, Path(folder, "speech.wav"), loop=True, t=arguments.seconds)
        for name, (output, *options) in list(CASES.items())[: arguments.cases]:
            before = cpu_seconds(psutil.Process())
            run = measure(*TALKFACE, *command, speech, "-o", f"{folder}/{output}", *options)
            cpu = cpu_seconds(psutil.Process()) - before
            baseline = baseline or cpu
            cost = f"{cpu:6.1f} CPU s {cpu / baseline:5.2f} x"
            print(f"{name:18} {cost} {run.seconds:6.1f} s {run.peak_mb:5.0f} MB", flush=True)


if __name__ == "__main__":
    main()
