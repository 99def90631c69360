"""Resamples streaming audio in this process, because a pipe to ffmpeg would add latency."""

import av
import numpy as np

from talkface.pipelines.arrays import Pcm16

DELAY_SECONDS = 0.003  # This exceeds the filter's lookahead at any rate from 8 kHz.


class Resampler:
    """Resamples mono audio chunk by chunk. A small delay lets each chunk yield its full length."""

    def __init__(self, rate: int, new_rate: int) -> None:
        self._rate, self._resampler = rate, av.AudioResampler("s16", "mono", new_rate)
        self._padding = np.zeros(round(DELAY_SECONDS * new_rate) * (rate != new_rate), np.int16)

    def __call__(self, samples: Pcm16) -> Pcm16:
        frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
        frame.sample_rate = self._rate
        padding, self._padding = self._padding, self._padding[:0]
        return np.concatenate([padding, *(part.to_ndarray()[0] for part in self._resampler.resample(frame))])
