"""For the H100 and H200: our own products and attention too, in Gluon, Triton's lower-level language."""

from itertools import product

from torch import Tensor

from talkface.pipelines.engines.vexpress.kernels import hopper_attention, winograd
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
        return self.norm_linear(x, Layer(layer.weight.unflatten(0, (2, -1)), layer.bias))

    def filters(self, weight: Tensor) -> Tensor:
        return winograd.filters(weight)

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
        planes = winograd.spread(*self._affine(x, norm, eps, beside))
        across = planes.shape[2] // height  # so far apart lie the quads above and below
        taps = Taps(reads=3, across=3, left=-across, gap=across)
        planes = convolve(planes, layer.weight, None, taps, x.new_empty(*planes.shape[:3], len(layer.bias)))
        out, self.channel_moments[out] = winograd.gather(planes, height, width, layer.bias, add)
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
