"""Computes the networks' matrix products, with the work before and after each done in the same pass.

Triton's blocks are powers of two, so a tile's columns may be in two parts: 128 + 32 divides 320.
"""

# Triton reads a kernel's annotations as its own types.
# mypy: allow-untyped-defs, disable-error-code="assignment,annotation-unchecked"

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from talkface.pipelines.engines.vexpress.kernels.launch import launch
from talkface.pipelines.engines.vexpress.kernels.norms import gelu, row_scale


class Taps(NamedTuple):
    """A convolution: the input is read several times, shifted along its second and third axes."""

    reads: int = 1
    across: int = 1  # There are so many shifts along the third axis for each along the second.
    top: int = 0  # `top` and `left` give the first shift.
    left: int = 0
    gap: int = 0  # This is the distance between shifts along the third axis.


class Tile(NamedTuple):
    """One program's share of a product."""

    rows: int
    columns: int
    more_columns: int
    depth: int  # This is the depth of a block.
    warps: int
    stages: int  # So many blocks are in shared memory at once.


def choose_tile(columns: int, short: bool = False) -> Tile:
    """Returns the fastest tile on an H100 that fits in 99 KB and divides `columns`, a multiple of 64."""
    if columns % 128 == 0:
        return Tile(64 if short else 128, 128, 0, 64, 4, 3)
    return Tile(128, 128, 32, 32, 4, 5) if columns % 160 == 0 else Tile(128, 64, 0, 64, 4, 3)


@triton.jit
def _parts(first, TILE: tl.constexpr):
    """Returns the columns of each part of a tile."""
    parts = (first + tl.arange(0, TILE.columns),)
    if TILE.more_columns > 0:
        parts += (first + TILE.columns + tl.arange(0, TILE.more_columns),)
    return parts


@triton.jit
def _multiply(block, weights, totals, k):
    sums = ()
    for i in tl.static_range(len(totals)):
        sums += (tl.dot(block, tl.load(weights[i] + k).T, totals[i]),)
    return sums


@triton.jit
def _row_scales(moments, parts, rows, each, width, PARTS: tl.constexpr):
    part = tl.arange(0, PARTS)[:, None]
    at = moments + 2 * part * rows + each[None, :]
    sums = tl.sum(tl.load(at, part < parts, 0.0), 0)
    squares = tl.sum(tl.load(at + rows, part < parts, 0.0), 0)
    return row_scale(sums, squares, width)


