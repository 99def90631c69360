"""Scores the lip models alone, before rendering: `python -m benchmarks.lip_models FOLDER WORK`.

Each person's clips are scored with the fold that was not trained on them.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.folds import WORK_HELP, held_out_clips
from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.lips.offline import OfflineLipModel
from talkface.pipelines.motion.lips.prediction import LipPrediction
from talkface.pipelines.motion.lips.streaming import StreamingLipModel
from training.clips.dataset import list_clips
from training.lips.data.audio import HOP_SAMPLES, RATE, normalize_level
from training.lips.data.ground_truth import LabelledClip, read_labelled_clips
from training.lips.data.voices import decode
from training.lips.metrics import best_lag, correlation, score

MODES: dict[str, Callable[[], OfflineLipModel | StreamingLipModel]] = {
    "offline": OfflineLipModel,
    "lookahead": partial(StreamingLipModel, False),
    "low-latency": StreamingLipModel,
}
MUSIC_SECONDS = 30  # This much is taken from the start of each piece.
MOVED_CM = 0.1  # Lips with a wider gap count as open.


def predict(samples: Floats, mode: str) -> LipPrediction:
    """Runs a new model of this mode over the whole recording."""
    model = MODES[mode]()
    return model.push(samples).then(model.flush())


def cross_validate(folder: Path, work: Path) -> None:
    """Prints each mode's scores on the clips that its folds held out."""
    labelled_clips = {labelled.name: labelled for labelled in read_labelled_clips(work)}
    predictions: dict[str, dict[LabelledClip, Floats]] = {mode: {} for mode in MODES}
    for clip in held_out_clips(folder, work):
        samples = clip.sound()
        for mode in MODES:
            predictions[mode][labelled_clips[clip.name]] = np.column_stack(
                list(vars(predict(samples, mode).lips).values())
            )
    # A streaming model that ran late would hide that at its own best lag, so it gets the offline model's.
    lags = {labelled: best_lag(controls, labelled) for labelled, controls in predictions["offline"].items()}
    for mode in MODES:
        print(mode, score(predictions[mode], lags))


def with_music(voices: list[Floats], pieces: list[Floats]) -> None:
    """Prints how often music alone opens the lips, and how much it disturbs them under a voice."""
    for mode in MODES:
        gaps = np.concatenate([predict(piece, mode).lips.gap_cm for piece in pieces])
        print(f"{mode}: lips open in {np.mean(gaps > MOVED_CM):.2%} of {len(pieces)} pieces of music")
        alone = [predict(voice, mode).lips.gap_cm for voice in voices]
        for below_db in (15, 5):
            correlations = []
            for voice, gap, piece in zip(voices, alone, pieces):
                mixed = normalize_level(voice) + normalize_level(np.resize(piece, len(voice))) * 10 ** (
                    -below_db / 20
                )
                correlations.append(correlation(predict(mixed, mode).lips.gap_cm, gap))
            print(f"{mode}: over music {below_db} dB down, {np.mean(correlations):.3f} with the voice alone")


def speed(samples: Floats) -> None:
    """Prints the CPU time of the streaming model for each push, and the offline model's speed."""
    predict(samples[:HOP_SAMPLES], "offline")  # This loads the offline model's network.
    model, chunks, start = StreamingLipModel(), samples.reshape(-1, 2 * HOP_SAMPLES), time.process_time()
    for chunk in chunks:
        model.push(chunk)
    middle = time.process_time()
    predict(samples, "offline")
    print(f"a 40 ms push: {(middle - start) / len(chunks) * 1000:.1f} ms of CPU")
    print(f"a file: {len(samples) / RATE / (time.process_time() - middle):.0f} times real time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds clips.csv")
    parser.add_argument("work", type=Path, help=WORK_HELP)
    parser.add_argument("--music", type=Path, nargs="*", default=[], help="pieces that were not trained on")
    arguments = parser.parse_args()
    cross_validate(arguments.folder, arguments.work)
    natural = (clip for clip in list_clips(arguments.folder, "train") if not clip.studio)
    voices = [clip.sound()[: 10 * RATE] for clip in natural]
    if arguments.music:
        with_music(voices, [decode(path)[: MUSIC_SECONDS * RATE] for path in arguments.music])
    speed(np.resize(voices[0], 20 * RATE))


if __name__ == "__main__":
    main()
