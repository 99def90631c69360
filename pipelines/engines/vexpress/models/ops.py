"""Implements the networks' operations in plain PyTorch. Activations are [frames, h, w, channels]."""

from itertools import product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

GROUPS = 32
HEADS = 8
LAYER_NORM_EPS = 1e-5


class Params(NamedTuple):
    """The parameters of one linear layer, convolution or norm."""

    weight: Tensor
    bias: Tensor


class Ops:
    """The operations that run on any device. The subclasses in `kernels` compute the same things faster."""

    def linear(
        self, x: Tensor, layer: Params, beside: Tensor | None = None, add: Tensor | None = None
    ) -> Tensor:
        """Applies a linear layer to the channels of `x` followed by those of `beside`, and adds `add`."""
        out = F.linear(_joined(x, beside), *layer)
        return out if add is None else out.add_(add)

    def norm_linear(self, x: Tensor, layer: Params) -> Tensor:
        """Applies a layer norm and a layer from `Weights.after_norm`, whose bias may vary by frame."""
        normal = F.layer_norm(x, x.shape[-1:], eps=LAYER_NORM_EPS)
        if layer.bias.ndim == 1:
            return F.linear(normal, *layer)
        return F.linear(normal, layer.weight).add_(layer.bias[: len(x), None, None])

    def norm_geglu(self, x: Tensor, layer: Params) -> Tensor:
        value, gate = self.norm_linear(x, layer).chunk(2, dim=-1)
        return F.gelu(gate).mul_(value)

    def feed_forward(self, x: Tensor, gated: Params, merged: Params, add: Tensor) -> Tensor:
        """Applies a transformer's last two layers, as `blocks.TransformerOutput` prepares them."""
        return self.linear(self.norm_geglu(x, gated), merged, beside=x, add=add)

    def group_norm_linear(self, x: Tensor, norm: Params, eps: float, layer: Params) -> Tensor:
        return self.linear(self.group_norm(x, norm, eps, False), layer)

    def group_norm(
        self, x: Tensor, norm: Params, eps: float, silu: bool, beside: Tensor | None = None
    ) -> Tensor:
        out = F.group_norm(_joined(x, beside).permute(0, 3, 1, 2), GROUPS, *norm, eps)
        return (F.silu(out, inplace=True) if silu else out).permute(0, 2, 3, 1).contiguous()

    def conv(self, x: Tensor, layer: Params, stride: int = 1, add: Tensor | None = None) -> Tensor:
        """Applies a 3x3 convolution, and adds `add`."""
        out = F.conv2d(x.permute(0, 3, 1, 2), *layer, stride, padding=1).permute(0, 2, 3, 1)
        return out if add is None else out.add_(add)

    def filters(self, weight: Tensor, costly: bool) -> Tensor:
        """Prepares a 3x3 convolution's weight for `norm_conv`. A `costly` one may trade memory for speed."""
        return weight

    def norm_conv(
        self,
        x: Tensor,
        norm: Params,
        eps: float,
        layer: Params,
        beside: Tensor | None = None,
        add: Tensor | None = None,
    ) -> Tensor:
        """Applies a group norm, SiLU and a 3x3 convolution."""
        return self.conv(self.group_norm(x, norm, eps, True, beside), layer, add=add)

    def upsample(self, x: Tensor, layer: Params) -> Tensor:
        """Doubles the size, with a layer from `blocks.upsampler`."""
        frames, h, w, _ = x.shape
        four = F.conv2d(x.permute(0, 3, 1, 2), layer.weight, padding=1).permute(0, 2, 3, 1).chunk(4, dim=3)
        out = x.new_empty(frames, 2 * h, 2 * w, len(layer.bias))
        for (row, column), phase in zip(product(range(2), repeat=2), four):
            out[:, row::2, column::2] = phase[:, row : row + h, column : column + w]
        return out.add_(layer.bias)

    def attention(self, q: Tensor, k: Tensor, v: Tensor, heads: int = HEADS) -> Tensor:
        """Attends among each frame's pixels. Keys and values of a single frame serve every frame."""
        split = [t.flatten(1, 2).unflatten(2, (heads, -1)).transpose(1, 2) for t in (q, k, v)]
        out = F.scaled_dot_product_attention(*(t.expand(len(q), -1, -1, -1) for t in split))
        return out.transpose(1, 2).reshape(q.shape)

    def temporal_attention(self, x: Tensor, layer: Params) -> Tensor:
        """Attends among the frames at each pixel. `norm_linear` makes the queries, keys and values."""
        qkv = self.norm_linear(x, layer)
        q, k, v = qkv.flatten(1, 2).unflatten(2, (3, HEADS, -1)).permute(2, 1, 3, 0, 4)
        return F.scaled_dot_product_attention(q, k, v).permute(2, 0, 1, 3).reshape(*qkv.shape[:3], -1)

    def token_attention(self, x: Tensor, keys: Tensor, offsets: Tensor, values: Tensor) -> Tensor:
        """Adds to `x` the attention from its layer norm to a few tokens, whose projections are applied.

        Keys and values are [heads, frames, tokens, channels]. `offsets` [heads, frames, tokens] are added to
        the scores.
        """
        normal = F.layer_norm(x, x.shape[-1:], eps=LAYER_NORM_EPS)
        scores = torch.einsum("fyxc,hftc->fhtyx", normal, keys) + offsets.transpose(0, 1)[..., None, None]
        return x + torch.einsum("fhtyx,hftc->fyxc", scores.softmax(dim=2), values)

    def median(self, frames: Tensor) -> Tensor:
        """Returns the median of each 3x3x3 block of uint8 frames, which shortens those three axes by two."""
        n, h, w = (side - 2 for side in frames.shape[:3])
        values = torch.stack(
            [frames[t : t + n, y : y + h, x : x + w] for t, y, x in product(range(3), repeat=3)]
        )
        # The median is found a bit at a time, which is faster than `torch.median` on so short an axis.
        median = torch.zeros_like(values[0])
        for bit in reversed(range(8)):
            trial = median + 2**bit
            median = torch.where((values >= trial).sum(0, dtype=torch.uint8) > 13, trial, median)
        return median


def _joined(x: Tensor, beside: Tensor | None) -> Tensor:
    return x if beside is None else torch.cat([x, beside], dim=-1)
