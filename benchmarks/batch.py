"""Times a batch of short clips, against their warm render time plus one start-up."""

from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from benchmarks.measure import TALKFACE, measure, timed
from benchmarks.samples import EXAMPLES, PORTRAIT, SPEECH, convert
from talkface.pipelines import animate


def main(clips: int = 50, jobs: list[int] | None = None) -> None:
    """Renders clips of 1 to 2 seconds on both example portraits. --jobs adds runs beside the default."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        portraits = PORTRAIT, EXAMPLES / "grace_hopper.jpg"
        rows = [
            (portraits[n % 2], convert(SPEECH, folder / f"{n}.wav", ss=3 * n / clips, t=1 + n * 7 % 10 / 9))
            for n in range(clips)
        ]
        manifest = folder / "manifest.csv"
        manifest.write_text("portrait,audio,seed\n" + "".join(f'"{p}","{a}",1\n' for p, a in rows))

        animate(*rows[0], folder / "warm.mp4")
        warm = [timed(animate, *row, folder / "warm.mp4", seed=1) for row in rows]
        start_up = measure(*TALKFACE, "animate", *rows[0], "-o", folder / "cold.mp4").seconds - warm[0]
        print(f"{clips} warm renders, one after another: {sum(warm):.1f} s; one start-up: {start_up:.1f} s")
        print(f"target, 1.1 x warm + start-up: {1.1 * sum(warm) + start_up:.1f} s")

        for count in (None, *(jobs or [])):
            flags = ["--jobs", str(count)] if count else []
            run = measure(*TALKFACE, "batch", manifest, "-o", folder / f"out{count}", *flags)
            print(
                f"batch {' '.join(flags)}: {run.seconds:.1f} s = {(run.seconds - start_up) / sum(warm):.2f} "
                f"x warm + start-up, peak {run.peak_mb:.0f} MB"
            )
        again = measure(*TALKFACE, "batch", manifest, "-o", folder / "outNone")
        print(f"second run: {again.seconds:.1f} s ({again.stdout.partition(':')[0]})")


if __name__ == "__main__":
    typer.run(main)
