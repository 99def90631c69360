"""Labels the clips for the lip models: `python -m training.lips.data.labels FOLDER WORK`."""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from scipy.ndimage import gaussian_filter1d

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES
from training.clips.dataset import TrainingClip, list_clips
from training.lip_modes.fit import measure_controls
from training.lips.data.audio import normalize_level
from training.lips.data.forced_alignment import closures, recognize_letters
from training.lips.data.ground_truth import GAP, LabelledClip, step_times, write_labelled_clips
from training.lips.metrics import correlation
from training.lips.networks import whisper_init
from training.lips.networks.whisper import WhisperEncoder, download
from training.lips.quantization import dequantize_int8, quantize_int8

STUDIO_CLIPS = 24  # This many of each speaker's are used, since more of the same 51 words add nothing.
LAGS = np.arange(-24, 25) / 100  # These lags are tried, in seconds.
MIN_CORRELATION = 0.4  # Below this, a clip's sound does not match its picture.
RIDGE = 0.1  # The regression's penalty is this share of a feature's variance.


def label_clip(clip: TrainingClip, controls: Floats) -> LabelledClip:
    """Joins a clip's audio with its lip controls and the times of its p, b and m."""
    samples = clip.sound()
    samples = normalize_level(samples[: len(samples) // HOP_SAMPLES * HOP_SAMPLES])
    times = closures(*recognize_letters(samples)).round(3).tolist()
    return LabelledClip(clip.name, clip.person, clip.studio, clip.split, samples, controls, times)


def align(clips: list[LabelledClip], whisper: WhisperEncoder) -> list[LabelledClip]:
    """Gives each natural clip the lag at which a linear model fits it best.

    The model is fitted to the studio clips, which are in sync, and then again to all of the clips.
    """
    states = (whisper(torch.from_numpy(clip.samples)[None]) for clip in clips)
    features = (torch.cat(layers[1:3], 2)[0].float().numpy() for layers in states)
    inputs = [gaussian_filter1d(x - x.mean(0), 1, axis=0) for x in features]

    def gap(clip: LabelledClip) -> Floats:
        values = clip.at(step_times(clip))[:, GAP]
        return values - np.nanmean(values)

    def with_best_lag(clip: LabelledClip, prediction: Floats) -> LabelledClip:
        lags = [0.0] if clip.studio else LAGS.tolist()
        fit, lag = max((correlation(prediction, gap(replace(clip, lag=lag))), lag) for lag in lags)
        return replace(clip, lag=lag, matches=fit > MIN_CORRELATION)

    for included in ([clip.studio for clip in clips], [True] * len(clips)):
        x = np.concatenate([inputs[index][::2] for index in np.flatnonzero(included)])
        y = np.concatenate([gap(clips[index])[::2] for index in np.flatnonzero(included)])
        x, y = x[np.isfinite(y)], y[np.isfinite(y)]
        weights = np.linalg.solve(x.T @ x + RIDGE * len(x) * np.eye(x.shape[1]), x.T @ y)
        clips = [with_best_lag(clip, features @ weights) for clip, features in zip(clips, inputs)]
    return clips


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds clips.csv")
    parser.add_argument("work", type=Path, help="gets the clips' sound and labels, and Whisper's layers")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    whisper = quantize_int8(download(whisper_init.MODEL, whisper_init.LAYERS))
    save_file(whisper, arguments.work / "whisper.safetensors")

    clips, counts = [], Counter[str]()
    for clip in list_clips(arguments.folder, "train") + list_clips(arguments.folder, "test"):
        counts[clip.speaker] += clip.studio
        if counts[clip.speaker] <= STUDIO_CLIPS:
            clips.append(clip)
    labelled = [label_clip(clip, controls) for clip, controls in measure_controls(clips).items()]
    encoder = WhisperEncoder.from_state(dequantize_int8(whisper))
    write_labelled_clips(arguments.work, align(labelled, encoder))


if __name__ == "__main__":
    main()
