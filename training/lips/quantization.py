"""Quantizes large weight matrices to 8 bits, with a scale for each output channel."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MIN_QUANTIZED_NUMEL = 10_000  # Only tensors with more elements than this are quantized.
BLOCK_WEIGHTS = 128  # MatMulNBits takes each row of a matrix in blocks of this many weights.
ZERO_POINT = 128  # It stores them without a sign.
INT8_ACCURACY_LEVEL = 4  # At this level it also rounds its input to 8 bits, and multiplies integers.


def quantize_int8(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Returns the state with each large tensor in int8, and its scales under the key `NAME.scale`."""
    quantized = dict(state)
    for key, weight in state.items():
        if weight.numel() > MIN_QUANTIZED_NUMEL:
            rounded, quantized[f"{key}.scale"] = _round_rows(weight)
            quantized[key] = rounded.to(torch.int8)
    return quantized


def dequantize_int8(quantized: dict[str, Tensor]) -> dict[str, Tensor]:
    """Reverses `quantize_int8`, apart from its rounding."""
    return {
        key: quantized[key] * quantized.get(f"{key}.scale", 1)
        for key in quantized
        if not key.endswith(".scale")
    }


class Int8Linear(nn.Linear):
    """Exports a linear layer as ONNX Runtime's MatMulNBits, and cannot run in PyTorch.

    A step or two of a stream takes as long as reading the weights from memory, and 8-bit weights are read in
    a quarter of the time. The operator rounds each step's input on its own, so steps never affect each other.
    """

    def forward(self, x: Tensor) -> Tensor:
        # ONNX Runtime works out the blocks and their scales once, as it loads the file.
        weight, scale = _round_rows(self.weight)
        padded = F.pad(weight, (0, -self.in_features % BLOCK_WEIGHTS))
        blocks = (padded + ZERO_POINT).to(torch.uint8).view(self.out_features, -1, BLOCK_WEIGHTS)
        sizes = {"K": self.in_features, "N": self.out_features, "block_size": BLOCK_WEIGHTS}
        product = torch.onnx.ops.symbolic(
            "com.microsoft::MatMulNBits",
            (x, blocks, scale.expand(blocks.shape[:2])),
            sizes | {"bits": 8, "accuracy_level": INT8_ACCURACY_LEVEL},
            dtype=x.dtype,
            shape=(*x.shape[:-1], self.out_features),
            version=1,
        )
        return product + self.bias


def use_int8_matmuls(network: nn.Module) -> None:
    """Makes each large linear layer an `Int8Linear`, in place."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear) and layer.weight.numel() > MIN_QUANTIZED_NUMEL:
            layer.__class__ = Int8Linear


def _round_rows(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Returns whole numbers from -127 to 127, and the scale of each output channel."""
    scale = weight.abs().amax(tuple(range(1, weight.ndim)), True) / 127
    return (weight / scale).round(), scale
