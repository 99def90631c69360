"""Labels the clips for the speech model: `python -m training.lips.data.labels FOLDER WORK`."""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from scipy.ndimage import gaussian_filter1d

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.lips.prediction import HOP
from training.clips.dataset import Clip, list_clips
from training.lip_modes.fit import measure_controls
from training.lips.data.audio import at_unit_level
from training.lips.data.forced_alignment import closures, spell
from training.lips.data.ground_truth import GAP, Truth, step_times, write_truths
from training.lips.metrics import correlation
from training.lips.networks import whisper_init
from training.lips.networks.whisper import WhisperStart, download
from training.lips.quantization import from_eight_bits, to_eight_bits

STUDIO_CLIPS = 24  # of each speaker; more of the same 51 words teach nothing
LAGS = np.arange(-24, 25) / 100  # seconds
MIN_FIT = 0.4  # a correlation
RIDGE = 0.1  # of a feature's variance


def read_truth(clip: Clip, controls: Floats) -> Truth:
    samples = clip.sound()
    samples = at_unit_level(samples[: len(samples) // HOP * HOP])
    times = closures(*spell(samples)).round(3).tolist()
    return Truth(clip.name, clip.person, clip.studio, clip.split, samples, controls, times)


def align(truths: list[Truth], whisper: WhisperStart) -> list[Truth]:
    """Gives each natural clip the lag at which a linear model fits it best.

    The model learns from the studio's clips, which are in sync, and then again from all.
    """
    states = (whisper(torch.from_numpy(truth.samples)[None]) for truth in truths)
    features = (torch.cat(layers[1:], 2)[0].float().numpy() for layers in states)
    inputs = [gaussian_filter1d(x - x.mean(0), 1, axis=0) for x in features]

    def gap(truth: Truth) -> Floats:
        values = truth.at(step_times(truth))[:, GAP]
        return values - np.nanmean(values)

    def best(truth: Truth, guess: Floats) -> Truth:
        lags = [0.0] if truth.studio else LAGS.tolist()
        fit, lag = max((correlation(guess, gap(replace(truth, lag=lag))), lag) for lag in lags)
        return replace(truth, lag=lag, matches=fit > MIN_FIT)

    for chosen in ([truth.studio for truth in truths], [True] * len(truths)):
        x = np.concatenate([inputs[index][::2] for index in np.flatnonzero(chosen)])
        y = np.concatenate([gap(truths[index])[::2] for index in np.flatnonzero(chosen)])
        x, y = x[np.isfinite(y)], y[np.isfinite(y)]
        weights = np.linalg.solve(x.T @ x + RIDGE * len(x) * np.eye(x.shape[1]), x.T @ y)
        truths = [best(truth, features @ weights) for truth, features in zip(truths, inputs)]
    return truths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds clips.csv")
    parser.add_argument("work", type=Path, help="gets the clips' sound and labels, and Whisper's layers")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    whisper = to_eight_bits(download(whisper_init.MODEL, whisper_init.LAYERS))
    save_file(whisper, arguments.work / "whisper.safetensors")

    clips, counts = [], Counter[str]()
    for clip in list_clips(arguments.folder, "train") + list_clips(arguments.folder, "test"):
        counts[clip.speaker] += clip.studio
        if counts[clip.speaker] <= STUDIO_CLIPS:
            clips.append(clip)
    truths = [read_truth(clip, controls) for clip, controls in measure_controls(clips).items()]
    write_truths(arguments.work, align(truths, WhisperStart.of(from_eight_bits(whisper))))


if __name__ == "__main__":
    main()
