"""Tests every kernel before the first render, so that one which fails cannot end a render."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from math import prod

import torch
from torch import Tensor

from talkface.pipelines.engines.vexpress.kernels.launch import compile_all
from talkface.pipelines.engines.vexpress.models.ops import HEADS, Ops, Params
from talkface.pipelines.runtime.paths import cache_dir

# These are the channels and the side at each level of a 512 px render, which decide the kernels' variants.
LEVELS = [(320, 64), (640, 32), (1280, 16), (1280, 8)]
VAE_LEVELS = [(512, 64), (256, 128), (128, 512)]
TOLERANCE = 0.05  # This is a relative L2 error. bfloat16's rounding comes to about 0.01.


def verify(ops: Ops, dtype: torch.dtype) -> None:
    """Raises unless the kernels compile here, and agree with PyTorch, or have done so before."""
    kernels = compile_all(lambda: list(Trial(ops, "cuda", dtype)))
    with ThreadPoolExecutor() as pool:  # Triton may build a launcher for each with the C compiler.
        list(pool.map(lambda kernel: kernel.run, kernels))
    what = torch.cuda.get_device_name(), torch.__version__, *sorted(kernel.hash for kernel in kernels)
    passed = cache_dir("triton") / f"passed-{hashlib.sha256(repr(what).encode()).hexdigest()}"
    if not passed.exists():
        compare(ops, dtype)
        passed.touch()


def compare(ops: Ops, dtype: torch.dtype) -> None:
    pairs = zip(Trial(ops, "cuda", dtype), Trial(Ops(), "cuda", dtype))
    errors = [(ours.float() - plain).norm() / plain.float().norm() for ours, plain in pairs]
    if not torch.stack(errors).max() < TOLERANCE:
        raise ArithmeticError("their results are wrong")


class Trial:
    """The results of each kind of work that the networks do, on two frames of seeded noise."""

    def __init__(self, ops: Ops, device: str, dtype: torch.dtype) -> None:
        self.ops, self.device, self.dtype = ops, device, dtype
        self.generator = torch.Generator(device).manual_seed(0) if device != "meta" else None

    def __iter__(self) -> Iterator[Tensor]:
        for width, side in LEVELS:
            yield from self._transformer(x := self._random(2, side, side, width))
            yield from self._convolutions(x)
        for width, side in VAE_LEVELS:
            yield from self._convolutions(self._random(1, side, side, width))
        x, conv = self._random(2, 16, 16, 320), self._layer(320, 320, 3, 3)
        for add in None, x:
            yield self.ops.group_norm(self.ops.conv(x, conv, add=add), self._norm(320), 1e-5, silu=True)
        yield self.ops.median((self._random(3, 18, 18, 3).sigmoid() * 255).to(torch.uint8))

    def _transformer(self, x: Tensor) -> Iterator[Tensor]:
        ops, width = self.ops, x.shape[-1]
        square, gated = self._layer(width, width), self._layer(8 * width, width)
        yield (hidden := ops.group_norm_linear(x, self._norm(width), 1e-6, square))
        q, k, v = ops.norm_linear(hidden, self._layer(3 * width, width)).chunk(3, dim=-1)
        yield (mixed := ops.attention(q, k, v))
        yield (hidden := ops.linear(mixed, square, add=hidden))
        yield ops.norm_linear(hidden, square)
        qkv = self._layer(3 * width, width).weight
        yield ops.temporal_attention(hidden, Params(qkv, self._random(32, 3 * width)))
        keys = self._layer(HEADS * 2 * 5, width + 16).weight.view(HEADS, 2, 5, -1)
        keys[..., :width] -= keys[..., :width].mean(dim=-1, keepdim=True)
        yield (fused := ops.token_attention(hidden, keys[..., :width], keys[..., width], keys[..., :width]))
        for source in hidden, fused:
            yield ops.feed_forward(source, gated, self._layer(width, 5 * width), x)

    def _convolutions(self, x: Tensor) -> Iterator[Tensor]:
        ops, width = self.ops, x.shape[-1]
        norm, conv = self._norm(width), self._layer(width, width, 3, 3)
        for costly in False, True:
            filters = Params(ops.filters(conv.weight.float(), costly).to(self.dtype).contiguous(), conv.bias)
            for add in None, x:
                yield ops.norm_conv(x, norm, 1e-5, filters, add=add)
        for add in None, x:
            yield ops.linear(x, self._layer(width, width), add=add)
        yield ops.linear(x, self._layer(width, 2 * width), beside=x)
        yield ops.upsample(x, Params(self._layer(4 * width, width, 2, 2).weight, conv.bias))

    def _random(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device, dtype=self.dtype)

    def _norm(self, width: int) -> Params:
        return Params(self._random(width), self._random(width))

    def _layer(self, *shape: int) -> Params:
        """Returns a random layer whose weight is centred, as `Weights.after_norm` leaves it."""
        weight = self._random(*shape) / prod(shape[1:]) ** 0.5
        return Params(weight - weight.mean(1, keepdim=True), self._random(shape[0]))
