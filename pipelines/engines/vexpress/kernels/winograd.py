"""Computes a 3x3 convolution in a half or a quarter of the multiplications, by Winograd's F(4, 3).

Every four output pixels in a row need six input pixels. Taken as a polynomial, these are evaluated at 0,
±2/3, ±3/2 and infinity (the points that amplify rounding least). Each of the six planes then needs only a
3x1 convolution, and the four pixels are read back from the six results. Done down the columns too, a patch
of 4 x 4 pixels has 36 planes, and each needs only a matrix product.
"""

# Triton reads a kernel's annotations as its own types.
# mypy: allow-untyped-defs, disable-error-code="assignment,annotation-unchecked"

import torch
import triton
import triton.language as tl
from torch import Tensor

from talkface.pipelines.engines.vexpress.kernels.launch import launch
from talkface.pipelines.engines.vexpress.kernels.norms import COLUMNS, plan_moments, silu, store_moments

A, B = tl.constexpr(2 / 3), tl.constexpr(3 / 2)
# This maps the number of planes to a patch's height and the patches in a block.
SHAPES = {6: (1, 16), 36: (4, 4)}


def filters(weight: Tensor, square: bool) -> Tensor:
    """Transforms a weight [outputs, inputs, 3, 3] to [6, outputs, 3 * inputs].

    For `square` patches, the result is [36, outputs, inputs].
    """
    points = weight.new_tensor([0, A.value, -A.value, B.value, -B.value])
    gaps = (points[:, None] - points).fill_diagonal_(1).prod(dim=1, keepdim=True)
    transform = torch.cat([torch.vander(points, 3, increasing=True) / gaps, weight.new_tensor([[0, 0, 1]])])
    planes = torch.einsum("px,oiyx->poyi", transform, weight)
    return torch.einsum("qy,poyi->pqoi", transform, planes).flatten(0, 1) if square else planes.flatten(2)


@triton.jit
def _evaluate(d):
    even_a, odd_a = d[4] - B * B * d[2], A * (d[3] - B * B * d[1])
    even_b, odd_b = d[4] - A * A * d[2], B * (d[3] - A * A * d[1])
    ends = d[0] - (A * A + B * B) * d[2] + d[4], d[1] - (A * A + B * B) * d[3] + d[5]
    return ends[0], even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, ends[1]


@triton.jit
def _read_back(m):
    sum_a, gap_a, sum_b, gap_b = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    return (
        m[0] + sum_a + sum_b,
        A * gap_a + B * gap_b,
        A * A * sum_a + B * B * sum_b,
        A * A * A * gap_a + B * B * B * gap_b + m[5],
    )


@triton.jit
def _activated(x, y, left, size, affine):
    height, width, channels = size
    inside = (y >= 0) & (y < height) & (left >= 0) & (left < width)
    pixel = tl.load(x + (y * width + left) * channels, inside)
    return tl.where(inside, silu(pixel * affine[0] + affine[1]), 0.0)


@triton.jit
def _row(x, y, left, size, affine):
    return _evaluate([_activated(x, y, left + i, size, affine) for i in (-1, 0, 1, 2, 3, 4)])


@triton.jit(do_not_specialize=["height", "width"])
def _spread(
    x, affine, out, height, width, channels, offset, total,
    TALL: tl.constexpr, M: tl.constexpr, N: tl.constexpr,
):  # fmt: skip
    column, frame = tl.program_id(0) * N + tl.arange(0, N)[None, :], tl.program_id(2).to(tl.int64)
    patch, across = tl.program_id(1) * M + tl.arange(0, M)[:, None], tl.cdiv(width, 4)
    top, left, patches = patch // across * TALL, patch % across * 4, tl.cdiv(height, TALL) * across
    affine += frame * 2 * total + offset + column
    affine, size = (tl.load(affine), tl.load(affine + total)), (height, width, channels)
    x += frame * height * width * channels + column
    if TALL == 1:
        planes = _row(x, top, left, size, affine)
    else:
        rows, planes = [_row(x, top + j, left, size, affine) for j in (-1, 0, 1, 2, 3, 4)], ()
        for i in tl.static_range(6):
            planes += _evaluate([row[i] for row in rows])
    out += (frame * patches + patch) * total + offset + column
    for i in tl.static_range(len(planes)):
        tl.store(out, planes[i], patch < patches)
        out += tl.num_programs(2).to(tl.int64) * patches * total


