"""A stream of sound in, the lips' motion out, by a small network that hardly looks ahead."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.lips.prediction import (
    HOP,
    NO_OUTPUTS,
    LipPrediction,
    decode_outputs,
    shared_session,
)
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

NETWORK = BUNDLED_MODELS / "lite/streaming_lips.onnx"  # defined in training/lips/networks/streaming.py
SPAN = 400  # samples in each of a step's two frames
OVERLAP = SPAN - HOP // 2  # samples that a step needs from before its own
LOW_LATENCY_DELAY, LOOKAHEAD_DELAY = (
    3,
    45,
)  # steps heard beyond the one described: 80 and 920 ms past its moment
MAX_STEPS = 100  # in one run of the network, which bounds its memory


class StreamingLipModel:
    """Hears one stream. How its sound is cut into chunks makes no difference."""

    _unheard: Floats  # the samples of an unfinished step, after the OVERLAP that it needs

    def __init__(self, prompt: bool = True) -> None:
        """A `prompt` listener looks 80 ms ahead. A patient one looks 920 ms ahead, and is more exact."""
        self._session = shared_session(NETWORK)
        self._prompt, self._delay = np.array([prompt]), LOW_LATENCY_DELAY if prompt else LOOKAHEAD_DELAY
        self._restart()

    def push(self, samples: Floats) -> LipPrediction:
        """The steps that are final once these samples, mono float32 at 16 kHz, are heard."""
        outputs = [NO_OUTPUTS]
        for start in range(0, len(samples), MAX_STEPS * HOP):
            chunk = samples[start : start + MAX_STEPS * HOP]
            self._unheard = np.concatenate([self._unheard, chunk], dtype=np.float32)
            if steps := (len(self._unheard) - OVERLAP) // HOP:
                outputs.append(self._run(steps))
        return decode_outputs(np.concatenate(outputs))

    def flush(self) -> LipPrediction:
        """The steps up to the end of the sound, as if silence followed. The next push starts afresh."""
        rest_of_step = -(len(self._unheard) - OVERLAP) % HOP
        heard = self.push(np.zeros(rest_of_step + self._delay * HOP, np.float32))
        self._restart()
        return heard

    def _restart(self) -> None:
        self._unheard = np.zeros(OVERLAP, np.float32)
        self._memory = {put.name: np.zeros(put.shape, np.float32) for put in self._session.get_inputs()[2:]}
        self._early = self._delay  # outputs still to come that describe the time before the sound

    def _run(self, steps: int) -> Floats:
        frames = sliding_window_view(self._unheard, SPAN)[:: HOP // 2][: 2 * steps].reshape(steps, 2, SPAN)
        names = [node.name for node in self._session.get_inputs()]
        inputs = dict(zip(names, [frames, self._prompt, *self._memory.values()], strict=True))
        outputs, *memory = self._session.run(None, inputs)
        self._memory = dict(zip(self._memory, memory))
        self._unheard = self._unheard[steps * HOP :]
        early, self._early = self._early, max(self._early - steps, 0)
        return outputs[early:]
