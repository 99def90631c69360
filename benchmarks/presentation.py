"""Measures `talkface present` on a PowerPoint deck at 1080p, with the default voice. It needs LibreOffice.

python -m benchmarks.presentation speed [--slides 20] [--seconds 30]
python -m benchmarks.presentation memory [--slides 20] [--seconds 3]     (and then ten times as many slides)
"""

import argparse
import re
import resource
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pptx
from pptx.util import Pt

from benchmarks.measure import TALKFACE, measure, x264_command
from benchmarks.samples import PORTRAIT
from talkface.pipelines.media.video.decode import open_video

TALK = Path(__file__).with_name("talk.txt")
WORDS_PER_SECOND = 2.95  # This is the default voice's pace, with its pauses.
BULLETS = 4
BULLET_WORDS = 8
TITLE_AND_CONTENT_LAYOUT = 1


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} s of CPU, {self.peak_mb:,.0f} MB"


def run(*command: str | Path) -> Cost:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    measured = measure(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(measured.seconds, cpu_seconds, measured.peak_mb)


def make_notes(slides: int, seconds: float) -> Iterator[str]:
    """Yields about this many seconds of the talk for each slide, so that no two slides say the same."""
    words = cycle(TALK.read_text("utf-8").split())
    for number in range(1, slides + 1):
        text = " ".join(next(words) for _ in range(round(seconds * WORDS_PER_SECOND) - 1))
        yield f"{number}, {text.rstrip('.,')}."


def write_deck(path: Path, notes: list[str], slide_texts: list[str]) -> None:
    """Each slide has a title, and bullets that are taken from its text."""
    deck = pptx.Presentation()
    deck.slide_width, deck.slide_height = Pt(960), Pt(540)
    for number, (script, text) in enumerate(zip(notes, slide_texts), 1):
        slide = deck.slides.add_slide(deck.slide_layouts[TITLE_AND_CONTENT_LAYOUT])
        slide.shapes.title.text = f"The market garden, part {number}"
        sentences = re.split(r"(?<=\.) ", text)[:BULLETS]
        slide.placeholders[1].text = "\n".join(" ".join(each.split()[:BULLET_WORDS]) for each in sentences)
        slide.notes_slide.notes_text_frame.text = script
    deck.save(str(path))


def present(folder: Path) -> Cost:
    arguments = "--portrait", PORTRAIT, "-o", folder / "out.mp4", "--captions", "vtt", "--cache", folder
    return run(*TALKFACE, "present", folder / "deck.pptx", *arguments)


def present_and_edit(folder: Path, notes: list[str]) -> tuple[Cost, Cost]:
    """Presents the deck with an empty cache, and again after a word is added to its middle slide's notes."""
    write_deck(folder / "deck.pptx", notes, notes)
    first, video = present(folder), folder / "out.mp4"
    print(
        f"first run: {first}; {open_video(video).seconds:.0f} s of video, {video.stat().st_size / 1e6:.0f} MB"
    )
    edited, middle = notes.copy(), len(notes) // 2
    edited[middle] = notes[middle].replace(", ", ", surprisingly ", 1)
    write_deck(folder / "deck.pptx", edited, notes)
    print(f"one word added: {(edit := present(folder))}")
    return first, edit


def speak_and_encode(folder: Path, notes: list[str]) -> tuple[Cost, Cost]:
    """Has the bare voice read the notes, and x264 encode the finished video again."""
    (script := folder / "script.txt").write_text("\n\n".join(notes), "utf-8")
    voice = run(*TALKFACE, "say", "--script", script, "-o", folder / "voice.wav")
    x264 = run(*x264_command(folder / "out.mp4"))
    print(f"the bare voice: {voice}\nx264: {x264}")
    return voice, x264


def speed(folder: Path, slides: int, seconds: float) -> None:
    notes = list(make_notes(slides, seconds))
    first, edit = present_and_edit(folder, notes)
    voice, x264 = speak_and_encode(folder, notes)
    for name, index in (("the clock", 0), ("CPU time", 1)):
        print(
            f"by {name}: first run / (x264 + voice) = {first[index] / (x264[index] + voice[index]):.2f}; "
            f"edit / first run = {edit[index] / first[index]:.2f}"
        )


def memory(folder: Path, slides: int, seconds: float) -> None:
    for count in (slides, 10 * slides):
        (own := folder / str(count)).mkdir()
        notes = list(make_notes(count, seconds))
        write_deck(own / "deck.pptx", notes, notes)
        print(
            f"{count} slides: {present(own)}; {open_video(own / 'out.mp4').seconds:.0f} s of video",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "memory"])
    parser.add_argument("--slides", type=int, default=20)
    parser.add_argument("--seconds", type=float, help="About how long each slide's notes take to say.")
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        if arguments.what == "speed":
            speed(Path(name), arguments.slides, arguments.seconds or 30)
        else:
            memory(Path(name), arguments.slides, arguments.seconds or 3)


if __name__ == "__main__":
    main()
