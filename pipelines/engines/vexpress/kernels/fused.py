"""Uses Triton, cuBLAS and cuDNN within 99 KB of shared memory, for the RTX 30 series, the A100 and later."""

from itertools import product
from types import ModuleType

import torch
import torch.nn.functional as F
from torch import Tensor

from talkface.pipelines.engines.vexpress.kernels import attention, matmul, winograd
from talkface.pipelines.engines.vexpress.kernels.basic import BasicOps
from talkface.pipelines.engines.vexpress.kernels.matmul import Taps
from talkface.pipelines.engines.vexpress.models.ops import HEADS, Params

TILE_ROWS = 128  # Frames of whole tiles can have their own weights and moments at no cost.


class FusedOps(BasicOps):
    products: ModuleType = matmul

    def linear(
        self, x: Tensor, layer: Params, beside: Tensor | None = None, add: Tensor | None = None
    ) -> Tensor:
        linear = self.products.linear
        # In these networks, layer norms follow layers with one input, and group norms a transformer's last.
        if beside is None:
            out, self.row_moments[out] = linear(x, *layer, add=add, wanted="rows")
        elif add is not None and x.shape[1] * x.shape[2] % TILE_ROWS == 0:
            out, self.channel_moments[out] = linear(x, *layer, beside=beside, add=add, wanted="channels")
        else:
            out, _ = linear(x, *layer, beside=beside, add=add)
        return out

    def norm_linear(self, x: Tensor, layer: Params) -> Tensor:
        return self.products.linear(x, *layer, normalise=self.row_moments[x])[0]

    def norm_geglu(self, x: Tensor, layer: Params) -> Tensor:
        return self.products.linear(x, *layer, normalise=self.row_moments[x], gated=True)[0]

    def group_norm_linear(self, x: Tensor, norm: Params, eps: float, layer: Params) -> Tensor:
        pixels = x.shape[1] * x.shape[2]
        if pixels % TILE_ROWS or pixels < 4 * len(layer.bias):
            return super().group_norm_linear(x, norm, eps, layer)
        # The weights are much smaller than a frame, so scale a copy of them for each frame instead.
        scale, shift = self._affine(x, norm, eps, None)[1].unbind(1)
        weight = torch.mul(layer.weight, scale[:, None], out=x.new_empty(len(x), *layer.weight.shape))
        return self.linear(x, Params(weight, F.linear(shift.to(x.dtype), *layer)))

    def filters(self, weight: Tensor, costly: bool) -> Tensor:
        return weight if self.low_memory else winograd.filters(weight, square=costly)

    def norm_conv(
        self,
        x: Tensor,
        norm: Params,
        eps: float,
        layer: Params,
        beside: Tensor | None = None,
        add: Tensor | None = None,
    ) -> Tensor:
        if self.low_memory:
            return super().norm_conv(x, norm, eps, layer, beside, add)
        _, height, width, _ = x.shape
        planes = winograd.spread(*self._affine(x, norm, eps, beside), len(layer.weight))
        results = x.new_empty(*planes.shape[:3], len(layer.bias))
        if layer.weight.shape[2] == planes.shape[3]:
            torch.bmm(planes.flatten(1, 2), layer.weight.mT, out=results.flatten(1, 2))
        else:
            across = planes.shape[2] // height  # The patches above and below are this far apart.
            taps = Taps(reads=3, across=3, left=-across, gap=across)
            self.products.convolve(planes, layer.weight, None, taps, results)
        del planes  # This is the largest tensor of a step.
        out, self.channel_moments[out] = winograd.gather(results, height, width, layer.bias, add)
        return out

    def upsample(self, x: Tensor, layer: Params) -> Tensor:
        out = x.new_empty(len(x), 2 * x.shape[1], 2 * x.shape[2], len(layer.bias))
        weights = layer.weight.permute(0, 2, 3, 1).reshape(4, 1, len(layer.bias), -1)
        for (row, column), weight in zip(product(range(2), repeat=2), weights):
            taps = Taps(reads=4, across=2, top=row - 1, left=column - 1, gap=1)
            self.products.convolve(x, weight, layer.bias, taps, out[:, row::2, column::2])
        return out

    def attention(self, q: Tensor, k: Tensor, v: Tensor, heads: int = HEADS) -> Tensor:
        return (
            attention.spatial(q, k, v) if attention.supports(q, heads) else super().attention(q, k, v, heads)
        )
