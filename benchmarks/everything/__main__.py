"""Runs the benchmark of every feature: `python -m benchmarks.everything`."""

import compileall
import os
import time
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from benchmarks.everything.features import FEATURES
from benchmarks.everything.inputs import LARGE, SMALL, TEN_TIMES, make_footage, make_inputs
from benchmarks.everything.interfaces import own_cpu_seconds
from benchmarks.everything.table import HEADING, Table
from benchmarks.measure import TALKFACE, measure
from benchmarks.samples import EXAMPLES, SPEECH
from training.faces import dlib_resnet

PAGE_START = """\
# Timings of every feature

`python -m benchmarks.everything --output FILE` wrote this page, so do not edit it.
[The method](every-feature-method.md) names the processor and explains the cells.
"""


def main(
    portrait: Path = EXAMPLES / "grace_hopper.jpg",
    audio: Path = SPEECH,
    footage: Path | None = None,
    recognizer: Path | None = None,
    only: list[str] | None = None,
    large: bool = True,
    ten_times: bool = True,
    cpu: bool = False,
    output: Path | None = None,
) -> None:
    """Prints a Markdown table of seconds and peak memory. Each --only names a feature to time.

    --footage is of one speaker; without it, some is made from the portrait. A video may also be the
    --portrait and the --audio. --recognizer is a recogniser's folder, by default dlib's ResNet. --cpu gives
    CPU time in place of wall time, for a busy machine. --output also writes the table to a page.
    """
    if unknown := set(only or ()) - FEATURES.keys():
        raise typer.BadParameter(f"{min(unknown)} is not one of: {'; '.join(FEATURES)}")
    titles, began = only or list(FEATURES), time.perf_counter()
    for package in ("app", "pipelines"):  # Installing the package would compile these too.
        compileall.compile_dir(EXAMPLES.parent / package, quiet=1)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        (models := folder / "models").mkdir()
        os.environ["TALKFACE_MODELS"] = str(models)
        os.environ["TALKFACE_RECOGNIZER"] = str(recognizer or dlib_resnet.write(folder / "dlib"))
        if any(FEATURES[title].engine == "vexpress" for title in titles):
            from benchmarks.vexpress_cases import write_checkpoints

            write_checkpoints(models)
        sources = portrait, audio, footage or make_footage(folder, portrait, audio)
        clock = own_cpu_seconds if cpu else time.perf_counter
        sizes = [SMALL] + [TEN_TIMES] * ten_times + [LARGE] * large
        table = Table(
            sizes, lambda size: make_inputs(folder / size.name, size, *sources), folder, clock, stack
        )
        rows = []
        for row in chain([HEADING], *map(table.rows, titles)):
            print(row, flush=True)
            rows.append(row)
    help_seconds = min(measure(*TALKFACE, "--help").seconds for _ in range(3))
    minutes = (time.perf_counter() - began) / 60
    print(ending := f"\n`talkface --help` takes {help_seconds:.2f} s. This run took {minutes:.1f} minutes.\n")
    if output:
        output.write_text("\n".join([PAGE_START, *rows, ending]), "utf-8")


if __name__ == "__main__":
    typer.run(main)