@triton.jit(do_not_specialize=["pixels", "parts"])
def _linear(
    x, beside, weight, bias, add, out, normalise, moments,
    pixels, parts, x_depth, depth, width, weight_stride, bias_stride,
    TILE: tl.constexpr, PARTS: tl.constexpr, GATED: tl.constexpr, WANTED: tl.constexpr,
):  # fmt: skip
    M: tl.constexpr = TILE.rows
    N: tl.constexpr = (TILE.columns + TILE.more_columns) // (1 + GATED)
    across, frame, rows = width // N, tl.program_id(1), tl.num_programs(1) * pixels
    down, left = tl.program_id(0) // across, tl.program_id(0) % across * N
    pixel, deep = down * M + tl.arange(0, M), tl.arange(0, TILE.depth)[None, :]
    first, read = frame.to(tl.int64) * pixels + down * M, tl.minimum(pixel, pixels - 1) - down * M

    if GATED:  # Values are in the tile's left half, and their gates in its right.
        lane = tl.arange(0, 2 * N)
        columns, outputs = (left + tl.arange(0, N),), (left + lane % N + lane // N * width,)
    else:
        columns = _parts(left, TILE)
        outputs = columns
    weights = [weight + frame * weight_stride + part[:, None] * depth + deep for part in outputs]
    bias, totals = bias + frame * bias_stride, ()
    at, inside = tl.arange(0, M)[:, None] * width, (pixel < pixels)[:, None]
    for i in tl.static_range(len(outputs)):
        # Added at the start, these leave the result in the tensor cores' layout, where rows sum cheaply.
        total = tl.zeros((M, outputs[i].shape[0]), tl.float32)
        if normalise is None:
            total += tl.load(bias + columns[i])[None, :]
        if add is not None:
            total += tl.load(add + first * width + (at + columns[i][None, :]), inside, 0.0)
        totals += (total,)
    x += first * x_depth
    if beside is not None:
        beside += first * (depth - x_depth) - x_depth
    for k in range(0, depth, TILE.depth):
        source, stride = x, x_depth
        if beside is not None:
            source, stride = tl.where(k < x_depth, x, beside), tl.where(k < x_depth, x_depth, depth - x_depth)
        totals = _multiply(tl.load(source + k + (read[:, None] * stride + deep)), weights, totals, k)

    if normalise is not None:
        scales = _row_scales(normalise + first, parts, rows, read, depth, PARTS)[:, None]
    sums, squares = tl.zeros((M,), tl.float32), tl.zeros((M,), tl.float32)
    for i in tl.static_range(len(totals)):
        total, column = totals[i], columns[i][None, :]
        if GATED:
            value, gate = (total * scales).reshape(M, 2, N).permute(0, 2, 1).split()
            total = (value + tl.load(bias + column)) * gelu(gate + tl.load(bias + width + column))
        elif normalise is not None:
            total = total * scales + tl.load(bias + column)
        tl.store(out + first * width + (at + column), total, inside)
        if WANTED == "rows":
            sums, squares = sums + tl.sum(total, 1), squares + tl.sum(total * total, 1)
        if WANTED == "channels":
            target = moments + (frame * tl.cdiv(pixels, M) + down) * 2 * width + columns[i]
            tl.store(target, tl.sum(total, 0))
            tl.store(target + width, tl.sum(total * total, 0))
    if WANTED == "rows":
        moments += left // N * 2 * rows + frame * pixels + pixel
        tl.store(moments, sums, pixel < pixels)
        tl.store(moments + rows, squares, pixel < pixels)


def linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    *,
    beside: Tensor | None = None,
    add: Tensor | None = None,
    normalise: Tensor | None = None,
    wanted: str = "",
    gated: bool = False,
) -> tuple[Tensor, Tensor]:
    """Returns `Ops.linear`, and the result's moments by "rows" or "channels", if they are `wanted`.

    `normalise` takes the row moments of `x`, to apply its layer norm. A `gated` layer is GEGLU's.
    Each frame may have a weight and a bias of its own. Channel moments need frames of whole tiles.
    """
    width, depth = weight.shape[-2] // (1 + gated), weight.shape[-1]
    out = x.new_empty(*x.shape[:3], width)
    rows, by_frame = x.shape[:3].numel(), weight.ndim == 3 or bias.ndim == 2 or wanted == "channels"
    frames = len(x) if by_frame else 1  # Otherwise a tile may span frames.
    tile = choose_tile(weight.shape[-2], short=by_frame and rows // frames <= 64)
    down = triton.cdiv(rows // frames, tile.rows)
    across = weight.shape[-2] // (tile.columns + tile.more_columns)
    shapes = {"rows": (across, 2, rows), "channels": (frames, down, 2, width)}
    moments = x.new_empty(shapes.get(wanted, 1), dtype=torch.float32)
    parts = 0 if normalise is None else len(normalise)
    launch(
        _linear, (down * across, frames), x, beside, weight, bias, add, out, normalise, moments,
        rows // frames, parts, x.shape[3], depth, width,
        weight.stride(0) * (weight.ndim == 3), bias.stride(0) * (bias.ndim == 2),
        tile, max(triton.next_power_of_2(parts), 4), gated, wanted,
        num_warps=tile.warps, num_stages=tile.stages,
    )  # fmt: skip
    return out, moments


@triton.jit(do_not_specialize=["planes", "lines", "rows", "top", "left", "gap"])
def _convolve(
    x, weight, bias, out, planes, lines, rows, depth, width, plane_stride, line_stride, row_stride,
    top, left, gap, READS: tl.constexpr, ACROSS: tl.constexpr, TILE: tl.constexpr,
):  # fmt: skip
    M: tl.constexpr = TILE.rows
    N: tl.constexpr = TILE.columns + TILE.more_columns
    first, matrix = tl.program_id(0) // (width // N) * M, tl.program_id(1)
    columns, deep = _parts(tl.program_id(0) % (width // N) * N, TILE), tl.arange(0, TILE.depth)[None, :]
    each = first + tl.arange(0, M)[:, None]
    plane, line, row = each // (lines * rows), each // rows % lines, each % rows
    x += (matrix.to(tl.int64) * planes * lines * rows + first) * depth
    at = tl.arange(0, M)[:, None] * depth + deep
    weight += matrix * width * READS * depth
    weights = [weight + part[:, None] * READS * depth + deep for part in columns]
    totals = [tl.zeros((M, part.shape[0]), tl.float32) for part in columns]
    inside = tl.zeros_like(each)  # This has one bit for each tap.
    for i in tl.static_range(READS):
        y, along = line + top + i // ACROSS, row + left + i % ACROSS * gap
        valid = (plane < planes) & (y >= 0) & (y < lines) & (along >= 0) & (along < rows)
        inside |= valid.to(tl.int32) << i
    for step in range(READS * depth // TILE.depth):
        tap, k = step % READS, step // READS * TILE.depth
        shift = (top + tap // ACROSS) * rows + left + tap % ACROSS * gap
        block = tl.load(x + (shift * depth + k) + at, inside & (1 << tap) != 0, 0.0)
        totals = _multiply(block, weights, totals, tap * depth + k)
    out += (matrix * planes + plane).to(tl.int64) * plane_stride + (line * line_stride + row * row_stride)
    for i in tl.static_range(len(totals)):
        total, column = totals[i], columns[i][None, :]
        if bias is not None:
            total += tl.load(bias + column)
        tl.store(out + column, total, plane < planes)


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, taps: Taps, out: Tensor) -> None:
    """Convolves `x` [planes, lines, rows, depth] with `weight` [1 or planes, width, taps * depth]."""
    (planes, lines, rows, depth), (matrices, width, _) = x.shape, weight.shape
    tile = choose_tile(width)
    down = triton.cdiv(planes // matrices * lines * rows, tile.rows)
    across = width // (tile.columns + tile.more_columns)
    launch(
        _convolve, (down * across, matrices), x, weight, bias, out,
        planes // matrices, lines, rows, depth, width, *out.stride()[:3],
        taps.top, taps.left, taps.gap, taps.reads, taps.across,
        tile, num_warps=tile.warps, num_stages=tile.stages,
    )  # fmt: skip
