"""Turns speech into the five audio tokens that each frame attends to."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from talkface.pipelines.engines.vexpress.models.checkpoints import Weights
from talkface.pipelines.engines.vexpress.models.wav2vec2 import EPS, FIRST_STRIDE, FIRST_TAPS, WIDTH, Wav2Vec2
from talkface.pipelines.engines.vexpress.transfers import to_device

if TYPE_CHECKING:
    from talkface.pipelines.speech.recording import Speech

HOP_SAMPLES = 320  # wav2vec2 gives one row of features for so many samples.
SPAN_SAMPLES = 400  # Each row is computed from so many samples.
MAX_UNCHUNKED_ROWS = 3000  # Speech of up to a minute is encoded at once.
CHUNK_ROWS = 1500  # Longer speech is encoded in chunks of this length.
FADE_ROWS = 100  # Neighbouring chunks are cross-faded over so many rows.
CONTEXT_ROWS = 250  # The model also reads so many rows past each end of a chunk.
WAVEFORM_EPS = 1e-7  # This is added to the waveform's variance, as transformers does.
HEADS = 12


class AudioFeatures:
    """wav2vec2's last hidden state, computed a chunk at a time as it is asked for.

    The waveform and the first layer are normalised over the whole recording, so chunks agree where they meet.
    """

    def __init__(self, model: Wav2Vec2, speech: Speech | None) -> None:
        self.model, self.speech = model, speech
        self.samples = max(speech.samples if speech else 0, SPAN_SAMPLES)
        self.rows = (self.samples - SPAN_SAMPLES) // HOP_SAMPLES + 1
        self.chunk_rows = self.rows if self.rows <= MAX_UNCHUNKED_ROWS else CHUNK_ROWS
        self.chunks: dict[int, tuple[int, Tensor]] = {}

        step = CHUNK_ROWS * HOP_SAMPLES
        waves = (self._read(start, start + step)[None] for start in range(0, self.samples, step))
        self.mean, self.deviation = _statistics(waves, WAVEFORM_EPS)
        # The chunks overlap, so that each output of the first convolution is computed exactly once.
        length = step + FIRST_TAPS - FIRST_STRIDE
        starts = range(0, self.samples - FIRST_TAPS + 1, step)
        self.first = _statistics((self._first_layer(start, start + length) for start in starts), EPS)

    def __getitem__(self, rows: Tensor) -> Tensor:
        """Returns the features [len(rows), 768] of these rows, cross-faded where two chunks meet."""
        last = (self.rows - 1) // self.chunk_rows
        shifted = rows + FADE_ROWS // 2  # A fade begins half of its length before a chunk does.
        later = (shifted // self.chunk_rows).clamp(max=last)
        # This is the weight of the later chunk.
        weight = ((shifted - later * self.chunk_rows + 0.5) / FADE_ROWS).clamp(max=1)
        weight[later == 0] = 1
        out = torch.zeros(len(rows), WIDTH)
        for chunks, weights in (later - 1, 1 - weight), (later, weight):
            for index in chunks[weights > 0].unique().tolist():
                start, hidden = self._chunk(index)
                selected = (chunks == index) & (weights > 0)
                out[selected] += weights[selected, None] * hidden[rows[selected] - start]
        return out

    def _read(self, start: int, stop: int) -> Tensor:
        stop = min(stop, self.samples)
        wave = self.speech.read(start, stop) if self.speech else np.zeros(stop - start, np.float32)
        return torch.tensor(wave, device=self.model.device)

    def _first_layer(self, start: int, stop: int) -> Tensor:
        wave = (self._read(start, stop) - self.mean) / self.deviation
        return self.model.first_layer(wave)

    def _chunk(self, index: int) -> tuple[int, Tensor]:
        """Returns a chunk's first row and its features. Windows come in order, so only nearby chunks stay."""
        if index not in self.chunks:
            self.chunks = {other: chunk for other, chunk in self.chunks.items() if abs(other - index) <= 2}
            self.chunks[index] = self._encode(index)
        return self.chunks[index]

    def _encode(self, index: int) -> tuple[int, Tensor]:
        start = max(index * self.chunk_rows - CONTEXT_ROWS, 0)
        stop = (index + 1) * self.chunk_rows + CONTEXT_ROWS
        mean, deviation = self.first
        x = self._first_layer(start * HOP_SAMPLES, (stop - 1) * HOP_SAMPLES + SPAN_SAMPLES)
        return start, self.model.encode(self.model.extract(x.sub_(mean).div_(deviation))).cpu()


