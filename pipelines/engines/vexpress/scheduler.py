"""DDIM and DPM-Solver++ (2M), on V-Express's noise schedule.

They give what diffusers' schedulers do, without the seconds that importing it takes.
"""

from math import log

import numpy as np
from torch import Tensor

TIMESTEPS = 1000
FIRST_BETA, LAST_BETA = 0.00085, 0.012
MIN_SIGNAL = 2**-12  # DPM-Solver++ works on the logarithm, which must be finite


def _signals() -> np.ndarray:
    """The picture's amplitude at each timestep, rescaled so that the last is pure noise."""
    signals = np.sqrt(np.cumprod(1 - np.linspace(FIRST_BETA**0.5, LAST_BETA**0.5, TIMESTEPS) ** 2))
    return signals[0] * (signals - signals[-1]) / (signals[0] - signals[-1])


class Scheduler:
    """For a network that predicts the velocity. It holds no state, so it can serve many windows."""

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
        self.targets: list[float] = np.where(targets < 0, 1, signals[targets]).tolist()  # after each step

    def step(
        self, step: int, latents: Tensor, velocity: Tensor, earlier: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The next latents, and an estimate of the clean ones, which the next step takes as `earlier`."""
        signal, target = self.signals[step], self.targets[step]
        aim = clean = signal * latents - _noise(signal) * velocity
        if self.second_order and earlier is not None and target < 1:
            last, now, then = (
                log(level / _noise(level)) for level in (self.signals[step - 1], signal, target)
            )
            aim = clean + (then - now) / (now - last) / 2 * (clean - earlier)
        kept = _noise(target) / _noise(signal)
        return kept * latents + (target - kept * signal) * aim, clean


def _noise(signal: float) -> float:
    return (1 - signal**2) ** 0.5
