"""Holds each clip's audio with the measured motion of its lips, and splits the people into folds."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from talkface.pipelines.arrays import Doubles, Floats
from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES, STEPS_PER_SECOND
from training.lips.data.audio import read_opus, write_opus

FPS = 25
# These are the columns of the lip controls, in centimetres. Columns 2 to 4 are the rest of the lips' shape.
GAP = 0
WIDTH = 1
TEETH = 5
CONTROLS = 6  # This is the number of controls.
CLOSURE = CONTROLS  # The targets have one more column, which is 1 where a p, b or m closes the lips.
JAW_SMOOTHING_S = 0.035  # The jaw is slower than the lips.
NEAR_LETTER_S = 0.07  # A closure is sought within this time of a recognized p, b or m.
PARTED_CM = 0.2  # Lips that are further apart than this are open.
VERSION = 1  # This is the format of clips.json.
KBPS = 20  # The clips' audio is stored at this bit rate.
FINAL_MODEL = "final"  # This names the model that is bundled, as opposed to those of the folds.


@dataclass(frozen=True, eq=False)
class LabelledClip:
    """Holds a clip's audio and the ground truth of its lips."""

    name: str
    person: str
    studio: bool
    split: str
    samples: Floats  # The audio is at unit level, in whole steps.
    controls: Floats  # [frames, CONTROLS]
    closures: list[float]  # These are the times of each p, b and m, in seconds.
    lag: float = 0  # The picture follows the sound by this many seconds.
    matches: bool = True  # This is false if the sound fits the picture at no lag.

    def at(self, times: Doubles) -> Floats:
        """Returns the targets [len(times), CONTROLS + 1] at these seconds of the audio, or NaN if unknown."""
        controls = self.controls.copy()
        controls[:, WIDTH + 1 :] = gaussian_filter1d(controls[:, WIDTH + 1 :], JAW_SMOOTHING_S * FPS, axis=0)
        frames = np.arange(len(controls)) / FPS - self.lag
        columns = [np.interp(times, frames, column, np.nan, np.nan) for column in controls.T]
        # The recognizer's timing is loose, so the gap decides when, near each letter, the lips met.
        near = np.abs(times[:, None] - self.closures).min(1, initial=1) < NEAR_LETTER_S
        parted = columns[GAP] / PARTED_CM
        closure = np.where(near, np.clip(2 - parted, 0, 1), np.where(parted >= 1, 0, np.nan))
        return np.column_stack([*columns, closure]).astype(np.float32)


def write_labelled_clips(work: Path, clips: list[LabelledClip]) -> None:
    """Writes clips.opus, controls.npy and clips.json into the work folder."""
    write_opus(work / "clips.opus", np.concatenate([clip.samples for clip in clips]), KBPS)
    np.save(work / "controls.npy", np.concatenate([clip.controls for clip in clips]).astype(np.float16))
    rows = [vars(clip) | {"samples": len(clip.samples), "controls": len(clip.controls)} for clip in clips]
    (work / "clips.json").write_text(json.dumps({"version": VERSION, "clips": rows}), encoding="utf-8")


def read_labelled_clips(work: Path) -> list[LabelledClip]:
    """Reads what `write_labelled_clips` wrote."""
    rows = json.loads((work / "clips.json").read_text(encoding="utf-8"))["clips"]
    joined = {"samples": read_opus(work / "clips.opus"), "controls": np.load(work / "controls.npy")}
    for field, values in joined.items():
        pieces = np.split(values.astype(np.float32), np.cumsum([row[field] for row in rows]))
        rows = [row | {field: piece} for row, piece in zip(rows, pieces)]
    return [LabelledClip(**row) for row in rows]


def step_times(clip: LabelledClip) -> Doubles:
    """Returns the time of each step of the clip's audio, in seconds."""
    return np.arange(len(clip.samples) // HOP_SAMPLES) / STEPS_PER_SECOND


def people_in_fold(clips: list[LabelledClip], fold: int, folds: int) -> set[str]:
    """Returns the people whom a fold holds out.

    They are assigned in turn, sorted by the kind and length of their speech, so that the folds are even.
    """

    def size(person: str) -> tuple[bool, int, str]:
        their_clips = [clip for clip in clips if clip.person == person]
        return their_clips[0].studio, sum(len(clip.samples) for clip in their_clips), person

    return set(sorted({clip.person for clip in clips}, key=size)[fold::folds])


def held_out_by_model(clips: list[LabelledClip], folds: int) -> dict[str, set[str]]:
    """Maps the name of each model to the people whom neither it nor its teacher may be trained on."""
    test_people = {clip.person for clip in clips if clip.split != "train"}
    by_fold = {f"fold-{fold}": people_in_fold(clips, fold, folds) for fold in range(folds)}
    return {FINAL_MODEL: test_people} | by_fold
