"""Fuses the passes between PyTorch's matrix products, for older GPUs whose tensor cores Triton cannot use."""

import torch.nn.functional as F
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from talkface.pipelines.engines.vexpress.kernels import attention, median, norms
from talkface.pipelines.engines.vexpress.models.ops import Ops, Params


class BasicOps(Ops):
    def __init__(self, low_memory: bool = False) -> None:
        self.low_memory = low_memory
        # The kernel that writes a tensor leaves these statistics for the norm that will read it.
        self.channel_moments, self.row_moments = WeakTensorKeyDictionary(), WeakTensorKeyDictionary()

    def group_norm(
        self, x: Tensor, norm: Params, eps: float, silu: bool, beside: Tensor | None = None
    ) -> Tensor:
        return norms.apply(*self._affine(x, norm, eps, beside), silu)

    def conv(self, x: Tensor, layer: Params, stride: int = 1, add: Tensor | None = None) -> Tensor:
        if len(layer.bias) % norms.COLUMNS:
            return super().conv(x, layer, stride, add)
        out = F.conv2d(x.permute(0, 3, 1, 2), layer.weight, None, stride, padding=1)
        out = out.permute(0, 2, 3, 1).contiguous()
        self.channel_moments[out] = norms.shift(out, layer.bias, add)
        return out

    def temporal_attention(self, x: Tensor, layer: Params) -> Tensor:
        return attention.temporal(self.norm_linear(x, layer))

    def token_attention(self, x: Tensor, keys: Tensor, offsets: Tensor, values: Tensor) -> Tensor:
        out, self.row_moments[out] = attention.tokens(x, keys, offsets, values)
        return out

    def median(self, frames: Tensor) -> Tensor:
        return median.median(frames)

    def _affine(
        self, x: Tensor, norm: Params, eps: float, beside: Tensor | None
    ) -> tuple[list[Tensor], Tensor]:
        sources = [x] if beside is None else [x, beside]
        moments = [self.channel_moments[t] if t in self.channel_moments else norms.shift(t) for t in sources]
        return sources, norms.affine(moments, x.shape[1] * x.shape[2], norm, eps)
