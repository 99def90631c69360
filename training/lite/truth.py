"""What the lips really did in each clip, lined up with its sound."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from talkface.pipelines.arrays import Floats
from talkface.pipelines.engines.lite import speech
from talkface.pipelines.engines.lite.lip_network import VOICE
from talkface.pipelines.engines.lite.lips import GAP
from training.lite.clips import FPS, Clip
from training.lite.letters import closures
from training.lite.takes import Take

VOICE_REACH = 0.5  # seconds; people part their lips before a phrase, and shut them slowly after
LAGS = np.arange(-18, 19) / 100  # seconds


@dataclass(frozen=True)
class Truth:
    controls: Floats  # [frames, CONTROLS]
    voice: Floats  # [steps]: 1 within reach of speech
    closures: Floats  # seconds: each p, b and m
    lag: float = 0  # seconds by which the picture follows the sound

    def at(self, times: Floats) -> Floats:
        """The lip network's targets [len(times), CONTROLS + 2], NaN where unknown."""
        frames = np.arange(len(self.controls)) / FPS - self.lag
        controls = [np.interp(times, frames, column, np.nan, np.nan) for column in self.controls.T]
        voice = np.interp(times, speech.step_times(len(self.voice)), self.voice, np.nan, np.nan)
        # The recogniser's timing is loose, so the lips say when in its neighbourhood they met.
        near = np.abs(times[:, None] - self.closures).min(1, initial=1) < 0.07
        shut = np.where(
            near, np.clip(2 - controls[GAP] / 0.2, 0, 1), np.where(controls[GAP] < 0.2, np.nan, 0)
        )
        labels = np.column_stack([*controls, voice, shut]).astype(np.float32)
        labels[np.maximum(frames[0] - times, times - frames[-1]) > VOICE_REACH + 0.1, : VOICE + 1] = 0
        return labels


def read_truth(controls: Floats, samples: Floats, letters: tuple[str, Floats]) -> Truth:
    energy = speech.energies(samples)
    loud = energy > max(0.004 * speech.speech_level(energy), 8 * np.percentile(energy, 5))
    voice = maximum_filter1d(loud, int(2 * VOICE_REACH * speech.STEPS) + 1)
    return Truth(controls, voice.astype(float), closures(*letters))


def correlation(a: Floats, b: Floats) -> float:
    known = np.isfinite(b)
    return float(np.corrcoef(a[known], b[known])[0, 1])


def align(truths: dict[Clip, Truth], takes: list[Take]) -> dict[Clip, Truth]:
    """Gives each natural clip the lag at which a linear model fits it best, and drops clips that none fits.

    The model learns from the studio's clips, which are in sync, and then again from all.
    """
    firsts = {take.clip: take for take in reversed(takes) if take.clip}
    inputs = {clip: gaussian_filter1d(t.features.astype(np.float32), 1, axis=0) for clip, t in firsts.items()}
    inputs = {clip: x - x.mean(0) for clip, x in inputs.items()}
    truths = dict(truths)

    def gap(clip: Clip, lag: float) -> Floats:
        values = replace(truths[clip], lag=lag).at(firsts[clip].times)[:, GAP]
        return values - np.nanmean(values)

    for teachers in ([clip for clip in firsts if clip.studio], firsts):
        x = np.concatenate([inputs[clip][::2] for clip in teachers])
        y = np.concatenate([gap(clip, truths[clip].lag)[::2] for clip in teachers])
        x, y = x[np.isfinite(y)], y[np.isfinite(y)]
        weights = np.linalg.solve(x.T @ x + 0.1 * len(x) * np.eye(x.shape[1]), x.T @ y)
        fits = {}
        for clip, features in inputs.items():
            guess, lags = features @ weights, [0] if clip.studio else LAGS
            fits[clip], lag = max((correlation(guess, gap(clip, lag)), lag) for lag in lags)
            truths[clip] = replace(truths[clip], lag=lag)
    return {clip: truths[clip] for clip, fit in fits.items() if fit > 0.4}
