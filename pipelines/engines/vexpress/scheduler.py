"""Implements DDIM and DPM-Solver++ (2M) on V-Express's noise schedule.

They give the same results as diffusers' schedulers, without the seconds that importing it takes.
"""

from math import log

import numpy as np
from torch import Tensor

from talkface.pipelines.arrays import Doubles

TIMESTEPS = 1000
FIRST_BETA = 0.00085  # The noise variance of each timestep rises from this to `LAST_BETA`.
LAST_BETA = 0.012
MIN_SIGNAL = 2**-12  # DPM-Solver++ works on the signal's logarithm, which must be finite.


def _signals() -> Doubles:
    """Returns the picture's amplitude at each timestep, rescaled so that the last is pure noise."""
    signals = np.sqrt(np.cumprod(1 - np.linspace(FIRST_BETA**0.5, LAST_BETA**0.5, TIMESTEPS) ** 2))
    return signals[0] * (signals - signals[-1]) / (signals[0] - signals[-1])


class Scheduler:
    """A solver for a network that predicts velocity. It holds no state, so it can serve many windows."""

    def __init__(self, solver: str, steps: int) -> None:
        self.second_order = {"ddim": False, "dpmsolver++": True}[solver]
        # For some counts, such as 61, rounding adds a step.
        times = np.arange(TIMESTEPS, 0, -TIMESTEPS / steps).round().astype(int)[:steps] - 1
        if self.second_order:
            signals, targets = _signals().clip(MIN_SIGNAL), np.append(times[1:], -1)
        else:
            signals, targets = _signals(), times - TIMESTEPS // steps
        self.timesteps: list[int] = times.tolist()
        self.signals: list[float] = signals[times].tolist()
        # These are the signals after each step.
        self.targets: list[float] = np.where(targets < 0, 1, signals[targets]).tolist()

    def step(
        self, step: int, latents: Tensor, velocity: Tensor, previous_estimate: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Returns the next latents, and an estimate of the clean ones, which the next step takes."""
        signal, target = self.signals[step], self.targets[step]
        corrected = clean = signal * latents - _noise(signal) * velocity
        if self.second_order and previous_estimate is not None and target < 1:
            last, now, then = (
                log(level / _noise(level)) for level in (self.signals[step - 1], signal, target)
            )
            corrected = clean + (then - now) / (now - last) / 2 * (clean - previous_estimate)
        noise_ratio = _noise(target) / _noise(signal)
        return noise_ratio * latents + (target - noise_ratio * signal) * corrected, clean


def _noise(signal: float) -> float:
    return (1 - signal**2) ** 0.5
