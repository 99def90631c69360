"""Weights in a quarter of the space: large matrices in 8 bits, with a scale for each output."""

import torch
from torch import Tensor

LARGE = 10_000  # numbers


def to_eight_bits(state: dict[str, Tensor]) -> dict[str, Tensor]:
    small = dict(state)
    for key, weight in state.items():
        if weight.numel() > LARGE:
            small[f"{key}.scale"] = scale = weight.abs().amax(tuple(range(1, weight.ndim)), True) / 127
            small[key] = (weight / scale).round().to(torch.int8)
    return small


def from_eight_bits(small: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key: small[key] * small.get(f"{key}.scale", 1) for key in small if not key.endswith(".scale")}