def spread(sources: list[Tensor], affine: Tensor, planes: int) -> Tensor:
    """Returns the input transform [planes, frames, patches, channels] of `norms.apply` with SiLU."""
    (frames, h, w, _), total, offset = sources[0].shape, affine.shape[-1], 0
    tall, block = SHAPES[planes]
    out = sources[0].new_empty(planes, frames, triton.cdiv(h, tall) * triton.cdiv(w, 4), total)
    for x in sources:
        grid = x.shape[3] // COLUMNS, triton.cdiv(out.shape[2], block), frames
        launch(_spread, grid, x, affine, out, h, w, x.shape[3], offset, total, tall, block, COLUMNS)
        offset += x.shape[3]
    return out


@triton.jit
def _six(planes, stride, valid):
    return [tl.load(planes + i * stride, valid).to(tl.float32) for i in (0, 1, 2, 3, 4, 5)]


@triton.jit(do_not_specialize=["height", "width", "span"])
def _gather(
    planes, bias, add, out, moments, height, width, channels, span,
    TALL: tl.constexpr, M: tl.constexpr, N: tl.constexpr,
):  # fmt: skip
    column, frame = tl.program_id(0) * N + tl.arange(0, N)[None, :], tl.program_id(2).to(tl.int64)
    across, first = tl.cdiv(width, 4), tl.program_id(1) * span
    patches, shift = tl.cdiv(height, TALL) * across, tl.load(bias + column)
    plane = tl.num_programs(2).to(tl.int64) * patches * channels
    sums, squares = tl.zeros((M, N), tl.float32), tl.zeros((M, N), tl.float32)
    for start in range(first, tl.minimum(first + span, patches), M):
        patch = start + tl.arange(0, M)[:, None]
        top, left = patch // across * TALL, patch % across * 4
        source, inside = planes + (frame * patches + patch) * channels + column, patch < patches
        if TALL == 1:
            pixels = _read_back(_six(source, plane, inside))
        else:
            columns = [_read_back(_six(source + 6 * i * plane, plane, inside)) for i in (0, 1, 2, 3, 4, 5)]
            pixels = ()
            for j in tl.static_range(TALL):
                pixels += _read_back([each[j] for each in columns])
        corner, places = ((frame * height + top) * width + left) * channels + column, ()
        for i in tl.static_range(4 * TALL):  # All loads come first, because none may pass a store.
            at = corner + (i // 4 * width + i % 4) * channels
            valid = (top + i // 4 < height) & (left + i % 4 < width)
            block = pixels[i] + shift
            if add is not None:
                block += tl.load(add + at, valid)
            places += ((at, valid, tl.where(valid, block, 0.0)),)
        for i in tl.static_range(4 * TALL):
            at, valid, block = places[i]
            tl.store(out + at, block, valid)
            sums += block
            squares += block * block
    store_moments(moments, sums, squares, column, channels)


def gather(
    planes: Tensor, height: int, width: int, bias: Tensor, add: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Returns the convolution's output, with `bias` and `add` added, and its channel moments."""
    (_, frames, patches, channels), (tall, block) = planes.shape, SHAPES[len(planes)]
    out = planes.new_empty(frames, height, width, channels)
    moments, span = plan_moments(out, patches, 2 * block)
    grid = channels // COLUMNS, moments.shape[1], frames
    launch(
        _gather, grid, planes, bias, add, out, moments, height, width, channels, span, tall, block, COLUMNS
    )
    return out, moments
