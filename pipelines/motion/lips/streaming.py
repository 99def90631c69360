"""Predicts the lips' motion for a stream of audio, with a small network that keeps state."""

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

NETWORK = BUNDLED_MODELS / "lite/streaming_lips.onnx"  # training/lips/networks/streaming.py defines it.
FFT_WINDOW_SAMPLES = 400  # A step has two spectrogram frames, each of this many samples.
# A step also needs this many samples from before its start.
OVERLAP_SAMPLES = FFT_WINDOW_SAMPLES - HOP_SAMPLES // 2
# The network needs this many later steps before it predicts one. They end 80 ms and 920 ms after its time.
LOW_LATENCY_DELAY_STEPS = 3
LOOKAHEAD_DELAY_STEPS = 45
MAX_STEPS = 100  # One call of the network takes at most this many, which bounds its memory.


class StreamingLipModel:
    """Holds the state of one stream. How its audio is divided into chunks changes only the rounding."""

    _buffer: Floats  # These are the samples of an unfinished step, after the overlap that it needs.

    def __init__(self, low_latency: bool = True) -> None:
        """With `low_latency` it looks 80 ms ahead. Without, it looks 920 ms ahead and is more accurate."""
        self._session, self._low_latency = shared_session(NETWORK), np.array([low_latency])
        self._delay_steps = LOW_LATENCY_DELAY_STEPS if low_latency else LOOKAHEAD_DELAY_STEPS
        self._input_names = [node.name for node in self._session.get_inputs()]
        self._reset()

    def push(self, samples: Floats) -> LipPrediction:
        """Takes mono samples at 16 kHz, and returns the steps that they complete."""
        outputs = [NO_OUTPUTS]
        for start in range(0, len(samples), MAX_STEPS * HOP_SAMPLES):
            chunk = samples[start : start + MAX_STEPS * HOP_SAMPLES]
            self._buffer = np.concatenate([self._buffer, chunk], dtype=np.float32)
            if steps := (len(self._buffer) - OVERLAP_SAMPLES) // HOP_SAMPLES:
                outputs.append(self._run(steps))
        return decode_outputs(np.concatenate(outputs))

    def flush(self) -> LipPrediction:
        """Returns the remaining steps, as if silence followed. The next push starts afresh."""
        rest_of_step = -(len(self._buffer) - OVERLAP_SAMPLES) % HOP_SAMPLES
        prediction = self.push(np.zeros(rest_of_step + self._delay_steps * HOP_SAMPLES, np.float32))
        self._reset()
        return prediction

    def _reset(self) -> None:
        self._buffer = np.zeros(OVERLAP_SAMPLES, np.float32)
        # The network's inputs are the frames, the latency flag and then its state.
        self._state = [np.zeros(node.shape, np.float32) for node in self._session.get_inputs()[2:]]
        self._steps_to_skip = self._delay_steps  # The first outputs describe the time before the audio.

    def _run(self, steps: int) -> Floats:
        starts = np.arange(2 * steps).reshape(steps, 2, 1) * (HOP_SAMPLES // 2)
        frames = self._buffer[starts + np.arange(FFT_WINDOW_SAMPLES)]  # [steps, 2, FFT_WINDOW_SAMPLES]
        inputs = dict(zip(self._input_names, [frames, self._low_latency, *self._state], strict=True))
        outputs, *self._state = self._session.run(None, inputs)
        self._buffer = self._buffer[steps * HOP_SAMPLES :]
        outputs = outputs[self._steps_to_skip :]
        self._steps_to_skip = max(self._steps_to_skip - steps, 0)
        return outputs
