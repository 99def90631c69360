"""Computes Whisper's log-mel spectrum, which is the first stage of the teacher and of both lip models."""

import numpy as np
import torch
from torch import Tensor, nn

from talkface.pipelines.arrays import Doubles
from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES
from talkface.pipelines.motion.lips.streaming import FFT_WINDOW_SAMPLES, OVERLAP_SAMPLES
from training.lips.data.audio import RATE

BANDS = 80
FLOOR = 1e-4  # This is added to each band's power, for a voice at unit level.


def mel_filters() -> Doubles:
    """Returns [bins, BANDS] triangles of equal area on Slaney's scale, which is linear up to 1 kHz."""
    mels = np.linspace(0, 15 + 27 * np.log(RATE / 2000) / np.log(6.4), BANDS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    bins = np.fft.rfftfreq(FFT_WINDOW_SAMPLES, 1 / RATE)
    triangles = (edges[band : band + 3] for band in range(BANDS))
    return np.column_stack([np.interp(bins, hertz, [0, 2 / np.ptp(hertz), 0]) for hertz in triangles])


def split_frames(samples: Tensor) -> Tensor:
    """Splits [..., steps * HOP] into frames [..., 2 * steps, SPAN]. A step's second frame ends with it."""
    return nn.functional.pad(samples, (OVERLAP_SAMPLES, 0)).unfold(-1, FFT_WINDOW_SAMPLES, HOP_SAMPLES // 2)


def asymmetric_window(fall_samples: int) -> Doubles:
    """Returns the rising half of a Hann window, followed by the falling half of one of another length."""
    rise_samples = FFT_WINDOW_SAMPLES - fall_samples
    rise, fall = np.hanning(2 * rise_samples + 1), np.hanning(2 * fall_samples + 1)
    return np.concatenate([rise[:rise_samples], fall[fall_samples:-1]])


class Spectrum(nn.Module):
    def __init__(self, fall_samples: int = FFT_WINDOW_SAMPLES // 2) -> None:
        """By default the window is Whisper's, which is a symmetric Hann window."""
        super().__init__()
        waves = np.fft.rfft(np.diag(asymmetric_window(fall_samples)))  # This is the matrix of a windowed DFT.
        waves -= waves.mean(0)  # This removes its response to a DC offset.
        self.waves, self.filters = (
            nn.Buffer(torch.tensor(matrix, dtype=torch.float32), persistent=False)
            for matrix in (np.hstack([waves.real, waves.imag]), np.tile(mel_filters(), (2, 1)))
        )

    def forward(self, frames: Tensor) -> Tensor:
        """Maps frames [..., SPAN] of a voice at unit level to [..., BANDS], from -0.5 to about 1.3."""
        # Whisper's own floor follows the loudest frame, which would let one click change every feature.
        return ((frames @ self.waves).square() @ self.filters + FLOOR).log10() / 4 + 0.5
