"""Quantizes large weight matrices to 8 bits, with a scale for each output channel."""

import torch
from torch import Tensor

MIN_QUANTIZED_NUMEL = 10_000  # Only tensors with more elements than this are quantized.


def quantize_int8(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Returns the state with each large tensor in int8, and its scales under the key `NAME.scale`."""
    quantized = dict(state)
    for key, weight in state.items():
        if weight.numel() > MIN_QUANTIZED_NUMEL:
            quantized[f"{key}.scale"] = scale = weight.abs().amax(tuple(range(1, weight.ndim)), True) / 127
            quantized[key] = (weight / scale).round().to(torch.int8)
    return quantized


def dequantize_int8(quantized: dict[str, Tensor]) -> dict[str, Tensor]:
    """Reverses `quantize_int8`, apart from its rounding."""
    return {
        key: quantized[key] * quantized.get(f"{key}.scale", 1)
        for key in quantized
        if not key.endswith(".scale")
    }
