"""A folder of talking clips, and the face mesh of each of their frames.

The folder holds `clips.csv` with the columns `file` (SET/SPEAKER/NAME.mp4 at the end of the path),
`speaker` and `split` (train or test). Clips are at 25 frames a second, with one face.
"""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.runtime.paths import cache_dir
from talkface.pipelines.speech.recording import open_speech
from training.clips.tracking import Tracker

FPS = 25
# HDTF's labels that look like one person, whom cross-validation must keep on one side.
SAME_PERSON = (
    ("RD_Radio1", "RD_Radio34_007", "RD_Radio42"),
    ("RD_Radio2", "RD_Radio8", "RD_Radio11"),
    ("RD_Radio3", "RD_Radio10", "RD_Radio51"),
    ("RD_Radio13", "RD_Radio56"),
)


@dataclass(frozen=True)
class TrainingClip:
    path: Path
    speaker: str
    split: str

    @property
    def set(self) -> str:
        return self.path.parts[-3]

    @property
    def studio(self) -> bool:
        """GRID is in sync but has 51 words; other sets are natural speech, up to 3 frames out of sync."""
        return self.set == "grid"

    @property
    def name(self) -> str:
        return f"{self.speaker}/{self.path.stem}"

    @property
    def person(self) -> str:
        return next((labels[0] for labels in SAME_PERSON if self.speaker in labels), self.speaker)

    def sound(self) -> Floats:
        return read_sound(self.path)

    def frames(self) -> list[Image]:
        # OpenCV's own decoder, so that the mouth can be trained on a machine without ffmpeg.
        capture, frames = cv2.VideoCapture(str(self.path)), []
        while (read := capture.read())[0]:
            frames.append(cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB))
        return frames

    def meshes(self) -> Floats:
        """[frames, 478, 3], cached."""
        cached = cache_dir("clips") / f"{self.speaker}-{self.path.stem}-{self.path.stat().st_size}.npy"
        if not cached.exists():
            np.save(cached, track_meshes(self.frames()))
        return np.load(cached)


def read_sound(path: Path) -> Floats:
    with open_speech(path) as sound:
        return sound.read(0, sound.samples)


def track_meshes(frames: Iterable[Image]) -> Floats:
    """The mesh of each frame. A frame without a face takes the nearest earlier one."""
    tracker = Tracker()
    meshes = [face.mesh if (face := tracker.step(frame)) else None for frame in frames]
    last = next(mesh for mesh in meshes if mesh is not None)
    return np.stack([last := last if mesh is None else mesh for mesh in meshes])


def list_clips(folder: Path, split: str) -> list[TrainingClip]:
    with (folder / "clips.csv").open(encoding="utf-8-sig", newline="") as table:
        rows = list(csv.DictReader(table))
    return [
        TrainingClip(folder / row["file"], row["speaker"], split) for row in rows if row["split"] == split
    ]


def group_by_speaker(clips: list[TrainingClip]) -> dict[str, list[TrainingClip]]:
    return {name: [c for c in clips if c.speaker == name] for name in sorted({c.speaker for c in clips})}
