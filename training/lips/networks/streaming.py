"""Defines the streaming lip model, which maps frames of audio to the motion of the lips as they arrive.

It has the shape of the first layers of Whisper's encoder, and starts from their weights. But its attention
covers only the last second, and has relative position biases in place of absolute positions.

Each layer describes a step a little before the newest one, so the model looks ahead by delaying its output.
The low-latency mode has a short delay. The lookahead mode, for audio that arrives early, has a longer one.
"""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from training.lips.data.ground_truth import CONTROLS
from training.lips.networks.gate import COLUMNS, GATE_STEPS, gate, half_step_later, ungated
from training.lips.networks.head import stack_taps
from training.lips.networks.outputs import MIN_LEVEL, OUTPUTS
from training.lips.networks.spectrum import BANDS, Spectrum
from training.lips.networks.whisper import HEAD_WIDTH

WIDTH = 512
HEADS = WIDTH // HEAD_WIDTH
MLP_WIDTH = 1024
ATTENTION_STEPS = 48  # Attention covers this many steps before the newest.
# Each layer has a pair: low-latency mode, then lookahead mode.
LOOKAHEAD_STEPS = ((1, 6), (1, 6), (0, 6), (0, 6))
# The spectrum's window falls over only its last samples, so that the newest sound counts in full.
WINDOW_FALL_SAMPLES = 48
DELAYS = tuple(1 + sum(steps) for steps in zip(*LOOKAHEAD_STEPS))  # The convolutions add one step.
BIAS_SCALE = 10  # Attention's biases are far larger than weights, and must learn as fast.
TOP_WIDTH = 160  # This is the width of the causal convolutions above the attention layers.
DILATIONS = (1, 2, 4, 8, 16)  # There is a causal block for each of these, in steps.
LEVEL_STEPS = 150  # The voice's level and timbre are averaged over this many steps.
# These replace GATE_SHARES in the low-latency mode, which has only the last 2 * GATE_STEPS steps.
LOW_LATENCY_GATE_SHARES = (0.35, 0.55)
DROPOUT = 0.05


class AttentionCache(NamedTuple):
    """Holds the past steps of one layer."""

    inputs: Tensor  # [batch, lookahead, WIDTH]
    keys: Tensor  # [batch, HEADS, ATTENTION_STEPS, HEAD_WIDTH]
    values: Tensor

    @classmethod
    def empty(cls, batch: int, lookahead: tuple[int, int]) -> "AttentionCache":
        keys, values = (torch.zeros(batch, HEADS, ATTENTION_STEPS, HEAD_WIDTH) for _ in range(2))
        return cls(torch.zeros(batch, max(lookahead), WIDTH), keys, values)


class StreamMemory(NamedTuple):
    """Holds the state between calls. Nothing outlasts thirteen seconds.

    Each part is [batch, steps, k] unless it says otherwise. The parts are kept apart, because joining them
    and splitting them again would take much of a short call's time.
    """

    levels: Tensor
    timbres: Tensor
    spectra: Tensor
    attention: tuple[AttentionCache, ...]
    top: tuple[Tensor, ...]
    outputs: Tensor

    @classmethod
    def empty(cls, batch: int = 1) -> "StreamMemory":
        return cls(
            levels=torch.zeros(batch, LEVEL_STEPS - 1, 2),
            timbres=torch.zeros(batch, LEVEL_STEPS - 1, BANDS),
            spectra=torch.zeros(batch, 3, BANDS),
            attention=tuple(AttentionCache.empty(batch, lookahead) for lookahead in LOOKAHEAD_STEPS),
            top=tuple(torch.zeros(batch, 2 * dilation, TOP_WIDTH) for dilation in DILATIONS),
            outputs=torch.zeros(batch, 2 * GATE_STEPS, sum(COLUMNS)),
        )


def by_mode(low_latency: Tensor, values: Iterable[Tensor]) -> Tensor:
    """Selects the first of two values in the low-latency mode, and the second in the lookahead mode."""
    low_latency_value, lookahead_value = values
    return torch.where(low_latency, low_latency_value, lookahead_value)


