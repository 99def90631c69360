"""For the H100 and H200: our own products and attention too, in Gluon, Triton's lower-level language."""

from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from talkface.pipelines.engines.vexpress.kernels import (
    hopper_attention,
    hopper_feedforward,
    hopper_temporal,
    winograd,
)
from talkface.pipelines.engines.vexpress.kernels.fused import FusedOps
from talkface.pipelines.engines.vexpress.kernels.hopper_matmul import Taps, convolve, linear
from talkface.pipelines.engines.vexpress.ops import HEADS, Layer


class HopperOps(FusedOps):
    def linear(
        self, x: Tensor, layer: Layer, beside: Tensor | None = None, add: Tensor | None = None
    ) -> Tensor:
        # In these networks, layer norms follow layers with one input, and group norms a transformer's last.
        if beside is None:
            out, self.row_moments[out] = linear(x, *layer, add=add, wanted="rows")
        elif add is not None and x.shape[1] * x.shape[2] % 128 == 0:
            out, self.channel_moments[out] = linear(x, *layer, beside=beside, add=add, wanted="channels")
        else:
            out, _ = linear(x, *layer, beside=beside, add=add)
        return out

    def norm_linear(self, x: Tensor, layer: Layer) -> Tensor:
        return linear(x, *layer, normalise=self.row_moments[x])[0]

    def norm_geglu(self, x: Tensor, layer: Layer) -> Tensor:
        return linear(x, *layer, normalise=self.row_moments[x], gated=True)[0]

    def feed_forward(self, x: Tensor, gated: Layer, merged: Layer, add: Tensor) -> Tensor:
        if not hopper_feedforward.suits(x):
            return super().feed_forward(x, gated, merged, add)
        out, self.channel_moments[out] = hopper_feedforward.feed_forward(
            x, self.row_moments[x], gated, merged, add
        )
        return out

    def group_norm_linear(self, x: Tensor, norm: Layer, eps: float, layer: Layer) -> Tensor:
        pixels = x.shape[1] * x.shape[2]
        if pixels % 128 or pixels < 4 * len(layer.bias):
            return super().group_norm_linear(x, norm, eps, layer)
        # The weights are much smaller than a frame, so scale a copy of them for each frame instead.
        scale, shift = self._affine(x, norm, eps, None)[1].unbind(1)
        weight = torch.mul(layer.weight, scale[:, None], out=x.new_empty(len(x), *layer.weight.shape))
        return self.linear(x, Layer(weight, F.linear(shift.to(x.dtype), *layer)))

    def temporal_attention(self, x: Tensor, layer: Layer) -> Tensor:
        if hopper_temporal.suits(x):
            return hopper_temporal.temporal_attention(x, self.row_moments[x], layer)
        return super().temporal_attention(x, layer)

    def filters(self, weight: Tensor, costly: bool) -> Tensor:
        return winograd.filters(weight, square=costly)

    def norm_conv(
        self,
        x: Tensor,
        norm: Layer,
        eps: float,
        layer: Layer,
        beside: Tensor | None = None,
        add: Tensor | None = None,
    ) -> Tensor:
        _, height, width, _ = x.shape
        planes = winograd.spread(*self._affine(x, norm, eps, beside), len(layer.weight))
        results = x.new_empty(*planes.shape[:3], len(layer.bias))
        if layer.weight.shape[2] == planes.shape[3]:
            convolve(
                planes.flatten(1, 2)[:, None], layer.weight, None, Taps(), results.flatten(1, 2)[:, None]
            )
        else:
            across = planes.shape[2] // height  # so far apart lie the patches above and below
            convolve(planes, layer.weight, None, Taps(reads=3, across=3, left=-across, gap=across), results)
        out, self.channel_moments[out] = winograd.gather(results, height, width, layer.bias, add)
        return out

    def upsample(self, x: Tensor, layer: Layer) -> Tensor:
        out = x.new_empty(len(x), 2 * x.shape[1], 2 * x.shape[2], len(layer.bias))
        weights = layer.weight.permute(0, 2, 3, 1).reshape(4, 1, len(layer.bias), -1)
        for (row, column), weight in zip(product(range(2), repeat=2), weights):
            taps = Taps(reads=4, across=2, top=row - 1, left=column - 1, gap=1)
            convolve(x, weight, layer.bias, taps, out[:, row::2, column::2])
        return out

    def attention(self, q: Tensor, k: Tensor, v: Tensor, heads: int = HEADS) -> Tensor:
        if hopper_attention.suits(q, heads):
            return hopper_attention.attention(q, k, v)
        return super().attention(q, k, v, heads)
