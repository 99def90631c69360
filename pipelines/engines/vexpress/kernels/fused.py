"""For any recent NVIDIA card: PyTorch's products, with the passes between them fused in Triton."""

from collections.abc import Iterator
from typing import Self

import torch
import torch.nn.functional as F
import triton
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from talkface.pipelines.engines.vexpress.kernels import attention, median, norms
from talkface.pipelines.engines.vexpress.ops import Layer, Ops
from talkface.pipelines.runtime.paths import cache_dir


class FusedOps(Ops):
    def __init__(self) -> None:
        # What the kernel that wrote a tensor left for the norm that will read it.
        self.channel_moments, self.row_moments = WeakTensorKeyDictionary(), WeakTensorKeyDictionary()

    @classmethod
    def proven(cls, dtype: torch.dtype) -> Self:
        """Raises unless the kernels compile here, and agree with PyTorch."""
        triton.knobs.cache.dir = str(cache_dir("triton"))
        ops = cls()
        for ours, plain in zip(_trial(ops, dtype), _trial(Ops(), dtype)):
            torch.testing.assert_close(ours, plain, rtol=0.05, atol=0.05, msg="their results are wrong")
        return ops

    def norm_geglu(self, x: Tensor, layer: Layer) -> Tensor:
        return norms.geglu(self.norm_linear(x, layer))

    def group_norm(
        self, x: Tensor, norm: Layer, eps: float, silu: bool, beside: Tensor | None = None
    ) -> Tensor:
        return norms.apply(*self._affine(x, norm, eps, beside), silu)

    def conv(self, x: Tensor, layer: Layer, stride: int = 1, add: Tensor | None = None) -> Tensor:
        if len(layer.bias) % norms.COLUMNS:
            return super().conv(x, layer, stride, add)
        out = F.conv2d(x.permute(0, 3, 1, 2), layer.weight, None, stride, padding=1)
        out = out.permute(0, 2, 3, 1).contiguous()
        self.channel_moments[out] = norms.shift(out, layer.bias, add)
        return out

    def temporal_attention(self, x: Tensor, layer: Layer) -> Tensor:
        return attention.temporal(self.norm_linear(x, layer))

    def token_attention(self, x: Tensor, keys: Tensor, offsets: Tensor, values: Tensor) -> Tensor:
        out, self.row_moments[out] = attention.tokens(x, keys, offsets, values)
        return out

    def median(self, frames: Tensor) -> Tensor:
        return median.median(frames)

    def _affine(
        self, x: Tensor, norm: Layer, eps: float, beside: Tensor | None
    ) -> tuple[list[Tensor], Tensor]:
        sources = [x] if beside is None else [x, beside]
        moments = [self.channel_moments[t] if t in self.channel_moments else norms.shift(t) for t in sources]
        return sources, norms.affine(moments, x.shape[1] * x.shape[2], norm, eps)


def _trial(ops: Ops, dtype: torch.dtype) -> Iterator[Tensor]:
    """A little of each kind of work, at the real width, so that what it compiles is used again."""
    generator = torch.Generator("cuda").manual_seed(0)

    def random(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator, device="cuda", dtype=dtype)

    def layer(width: int, depth: int, *frames: int) -> Layer:
        weight = random(width, depth) / depth**0.5
        return Layer(weight - weight.mean(1, keepdim=True), random(*frames, width))

    q, k, v = random(24, 16, 16, 960).chunk(3, dim=-1)
    yield (x := ops.attention(q, k, v))
    yield (hidden := ops.linear(8 * x, layer(320, 320)))
    yield ops.temporal_attention(hidden, layer(960, 320, 32))
    yield ops.feed_forward(hidden, layer(2560, 320), layer(320, 1600), x)
