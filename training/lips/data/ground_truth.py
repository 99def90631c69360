"""What the lips really did in each clip, beside its sound, and the files that keep both."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.lips.prediction import HOP, STEPS_PER_SECOND
from training.lips.data.audio import read_opus, write_opus

FPS = 25
GAP, WIDTH, TEETH, CONTROLS = 0, 1, 5, 6  # columns, in cm; the three between are the rest of the shape
SHUT = CONTROLS  # one more column: 1 where a p, b or m shuts the lips
JAW_SMOOTHING_S = 0.035  # the jaw is slower than the lips
NEAR_LETTER_S, PARTED_CM = 0.07, 0.2
VERSION, KBPS = 1, 20


@dataclass(frozen=True, eq=False)
class Truth:
    name: str
    person: str
    studio: bool
    split: str
    samples: Floats  # at unit level, in whole steps
    controls: Floats  # [frames, CONTROLS]
    closures: list[float]  # seconds: each p, b and m
    lag: float = 0  # seconds by which the picture follows the sound
    matches: bool = True  # false if the sound fits the picture at no lag

    def at(self, times: Floats) -> Floats:
        """The targets [len(times), CONTROLS + 1] for these seconds of the sound, NaN where unknown."""
        controls = self.controls.copy()
        controls[:, WIDTH + 1 :] = gaussian_filter1d(controls[:, WIDTH + 1 :], JAW_SMOOTHING_S * FPS, axis=0)
        frames = np.arange(len(controls)) / FPS - self.lag
        columns = [np.interp(times, frames, column, np.nan, np.nan) for column in controls.T]
        # The recogniser's timing is loose, so the lips say when in its neighbourhood they met.
        near = np.abs(times[:, None] - self.closures).min(1, initial=1) < NEAR_LETTER_S
        parted = columns[GAP] / PARTED_CM
        shut = np.where(near, np.clip(2 - parted, 0, 1), np.where(parted >= 1, 0, np.nan))
        return np.column_stack([*columns, shut]).astype(np.float32)


def write_truths(work: Path, truths: list[Truth]) -> None:
    write_opus(work / "clips.opus", np.concatenate([truth.samples for truth in truths]), KBPS)
    np.save(work / "controls.npy", np.concatenate([truth.controls for truth in truths]).astype(np.float16))
    rows = [vars(t) | {"samples": len(t.samples), "controls": len(t.controls)} for t in truths]
    (work / "clips.json").write_text(json.dumps({"version": VERSION, "clips": rows}), encoding="utf-8")


def read_truths(work: Path) -> list[Truth]:
    rows = json.loads((work / "clips.json").read_text(encoding="utf-8"))["clips"]
    joined = {"samples": read_opus(work / "clips.opus"), "controls": np.load(work / "controls.npy")}
    for field, values in joined.items():
        pieces = np.split(values.astype(np.float32), np.cumsum([row[field] for row in rows]))
        rows = [row | {field: piece} for row, piece in zip(rows, pieces)]
    return [Truth(**row) for row in rows]


def step_times(truth: Truth) -> Floats:
    return np.arange(len(truth.samples) // HOP) / STEPS_PER_SECOND


def held_out(truths: list[Truth], fold: int, folds: int) -> set[str]:
    """The people of a fold. They are dealt in order of their speech's kind and length, to even the folds."""

    def size(person: str) -> tuple[bool, int, str]:
        own = [truth for truth in truths if truth.person == person]
        return own[0].studio, sum(len(truth.samples) for truth in own), person

    return set(sorted({truth.person for truth in truths}, key=size)[fold::folds])


def unseen_people(truths: list[Truth], folds: int) -> dict[str, set[str]]:
    """The name of each model to train, and the people whom neither it nor its teacher may learn from."""
    tested = {truth.person for truth in truths if truth.split != "train"}
    return {"shipped": tested} | {f"fold-{fold}": held_out(truths, fold, folds) for fold in range(folds)}
