"""Uses Gluon, Triton's lower-level language, for the kernels that gain from it on the H100 and H200."""

from torch import Tensor

from talkface.pipelines.engines.vexpress.kernels import (
    attention,
    hopper_attention,
    hopper_feedforward,
    hopper_matmul,
)
from talkface.pipelines.engines.vexpress.kernels.fused import FusedOps
from talkface.pipelines.engines.vexpress.models.ops import HEADS, Params


class HopperOps(FusedOps):
    products = hopper_matmul

    def feed_forward(self, x: Tensor, gated: Params, merged: Params, add: Tensor) -> Tensor:
        if not hopper_feedforward.supports(x):
            return super().feed_forward(x, gated, merged, add)
        out, self.channel_moments[out] = hopper_feedforward.feed_forward(
            x, self.row_moments[x], gated, merged, add
        )
        return out

    def attention(self, q: Tensor, k: Tensor, v: Tensor, heads: int = HEADS) -> Tensor:
        if attention.supports(q, heads):
            return hopper_attention.attention(q, k, v)
        return super().attention(q, k, v, heads)
