"""Reads a folder of talking-head clips, and the face mesh of each of their frames.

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
from training.clips.tracking import SingleFaceTracker

FPS = 25
# Each group holds HDTF speaker labels that look like one person. Cross-validation keeps a group in one fold.
SAME_PERSON = (
    ("RD_Radio1", "RD_Radio34_007", "RD_Radio42"),
    ("RD_Radio2", "RD_Radio8", "RD_Radio11"),
    ("RD_Radio3", "RD_Radio10", "RD_Radio51"),
    ("RD_Radio13", "RD_Radio56"),
)


@dataclass(frozen=True)
class TrainingClip:
    """Represents one row of `clips.csv`."""

    path: Path
    speaker: str
    split: str

    @property
    def set(self) -> str:
        """Returns the name of the data set that the clip comes from."""
        return self.path.parts[-3]

    @property
    def studio(self) -> bool:
        """Tells whether the clip is from GRID, which is in sync but has a vocabulary of only 51 words.

        The other sets are natural speech, and are up to 3 frames out of sync.
        """
        return self.set == "grid"

    @property
    def name(self) -> str:
        return f"{self.speaker}/{self.path.stem}"

    @property
    def person(self) -> str:
        """Returns one name for all the speaker labels that show this person."""
        return next((labels[0] for labels in SAME_PERSON if self.speaker in labels), self.speaker)

    def sound(self) -> Floats:
        return read_sound(self.path)

    def frames(self) -> list[Image]:
        # OpenCV's own decoder lets the mouth denoiser be trained on a machine without ffmpeg.
        capture, frames = cv2.VideoCapture(str(self.path)), []
        while (read := capture.read())[0]:
            frames.append(cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB))
        return frames

    def meshes(self) -> Floats:
        """Returns the face mesh of each frame, as [frames, 478, 3]. The result is cached on disk."""
        cached = cache_dir("clips") / f"{self.speaker}-{self.path.stem}-{self.path.stat().st_size}.npy"
        if not cached.exists():
            np.save(cached, track_meshes(self.frames()))
        return np.load(cached)


def read_sound(path: Path) -> Floats:
    """Returns the whole audio of a file, as mono samples at 16 kHz."""
    with open_speech(path) as sound:
        return sound.read(0, sound.samples)


def track_meshes(frames: Iterable[Image]) -> Floats:
    """Returns the mesh of each frame. A frame without a face takes the nearest earlier mesh."""
    tracker = SingleFaceTracker()
    meshes = [face.mesh if (face := tracker.step(frame)) else None for frame in frames]
    last = next(mesh for mesh in meshes if mesh is not None)
    return np.stack([last := last if mesh is None else mesh for mesh in meshes])


def list_clips(folder: Path, split: str) -> list[TrainingClip]:
    """Returns the clips of one split, "train" or "test", in the order of `clips.csv`."""
    with (folder / "clips.csv").open(encoding="utf-8-sig", newline="") as table:
        rows = list(csv.DictReader(table))
    return [
        TrainingClip(folder / row["file"], row["speaker"], split) for row in rows if row["split"] == split
    ]


def group_by_speaker(clips: list[TrainingClip]) -> dict[str, list[TrainingClip]]:
    return {name: [c for c in clips if c.speaker == name] for name in sorted({c.speaker for c in clips})}
