"""A recording in, the lips' motion out, by a network that hears five seconds at a time."""

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.lips.prediction import (
    HOP,
    NO_OUTPUTS,
    LipPrediction,
    decode_outputs,
    shared_session,
)
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

NETWORK = BUNDLED_MODELS / "lite/offline_lips.onnx"  # defined in training/lips/networks/offline.py
WINDOW_STEPS = 256
MARGIN_STEPS = 16  # at each end of a window, which lack context and belong to its neighbour
FADE_STEPS = 16  # from one window's outputs to the next's
STRIDE_STEPS = WINDOW_STEPS - 2 * MARGIN_STEPS
FADE_IN = np.linspace(0, 1, FADE_STEPS + 2, dtype=np.float32)[1:-1, None]


class OfflineLipModel:
    """Hears one recording. How its sound is cut into chunks makes no difference."""

    _unheard: Floats  # from the start of the next window
    _fading: Floats | None  # the last window's outputs for the steps that it shares with the next

    def __init__(self) -> None:
        self._restart()

    def push(self, samples: Floats) -> LipPrediction:
        """The steps that are final once these samples, mono float32 at 16 kHz, are heard."""
        self._unheard = np.concatenate([self._unheard, samples], dtype=np.float32)
        outputs = [NO_OUTPUTS]
        while len(self._unheard) >= WINDOW_STEPS * HOP:
            outputs.append(self._read_window())
        return decode_outputs(np.concatenate(outputs))

    def flush(self) -> LipPrediction:
        """The steps up to the end of the sound, as if silence followed. The next push starts afresh."""
        steps = (
            -(-len(self._unheard) // HOP) - MARGIN_STEPS + (0 if self._fading is None else FADE_STEPS // 2)
        )
        heard = LipPrediction.at_rest(0)
        while len(heard) < steps:
            heard = heard.then(self.push(np.zeros(WINDOW_STEPS * HOP - len(self._unheard), np.float32)))
        self._restart()
        return heard[:steps]

    def _restart(self) -> None:
        self._unheard, self._fading = np.zeros(MARGIN_STEPS * HOP, np.float32), None

    def _read_window(self) -> Floats:
        [outputs] = shared_session(NETWORK).run(None, {"samples": self._unheard[: WINDOW_STEPS * HOP]})
        self._unheard = self._unheard[STRIDE_STEPS * HOP :]
        final, after = np.split(outputs[MARGIN_STEPS - FADE_STEPS // 2 :], [STRIDE_STEPS])
        fading, self._fading = self._fading, after[:FADE_STEPS]
        if fading is None:
            return final[FADE_STEPS // 2 :]  # the rest is from before the sound
        final[:FADE_STEPS] = fading + FADE_IN * (final[:FADE_STEPS] - fading)
        return final
