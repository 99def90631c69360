"""Measures when the lines of a long dub from subtitles start, and its peak memory against its length.

The footage is tiny and has no face. It is light while a cue is shown, and dark otherwise. Every fifth line is
too long for the time before the next, so the picture is slowed again and again. Both a line's start and its
cue's start are then found in the written file alone: one in its sound, and the other in its frames.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from benchmarks.measure import TALKFACE, measure
from talkface.pipelines.arrays import Doubles, true_spans
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.media.video.decode import read_frames
from talkface.pipelines.media.video.encode import write_video
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.recording import open_speech
from talkface.pipelines.speech.subtitles.files import format_subtitles

FPS = 2
SIDE_PX = 64
CUE_EVERY_SECONDS = 30
SHORT_LINES = (
    "Good morning.",
    "Here is the plan.",
    "Five more minutes.",
    "Look at this chart.",
    "Thank you.",
)
LONG_LINE = "This sentence takes a good deal longer to say than its subtitle allows."
AUDIBLE_LEVEL = 0.01  # This is 40 dB under full scale.
STEP_SAMPLES = SAMPLE_RATE // 1000  # The sound is searched in steps of a millisecond.
EARLIEST_SECONDS = 0.4  # A line is looked for from this long before its cue.


def make_cues(seconds: float) -> list[Line]:
    """Returns short cues that start on frames. Each long one comes just before one of them."""
    cues = []
    for index, start in enumerate(range(10, int(seconds) - 5, CUE_EVERY_SECONDS)):
        if index % 5 == 1:
            cues.append(Line(LONG_LINE, start - 2, start - 1))
        cues.append(Line(SHORT_LINES[index % len(SHORT_LINES)], start, start + 2))
    return cues


def write_footage(path: Path, cues: list[Line], seconds: float) -> None:
    is_light = np.zeros(round(seconds * FPS), bool)
    for cue in cues:
        is_light[round(cue.start * FPS) : round(cue.end * FPS)] = cue.text != LONG_LINE
    frames = (np.full((SIDE_PX, SIDE_PX, 3), 200 if light else 50, np.uint8) for light in is_light)
    write_video(path, frames, (SIDE_PX, SIDE_PX), FPS, mark=False)


def start_errors(video: Path) -> Doubles:
    """Returns how many seconds after the picture turns light each short line can first be heard."""
    times, levels = np.array([(seconds, frame.mean()) for seconds, frame in read_frames(video)]).T
    errors = []
    with open_speech(video) as sound:
        for due in times[true_spans(levels > 128)[:, 0]]:
            first = round((due - EARLIEST_SECONDS) * SAMPLE_RATE)
            steps = np.abs(sound.read(first, first + SAMPLE_RATE)).reshape(-1, STEP_SAMPLES).max(axis=1)
            starts, stops = true_spans(steps > AUDIBLE_LEVEL).T
            # A long line may still be ending, so the start is the sound that follows the longest silence
            # to begin before the cue.
            silence_starts = np.append(0, stops[:-1])
            lengths = np.where(silence_starts <= 1000 * EARLIEST_SECONDS, starts - silence_starts, 0)
            errors.append(starts[lengths.argmax()] / 1000 - EARLIEST_SECONDS)
    return np.array(errors)


def main(minutes: list[float] | None = None, voice: str = "en_US-ljspeech-medium") -> None:
    """Dubs --minutes (by default 3 and 30) of footage."""
    print("minutes  lines  slowed by (s)  peak MB  start error (ms): median  worst  last")
    for length in minutes or (3, 30):
        with TemporaryDirectory() as name:
            footage, script, output = (Path(name, file) for file in ("in.mp4", "in.srt", "out.mp4"))
            cues = make_cues(60 * length)
            write_footage(footage, cues, 60 * length)
            script.write_text(format_subtitles(cues, "srt"))
            run = measure(
                *TALKFACE, "dub", footage, "--script", script, "--voice", voice, "-o", output, "--json"
            )
            errors = 1000 * np.abs(start_errors(output))
        if len(errors) != sum(cue.text != LONG_LINE for cue in cues):
            raise SystemExit("Some cues were not found in the written video.")
        slowed = json.loads(run.stdout)["slowed_seconds"]
        print(
            f"{length:7g} {len(errors):6} {slowed:14.1f} {run.peak_mb:8.0f} "
            f"{np.median(errors):25.0f} {errors.max():6.0f} {errors[-1]:5.0f}",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