def _statistics(parts: Iterable[Tensor], eps: float) -> tuple[Tensor, Tensor]:
    """Returns the mean and standard deviation [channels, 1] of the concatenated `parts` [channels, n]."""
    summaries = [(part.shape[1], torch.stack(torch.var_mean(part, 1, correction=0))) for part in parts]
    counts, moments = zip(*summaries)
    variances, means = torch.stack(moments, dim=2)
    fractions = means.new_tensor(counts) / sum(counts)
    mean = (means * fractions).sum(1, keepdim=True)
    return mean, (((variances + (means - mean) ** 2) * fractions).sum(1, keepdim=True) + eps).sqrt()


def frame_windows(features: AudioFeatures, frames: range, total: int, padding: int) -> Tensor:
    """Returns the features around each frame, as [frames, 4 * padding + 2, 768].

    The features are first resampled to two rows for each of the video's `total` frames.
    """
    indices = 2 * torch.tensor(frames)[:, None] + torch.arange(-2 * padding, 2 * padding + 2)
    source = (indices.double().flatten() + 0.5) * features.rows / (2 * total) - 0.5
    source = source.clamp(0, features.rows - 1)
    rows = torch.lerp(features[source.long()], features[source.ceil().long()], source.frac().float()[:, None])
    return rows.unflatten(0, indices.shape) * ((indices >= 0) & (indices < 2 * total))[..., None]


class AudioProjection:
    """A Perceiver, in which five learned latents attend to the audio features around a frame."""

    def __init__(self, w: Weights) -> None:
        self.latents, self.positions = w.keep(w["latents"]), w.keep(w["pos_emb.weight"])
        self.proj_in, self.proj_out, self.norm_out = map(w.layer, ["proj_in", "proj_out", "norm_out"])
        self.layers = [
            (
                [layer.layer(name) for name in ("0.norm1", "0.norm2", "1.0")],
                [w.keep(layer[f"{name}.weight"]) for name in ("0.to_q", "0.to_kv", "0.to_out", "1.1", "1.3")],
            )
            for layer in (w / f"layers.{i}" for i in range(4))
        ]

    def __call__(self, rows: Tensor) -> Tensor:
        """Maps features [frames, up to 10, 768] to tokens [frames, 5, 768]."""
        rows = to_device(rows, self.positions.device).to(self.positions.dtype)
        rows = F.linear(rows + self.positions[: rows.shape[1]], *self.proj_in)
        x, width = self.latents.expand(len(rows), -1, -1), rows.shape[-1:]
        for (row_norm, norm, ff_norm), (to_q, to_kv, to_out, ff_in, ff_out) in self.layers:
            normal = F.layer_norm(x, width, *norm)
            kv = F.linear(torch.cat([F.layer_norm(rows, width, *row_norm), normal], dim=1), to_kv)
            q, k, v = (
                t.unflatten(2, (HEADS, -1)).transpose(1, 2) for t in (F.linear(normal, to_q), *kv.chunk(2, 2))
            )
            x = x + F.linear(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2), to_out)
            x = x + F.linear(F.gelu(F.linear(F.layer_norm(x, width, *ff_norm), ff_in)), ff_out)
        return F.layer_norm(F.linear(x, *self.proj_out), width, *self.norm_out)
