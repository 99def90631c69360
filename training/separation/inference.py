"""Runs the exported separator as its model card describes. Evaluation and the test use this."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft
from scipy.signal import get_window

from training.separation.spectrum import BINS, FRAMES_PER_SECOND, HOPS_PER_WINDOW

Audio = NDArray[np.float32]  # (channels, samples)
Spectrum = NDArray[np.complex64]  # (channels, frames, bins)
Mask = NDArray[np.float32]  # (frames, bins)

CHUNK_FRAMES = 8 * FRAMES_PER_SECOND
CONTEXT_FRAMES = FRAMES_PER_SECOND  # The network also sees this much on each side of a chunk.
TOP_BINS = 224  # Above the network's band, the mask is the mean of these last bins, from 8 kHz up.


def open_model(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def hann(hop: int) -> NDArray[np.float32]:
    return get_window("hann", HOPS_PER_WINDOW * hop).astype(np.float32)


def stft(audio: Audio, rate: int) -> Spectrum:
    """Pads both ends, so that every sample lies under HOPS_PER_WINDOW windows."""
    hop = round(rate / FRAMES_PER_SECOND)
    window = hann(hop)
    padded = np.pad(audio, ((0, 0), (len(window) - hop, len(window) - 1)))
    return fft.rfft(sliding_window_view(padded, len(window), axis=1)[:, ::hop] * window)


def istft(spectrum: Spectrum, rate: int, samples: int) -> Audio:
    hop = round(rate / FRAMES_PER_SECOND)
    window = hann(hop)
    frames = fft.irfft(spectrum, len(window)) * (window * hop / np.sum(window**2))
    parts = np.split(frames, HOPS_PER_WINDOW, axis=2)
    overlapped = sum(np.roll(part, index, axis=1) for index, part in enumerate(parts))
    return np.reshape(overlapped, (len(spectrum), -1))[:, len(window) - hop :][:, :samples]


def predict_mask(model: onnxruntime.InferenceSession, spectrum: Spectrum) -> Mask:
    """Returns one mask for all channels, from their mean power, in which opposite phases cannot cancel."""
    bins = spectrum.shape[2]
    power = np.mean(np.abs(spectrum[..., :BINS]) ** 2, axis=0)
    power = np.pad(power, ((0, 0), (0, max(BINS - bins, 0))))
    chunks = []
    for start in range(0, len(power), CHUNK_FRAMES):
        first = max(start - CONTEXT_FRAMES, 0)
        [chunk] = model.run(["mask"], {"power": power[first : start + CHUNK_FRAMES + CONTEXT_FRAMES]})
        chunks.append(chunk[start - first :][:CHUNK_FRAMES])
    mask = np.concatenate(chunks)
    above = mask[:, -TOP_BINS:].mean(axis=1, keepdims=True).repeat(max(bins - BINS, 0), axis=1)
    return np.concatenate([mask[:, :bins], above], axis=1)


def apply_mask(audio: Audio, rate: int, mask: Mask) -> Audio:
    """Subtracts what the mask removes, so that samples under a mask of 1 keep their exact values."""
    return audio - istft(stft(audio, rate) * (1 - mask), rate, audio.shape[1])


def remove_speech(model: onnxruntime.InferenceSession, audio: Audio, rate: int) -> Audio:
    return apply_mask(audio, rate, predict_mask(model, stft(audio, rate)))
