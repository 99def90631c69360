"""A 3x3 convolution in half the multiplications, by Winograd's F(4, 3) along each row.

Every quad of output pixels needs six input pixels. Taken as a polynomial, these are evaluated at 0, ±2/3,
±3/2 and infinity (the points that amplify rounding least). Each of the six planes then needs only a 3x1
convolution, and the quad is read back from the six results.
"""

# Triton reads a kernel's annotations as its own types.
# mypy: allow-untyped-defs, disable-error-code="assignment,annotation-unchecked"

import torch
import triton
import triton.language as tl
from torch import Tensor

from talkface.pipelines.engines.vexpress.kernels.norms import COLUMNS, plan_moments, silu, store_moments

A, B = tl.constexpr(2 / 3), tl.constexpr(3 / 2)
QUADS = 16  # in a block


def filters(weight: Tensor) -> Tensor:
    """[outputs, inputs, 3, 3] -> [6, outputs, 3 * inputs]"""
    points = weight.new_tensor([0, A.value, -A.value, B.value, -B.value])
    gaps = (points[:, None] - points).fill_diagonal_(1).prod(dim=1, keepdim=True)
    transform = torch.cat([torch.vander(points, 3, increasing=True) / gaps, weight.new_tensor([[0, 0, 1]])])
    return torch.einsum("px,oiyx->poyi", transform, weight).flatten(2)


@triton.jit
def _activated(x, at, width, channels, valid, scale, shift):
    valid &= (at >= 0) & (at < width)
    return tl.where(valid, silu(tl.load(x + at * channels, valid) * scale + shift), 0.0)


@triton.jit(do_not_specialize=["height", "width"])
def _spread(x, affine, out, height, width, channels, offset, total, M: tl.constexpr, N: tl.constexpr):
    column, frame = tl.program_id(0) * N + tl.arange(0, N)[None, :], tl.program_id(2).to(tl.int64)
    quad, across = tl.program_id(1) * M + tl.arange(0, M)[:, None], tl.cdiv(width, 4)
    valid, left = quad < height * across, quad % across * 4
    affine += frame * 2 * total + offset + column
    scale, shift = tl.load(affine), tl.load(affine + total)
    x += (frame * height + quad // across) * width * channels + column
    d = [_activated(x, left + i, width, channels, valid, scale, shift) for i in (-1, 0, 1, 2, 3, 4)]
    even_a, odd_a = d[4] - B * B * d[2], A * (d[3] - B * B * d[1])
    even_b, odd_b = d[4] - A * A * d[2], B * (d[3] - A * A * d[1])
    ends = d[0] - (A * A + B * B) * d[2] + d[4], d[1] - (A * A + B * B) * d[3] + d[5]
    planes = ends[0], even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, ends[1]
    out += (frame * height * across + quad) * total + offset + column
    for i in tl.static_range(6):
        tl.store(out + i * tl.num_programs(2).to(tl.int64) * height * across * total, planes[i], valid)


def spread(sources: list[Tensor], affine: Tensor) -> Tensor:
    """The planes [6, frames, quads, channels] of what `norms.apply` would give, with SiLU."""
    (frames, h, w, _), total, offset = sources[0].shape, affine.shape[-1], 0
    out = sources[0].new_empty(6, frames, h * triton.cdiv(w, 4), total)
    for x in sources:
        grid = x.shape[3] // COLUMNS, triton.cdiv(out.shape[2], QUADS), frames
        _spread[grid](x, affine, out, h, w, x.shape[3], offset, total, QUADS, COLUMNS)
        offset += x.shape[3]
    return out


@triton.jit(do_not_specialize=["height", "width"])
def _gather(planes, bias, add, out, moments, height, width, channels, span, M: tl.constexpr, N: tl.constexpr):
    column, frame = tl.program_id(0) * N + tl.arange(0, N)[None, :], tl.program_id(2).to(tl.int64)
    across, first = tl.cdiv(width, 4), tl.program_id(1) * span
    quads, shift = height * across, tl.load(bias + column)
    plane = tl.num_programs(2).to(tl.int64) * quads * channels
    sums, squares = tl.zeros((M, N), tl.float32), tl.zeros((M, N), tl.float32)
    for start in range(first, tl.minimum(first + span, quads), M):
        quad = start + tl.arange(0, M)[:, None]
        source, left = planes + (frame * quads + quad) * channels + column, quad % across * 4
        at = ((frame * height + quad // across) * width + left) * channels + column
        valid = [(quad < quads) & (left + i < width) for i in (0, 1, 2, 3)]
        m = [tl.load(source + i * plane, quad < quads).to(tl.float32) for i in (0, 1, 2, 3, 4, 5)]
        sum_a, gap_a, sum_b, gap_b = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
        pixels = (
            m[0] + sum_a + sum_b,
            A * gap_a + B * gap_b,
            A * A * sum_a + B * B * sum_b,
            A * A * A * gap_a + B * B * B * gap_b + m[5],
        )
        if add is not None:
            pixels = [pixels[i] + tl.load(add + at + i * channels, valid[i]) for i in (0, 1, 2, 3)]
        for i in tl.static_range(4):
            block = tl.where(valid[i], pixels[i] + shift, 0.0)
            tl.store(out + at + i * channels, block, valid[i])
            sums += block
            squares += block * block
    store_moments(moments, sums, squares, column, channels)


def gather(
    planes: Tensor, height: int, width: int, bias: Tensor, add: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The convolution's output, with `bias` and `add`, and its channel moments."""
    _, frames, quads, channels = planes.shape
    out = planes.new_empty(frames, height, width, channels)
    moments, span = plan_moments(out, quads, 2 * QUADS)
    grid = channels // COLUMNS, moments.shape[1], frames
    _gather[grid](planes, bias, add, out, moments, height, width, channels, span, QUADS, COLUMNS)
    return out, moments
