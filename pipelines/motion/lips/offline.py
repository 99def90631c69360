"""Predicts the lips' motion for a recording, with a network that takes five seconds at a time."""

from math import ceil

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.lips.prediction import (
    HOP_SAMPLES,
    NO_OUTPUTS,
    LipPrediction,
    decode_outputs,
    shared_session,
)
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

NETWORK = BUNDLED_MODELS / "lite/offline_lips.onnx"  # training/lips/networks/offline.py defines it.
WINDOW_STEPS = 256
MARGIN_STEPS = 16  # This many at each end of a window lack context, so its neighbour predicts them.
FADE_STEPS = 16  # One window's outputs crossfade into the next's over this many.
STRIDE_STEPS = WINDOW_STEPS - 2 * MARGIN_STEPS
FADE_IN = np.linspace(0, 1, FADE_STEPS + 2, dtype=np.float32)[1:-1, None]


class OfflineLipModel:
    """Holds the state of one recording. How its audio is divided into chunks makes no difference."""

    _buffer: Floats  # These samples start where the next window does.
    _fading: Floats | None  # These are the last window's outputs for the steps of the next crossfade.

    def __init__(self) -> None:
        self._reset()

    def push(self, samples: Floats) -> LipPrediction:
        """Takes mono samples at 16 kHz, and returns the steps that they complete."""
        self._buffer = np.concatenate([self._buffer, samples], dtype=np.float32)
        outputs = [NO_OUTPUTS]
        while len(self._buffer) >= WINDOW_STEPS * HOP_SAMPLES:
            outputs.append(self._run_window())
        return decode_outputs(np.concatenate(outputs))

    def flush(self) -> LipPrediction:
        """Returns the remaining steps, as if silence followed. The next push starts afresh."""
        steps = ceil(len(self._buffer) / HOP_SAMPLES) - MARGIN_STEPS
        if self._fading is not None:
            steps += FADE_STEPS // 2
        prediction = LipPrediction.at_rest(0)
        while len(prediction) < steps:
            prediction = prediction.then(
                self.push(np.zeros(WINDOW_STEPS * HOP_SAMPLES - len(self._buffer), np.float32))
            )
        self._reset()
        return prediction[:steps]

    def _reset(self) -> None:
        self._buffer, self._fading = np.zeros(MARGIN_STEPS * HOP_SAMPLES, np.float32), None

    def _run_window(self) -> Floats:
        [outputs] = shared_session(NETWORK).run(None, {"samples": self._buffer[: WINDOW_STEPS * HOP_SAMPLES]})
        self._buffer = self._buffer[STRIDE_STEPS * HOP_SAMPLES :]
        complete, after = np.split(outputs[MARGIN_STEPS - FADE_STEPS // 2 :], [STRIDE_STEPS])
        fading, self._fading = self._fading, after[:FADE_STEPS]
        if fading is None:
            return complete[FADE_STEPS // 2 :]  # The steps before these precede the audio.
        complete[:FADE_STEPS] = fading + FADE_IN * (complete[:FADE_STEPS] - fading)
        return complete
