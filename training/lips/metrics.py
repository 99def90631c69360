"""Scores how well predicted lip controls match the clips, before any rendering."""

from collections import defaultdict

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats
from talkface.pipelines.motion.lips.prediction import STEPS_PER_SECOND
from training.lips.data.ground_truth import FPS, GAP, TEETH, WIDTH, LabelledClip

LAGS = range(-8, 9)  # These lags are tried, in frames.
# The lips are closed on a letter if, within NEAR_S of it, their gap falls below CLOSED_GAP_CM.
NEAR_S = 0.09
CLOSED_GAP_CM = 0.1


def correlation(a: AnyFloats, b: AnyFloats) -> float:
    """Returns Pearson's correlation where both are finite, or 0 if `a` is constant."""
    known = np.isfinite(a + b)
    return float(np.corrcoef(a[known], b[known])[0, 1]) if a[known].std() else 0


def at_frames(predicted: Floats, clip: LabelledClip, lag: int) -> Doubles:
    """Resamples one predicted control from steps to the clip's frames, delayed by `lag` frames."""
    times = (np.arange(len(clip.controls)) - lag) / FPS
    return np.interp(times, np.arange(len(predicted)) / STEPS_PER_SECOND, predicted, np.nan, np.nan)


def best_lag(predicted: Floats, clip: LabelledClip) -> int:
    """Returns the lag, in frames, at which the gap correlates best. Studio clips are taken to be in sync."""
    lags = [0] if clip.studio else LAGS
    return max(
        lags, key=lambda lag: correlation(at_frames(predicted[:, GAP], clip, lag), clip.controls[:, GAP])
    )


def score(
    predicted: dict[LabelledClip, Floats], lags: dict[LabelledClip, int] | None = None
) -> dict[str, float]:
    """Returns mean scores of each clip's controls [steps, CONTROLS]. Without `lags`, the best are used."""
    results = defaultdict(list)
    for clip, controls in predicted.items():
        kind = "studio" if clip.studio else "natural"
        lag = lags[clip] if lags else best_lag(controls, clip)
        for name, column in (("gap", GAP), ("width", WIDTH), ("teeth", TEETH)):
            resampled = at_frames(controls[:, column], clip, lag)
            results[f"{kind} {name}"].append(correlation(resampled, clip.controls[:, column]))
        gap, times = controls[:, GAP], np.arange(len(controls)) / STEPS_PER_SECOND
        results[f"{kind} range"].append(gap.std() / clip.controls[:, GAP].std())
        results[f"{kind} closed"] += [
            gap[abs(times - time) < NEAR_S].min() < CLOSED_GAP_CM for time in clip.closures
        ]
    return {name: round(float(np.mean(values)), 3) for name, values in sorted(results.items())}