def prepend_past(past: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Returns `values` with their `past` in front, and the past for the next call."""
    joined = torch.cat([past.to(values.dtype), values], -2)
    return joined, joined[..., -past.shape[-2] :, :]


def running_mean(past: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the mean over the last LEVEL_STEPS at each step, and the past for the next call."""
    joined, past = prepend_past(past, values)
    return F.avg_pool1d(joined.mT, LEVEL_STEPS, 1).mT, past


def gate_stream(outputs: Tensor, low_latency: Tensor, context: Tensor) -> Tensor:
    """Gates `outputs`, given `context`, which is the same outputs with their past in front.

    The result of the lookahead mode is delayed by another `GATE_STEPS`.
    """
    newest = gate(outputs, context, LOW_LATENCY_GATE_SHARES)
    middle = gate(half_step_later(context[GATE_STEPS : 1 - GATE_STEPS]), context)
    return torch.where(low_latency, newest, middle)


class StreamingLayer(nn.Module):
    """Implements a transformer layer with sliding-window attention and a cache of past steps."""

    def __init__(self, lookahead: tuple[int, int]) -> None:
        super().__init__()
        self.lookahead = lookahead
        self.attention_norm, self.norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.query, self.key_value, self.out = (nn.Linear(WIDTH, count * WIDTH) for count in (1, 2, 1))
        # Each mode has a bias for each distance, with the oldest step first.
        self.distances = nn.Parameter(torch.zeros(2, HEADS, ATTENTION_STEPS + 1))
        self.up, self.down = nn.Linear(WIDTH, MLP_WIDTH), nn.Linear(MLP_WIDTH, WIDTH)

    def forward(self, x: Tensor, low_latency: Tensor, cache: AttentionCache) -> tuple[Tensor, AttentionCache]:
        new = torch.unflatten(self.key_value(self.attention_norm(x)), 2, (2 * HEADS, -1)).transpose(1, 2)
        keys, past_keys = prepend_past(cache.keys, new[:, :HEADS])
        values, past_values = prepend_past(cache.values, new[:, HEADS:])
        inputs, past_inputs = prepend_past(cache.inputs, x)
        steps, kept = x.shape[1], max(self.lookahead)
        x = by_mode(low_latency, (inputs[:, kept - ahead : kept - ahead + steps] for ahead in self.lookahead))
        queries = torch.unflatten(self.query(self.attention_norm(x)), 2, (HEADS, -1)).transpose(1, 2)
        bias = by_mode(low_latency[..., None], self._attention_bias(steps).to(queries.dtype))
        attended = F.scaled_dot_product_attention(queries, keys, values, bias, scale=HEAD_WIDTH**-0.5)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        x = x + self.down(F.dropout(F.gelu(self.up(self.norm(x))), DROPOUT, self.training))
        return x, AttentionCache(past_inputs, past_keys, past_values)

    def _attention_bias(self, steps: int) -> Tensor:
        """Returns the banded bias [2, HEADS, steps, ATTENTION_STEPS + steps].

        Reshaping to rows that are one shorter shifts each row by a step.
        """
        row = F.pad(self.distances * BIAS_SCALE, (0, steps), value=-1e4)
        return row.repeat(1, 1, steps)[..., : steps * (ATTENTION_STEPS + steps)].reshape(
            2, HEADS, steps, ATTENTION_STEPS + steps
        )


class CausalBlock(nn.Module):
    """Implements a residual block with a dilated convolution that reads only past steps."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(TOP_WIDTH)
        self.up, self.down = nn.Linear(3 * TOP_WIDTH, TOP_WIDTH), nn.Linear(TOP_WIDTH, TOP_WIDTH)

    def forward(self, x: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        joined, past = prepend_past(past, self.norm(x).to(x.dtype))
        return x + self.down(F.gelu(self.up(stack_taps(joined, self.dilation)))), past


class StreamingLipNetwork(nn.Module):
    """Predicts the lips for a stream. Its attributes' names are those of the saved weights."""

    def __init__(self) -> None:
        super().__init__()
        self.spectrum = Spectrum(WINDOW_FALL_SAMPLES)
        self.conv1, self.conv2 = nn.Linear(3 * BANDS, WIDTH), nn.Linear(3 * WIDTH, WIDTH)
        self.timbre = nn.Linear(BANDS, WIDTH)
        self.layers = nn.ModuleList(map(StreamingLayer, LOOKAHEAD_STEPS))
        self.narrow, self.modes = nn.Linear(WIDTH, TOP_WIDTH), nn.Parameter(torch.zeros(2, TOP_WIDTH))
        self.blocks = nn.ModuleList(map(CausalBlock, DILATIONS))
        self.head = nn.Linear(TOP_WIDTH, OUTPUTS)
        # Regression shrinks motion towards its mean; these restore the real range, for each mode.
        self.gain, self.offset = nn.Buffer(torch.ones(2, CONTROLS)), nn.Buffer(torch.zeros(2, CONTROLS))

    def extract_spectra(self, frames: Tensor, memory: StreamMemory) -> tuple[Tensor, Tensor, StreamMemory]:
        """Returns normalized spectra [batch, 3 + 2 * steps, BANDS], their recent mean, and the state."""
        frames = frames - frames.mean(3, keepdim=True)
        energy = frames.square().mean((2, 3))[..., None]
        means, levels = running_mean(memory.levels, torch.cat([energy.sqrt(), energy], 2))
        # Weighting by amplitude gives the voice's level and timbre, however much silence surrounds it.
        total = means[..., :1].clamp(min=MIN_LEVEL / LEVEL_STEPS)
        spectra = self.spectrum(frames / (means[..., 1:] / total).clamp(min=MIN_LEVEL)[..., None])
        timbre, timbres = running_mean(memory.timbres, spectra.mean(2) * energy.sqrt())
        spectra, past = prepend_past(memory.spectra, spectra.flatten(1, 2))
        return spectra, timbre / total, memory._replace(levels=levels, timbres=timbres, spectra=past)

    def encode(
        self, spectra: Tensor, timbre: Tensor, low_latency: Tensor, memory: StreamMemory
    ) -> tuple[Tensor, Tensor, StreamMemory]:
        """Returns the raw outputs [batch, steps, OUTPUTS], the last layer's features, and the state.

        `low_latency` is [batch, 1, 1].
        """
        x = F.gelu(self.conv2(stack_taps(F.gelu(self.conv1(stack_taps(spectra))), stride=2))) + self.timbre(
            timbre
        )
        attention = list(memory.attention)
        for index, layer in enumerate(self.layers):
            x, attention[index] = layer(x, low_latency, attention[index])
        features = F.layer_norm(x, (WIDTH,))
        x = self.narrow(features) + by_mode(low_latency, self.modes).to(x.dtype)
        top = list(memory.top)
        for index, block in enumerate(self.blocks):
            x, top[index] = block(x, top[index])
        return self.head(x), features, memory._replace(attention=tuple(attention), top=tuple(top))

    def raw(self, frames: Tensor, low_latency: Tensor, memory: StreamMemory) -> tuple[Tensor, StreamMemory]:
        """Returns the outputs [steps, OUTPUTS] of one stream before they are scaled and gated."""
        spectra, timbre, memory = self.extract_spectra(frames[None], memory)
        outputs, _, memory = self.encode(spectra, timbre, low_latency.reshape(1, 1, 1), memory)
        return outputs[0], memory

    def forward(
        self, frames: Tensor, low_latency: Tensor, memory: StreamMemory
    ) -> tuple[Tensor, StreamMemory]:
        """Maps frames [steps, 2, SPAN] to [steps, 10]: the lips, talking and stress.

        The result is delayed by `DELAYS` and by the gate.
        """
        raw, memory = self.raw(frames, low_latency, memory)
        outputs = ungated(raw, by_mode(low_latency, self.gain), by_mode(low_latency, self.offset))
        context, past = prepend_past(memory.outputs, outputs[None])
        return gate_stream(outputs, low_latency, context[0]), memory._replace(outputs=past)
