"""Measures peak memory against the audio's length, and the lip sync at the end of a long video.

The audio is the example speech over and over, as a 44.1 kHz MP3. Its last whole sentence is found in the
video's own sound. The lips of a short render of that sentence are then found in the video's own frames.
"""

from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from scipy.signal import correlate

from benchmarks.measure import TALKFACE, measure
from benchmarks.samples import PORTRAIT, SPEECH, convert
from talkface.pipelines import animate
from talkface.pipelines.arrays import Doubles
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.media.video.decode import read_frames
from talkface.pipelines.speech.recording import open_speech
from talkface.pipelines.tracking.tracks import track_frames

FPS = 30
TAIL_SECONDS = 12  # This much of the end holds a whole sentence.


def last_lip_gaps(video: Path) -> tuple[Doubles, Doubles]:
    """Returns the times of the last frames, and the gap between the lips in each."""
    tracked = track_frames(deque(read_frames(video), maxlen=TAIL_SECONDS * FPS), builtin_pack())
    rows = [
        (t, landmarks.measure(face.mesh)[landmarks.GAP])
        for t, *_, faces in tracked
        for face in faces.values()
        if face.mesh is not None
    ]
    times, gaps = np.array(rows).T
    return times, gaps


def lip_delay(video: Path, short: tuple[Doubles, Doubles]) -> tuple[float, float]:
    """Returns by how many frames the lips are late in the last whole sentence, and their correlation."""
    with open_speech(SPEECH) as sentence, open_speech(video) as sound:
        first = sound.samples - 2 * sentence.samples
        scores = correlate(sound.read(first, sound.samples), sentence.read(0, sentence.samples), "valid")
    start = (first + scores.argmax()) / SAMPLE_RATE
    (times, gaps), (short_times, short_gaps) = last_lip_gaps(video), short
    lags = np.arange(-15, 15, 0.05)
    matches = [
        np.corrcoef(np.interp(start + short_times + lag / FPS, times, gaps), short_gaps)[0, 1] for lag in lags
    ]
    return lags[np.argmax(matches)], max(matches)


def main(minutes: list[float] | None = None, size: int = 192) -> None:
    """Renders --minutes (by default 1, 3, 10 and 30) of a portrait that is --size pixels square."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        portrait = convert(PORTRAIT, folder / "head.png", vf=f"crop=256:256:96:0,scale={size}:{size}")
        short = last_lip_gaps(animate(portrait, SPEECH, folder / "short.mp4", seed=1).output)
        print("minutes  frames  peak MB  lips late by (frames)  correlation")
        for length in minutes or (1, 3, 10, 30):
            audio = convert(SPEECH, folder / "long.mp3", loop=True, t=length * 60, ar=44_100)
            video = folder / "long.mp4"
            run = measure(*TALKFACE, "animate", portrait, audio, "-o", video, "--seed", "1")
            frames = sum(1 for _ in read_frames(video))
            late, match = lip_delay(video, short)
            print(f"{length:7g} {frames:7} {run.peak_mb:8.0f} {late:22.2f} {match:12.2f}", flush=True)


if __name__ == "__main__":
    typer.run(main)
