"""How well predicted lips match the clips, before any rendering."""

from collections import defaultdict

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.lips.prediction import STEPS_PER_SECOND
from training.lips.data.ground_truth import FPS, GAP, TEETH, WIDTH, Truth

LAGS = range(-8, 9)  # frames
NEAR_S, SHUT_CM = 0.09, 0.1  # lips are shut on a letter if within this time they come this close


def correlation(a: Floats, b: Floats) -> float:
    known = np.isfinite(a + b)
    return float(np.corrcoef(a[known], b[known])[0, 1]) if a[known].std() else 0


def at_frames(made: Floats, truth: Truth, lag: int) -> Floats:
    times = (np.arange(len(truth.controls)) - lag) / FPS
    return np.interp(times, np.arange(len(made)) / STEPS_PER_SECOND, made, np.nan, np.nan)


def best_lag(made: Floats, truth: Truth) -> int:
    """In frames. Studio clips are in sync."""
    lags = [0] if truth.studio else LAGS
    return max(lags, key=lambda lag: correlation(at_frames(made[:, GAP], truth, lag), truth.controls[:, GAP]))


def score(made: dict[Truth, Floats], lags: dict[Truth, int] | None = None) -> dict[str, float]:
    """Means over clips, for controls [steps, CONTROLS]. Without `lags`, each clip is taken at its best."""
    results = defaultdict(list)
    for truth, controls in made.items():
        kind = "studio" if truth.studio else "natural"
        lag = lags[truth] if lags else best_lag(controls, truth)
        for name, column in (("gap", GAP), ("width", WIDTH), ("teeth", TEETH)):
            ours = at_frames(controls[:, column], truth, lag)
            results[f"{kind} {name}"].append(correlation(ours, truth.controls[:, column]))
        gap, times = controls[:, GAP], np.arange(len(controls)) / STEPS_PER_SECOND
        results[f"{kind} range"].append(gap.std() / truth.controls[:, GAP].std())
        results[f"{kind} shut"] += [
            gap[abs(times - time) < NEAR_S].min() < SHUT_CM for time in truth.closures
        ]
    return {name: round(float(np.mean(values)), 3) for name, values in sorted(results.items())}
