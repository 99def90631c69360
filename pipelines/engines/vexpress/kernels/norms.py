"""Computes norms and other memory-bound passes. Tensors are contiguous, and widths are multiples of 64.

A norm's statistics are kept as partial sums and sums of squares, so that the kernel which writes a tensor
can gather them on the way. These moments are [frames, parts, 2, channels] for a group norm, and
[parts, 2, pixels] for a layer norm.
"""

# Triton reads a kernel's annotations as its own types.
# mypy: allow-untyped-defs

import torch
import triton
import triton.language as tl
from torch import Tensor

from talkface.pipelines.engines.vexpress.kernels.launch import launch
from talkface.pipelines.engines.vexpress.models.ops import GROUPS, LAYER_NORM_EPS, Params

ROWS, COLUMNS = 64, 64  # A block has so many rows and columns.
# A part of a frame's channel moments has at least PART_ROWS rows, and there are about MAX_PARTS at most.
PART_ROWS, MAX_PARTS = 256, 256
EPS = tl.constexpr(LAYER_NORM_EPS)


def plan_moments(x: Tensor, rows: int, min_rows: int) -> tuple[Tensor, int]:
    """Allocates the channel moments of `x`, and returns them with the number of rows in each part."""
    span = max(min_rows, triton.next_power_of_2(rows) // MAX_PARTS)
    return x.new_empty(len(x), triton.cdiv(rows, span), 2, x.shape[-1], dtype=torch.float32), span


@triton.jit
def store_moments(moments, sums, squares, column, width):
    """Stores one program's moments, in a grid of [column blocks, parts, frames]."""
    moments += (tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)) * 2 * width + column
    tl.store(moments, tl.sum(sums, 0, keep_dims=True))
    tl.store(moments + width, tl.sum(squares, 0, keep_dims=True))


@triton.jit(do_not_specialize=["pixels"])
def _shift(x, bias, add, moments, pixels, width, span, N: tl.constexpr):
    column, first = tl.program_id(0) * N + tl.arange(0, N)[None, :], tl.program_id(1) * span
    frame = tl.program_id(2).to(tl.int64) * pixels * width
    sums, squares = tl.zeros((32, N), tl.float32), tl.zeros((32, N), tl.float32)
    for start in tl.range(first, tl.minimum(first + span, pixels), 32, num_stages=3):
        row = start + tl.arange(0, 32)[:, None]
        at = frame + row * width + column
        block = tl.load(x + at, row < pixels, 0.0).to(tl.float32)
        if add is not None:
            block += tl.load(add + at, row < pixels, 0.0)
        if bias is not None:
            block = tl.where(row < pixels, block + tl.load(bias + column), 0.0)
            tl.store(x + at, block, row < pixels)
        sums += block
        squares += block * block
    store_moments(moments, sums, squares, column, width)


def shift(x: Tensor, bias: Tensor | None = None, add: Tensor | None = None) -> Tensor:
    """Adds `bias` and `add` to `x` in place, if given, and returns its channel moments."""
    pixels, width = x.shape[1] * x.shape[2], x.shape[3]
    moments, span = plan_moments(x, pixels, PART_ROWS)
    grid = width // COLUMNS, moments.shape[1], len(x)
    launch(_shift, grid, x, bias, add, moments, pixels, width, span, COLUMNS)
    return moments


@triton.jit
def _group_sums(moments, parts, width, column, inside, P: tl.constexpr):
    inside &= (column >= 0) & (column < width)
    sums, squares = tl.zeros((P, column.shape[1]), tl.float32), tl.zeros((P, column.shape[1]), tl.float32)
    for first in range(0, parts, P):
        part = first + tl.arange(0, P)[:, None]
        at = moments + (tl.program_id(1) * parts + part) * 2 * width + column
        sums += tl.load(at, inside & (part < parts), 0.0)
        squares += tl.load(at + width, inside & (part < parts), 0.0)
    return tl.sum(sums), tl.sum(squares)


@triton.jit(do_not_specialize=["parts", "more_parts", "size", "pixels"])
def _affine(moments, more, weight, bias, out, parts, more_parts, width, size, pixels, eps, N: tl.constexpr):
    total, inside = size * tl.num_programs(0), tl.arange(0, N)[None, :] < size
    column = tl.program_id(0) * size + tl.arange(0, N)[None, :]
    sums, squares = _group_sums(moments, parts, width, column, inside, max(1024 // N, 16))
    more_sums, more_squares = _group_sums(
        more, more_parts, total - width, column - width, inside, max(1024 // N, 16)
    )
    mean = (sums + more_sums) / (size * pixels)
    variance = tl.maximum((squares + more_squares) / (size * pixels) - mean * mean, 0)
    scale = tl.load(weight + column, inside) * tl.rsqrt(variance + eps)
    out += tl.program_id(1) * 2 * total + column
    tl.store(out, scale, inside)
    tl.store(out + total, tl.load(bias + column, inside) - mean * scale, inside)


def affine(moments: list[Tensor], pixels: int, norm: Params, eps: float) -> Tensor:
    """Returns a group norm's scale and shift [frames, 2, channels] from one or two tensors' moments."""
    (frames, parts, _, width), size = moments[0].shape, len(norm.weight) // GROUPS
    out, more_parts = moments[0].new_empty(frames, 2, len(norm.weight)), sum(m.shape[1] for m in moments[1:])
    launch(
        _affine, (GROUPS, frames), moments[0], moments[-1], *norm, out,
        parts, more_parts, width, size, pixels, eps, 16 if size <= 16 else 128,
    )  # fmt: skip
    return out


@triton.jit
def row_scale(sums, squares, width):
    """Returns one over a row's standard deviation, all that `Weights.after_norm` leaves of a norm."""
    return tl.rsqrt(tl.maximum(squares - sums * sums / width, 0.0) / width + EPS)


@triton.jit
def tanh(x):
    """Computes tanh in one instruction, as accurately as float16 holds it."""
    return tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [x], tl.float32, True, 1)


@triton.jit
def silu(x):
    half = 0.5 * x
    return half * tanh(half) + half


@triton.jit
def gelu(x):
    # The normal CDF is taken as tanh of an odd polynomial, fitted to within 3e-5 of the exact GELU.
    square = tl.minimum(x * x, 50.0)
    inner = x * (0.797507 + square * (0.0370057 - square * 0.000351516))
    return 0.5 * x * tanh(inner) + 0.5 * x


@triton.jit(do_not_specialize=["pixels"])
def _apply(
    x, affine, out, pixels, width, offset, total, SILU: tl.constexpr, M: tl.constexpr, N: tl.constexpr
):
    column, frame = tl.program_id(0) * N + tl.arange(0, N)[None, :], tl.program_id(2).to(tl.int64)
    row = tl.program_id(1) * M + tl.arange(0, M)[:, None]
    affine += frame * 2 * total + offset + column
    block = tl.load(x + frame * pixels * width + (row * width + column), row < pixels)
    block = block * tl.load(affine) + tl.load(affine + total)
    out += frame * pixels * total + (row * total + offset + column)
    tl.store(out, silu(block) if SILU else block, row < pixels)


def apply(sources: list[Tensor], affine: Tensor, activate: bool) -> Tensor:
    """Concatenates, scales and shifts the sources, and then applies SiLU if `activate` is set."""
    (frames, h, w, _), total, offset = sources[0].shape, affine.shape[-1], 0
    out = sources[0].new_empty(frames, h, w, total)
    for x in sources:
        grid = x.shape[3] // COLUMNS, triton.cdiv(h * w, ROWS), frames
        launch(_apply, grid, x, affine, out, h * w, x.shape[3], offset, total, activate, ROWS, COLUMNS)
        offset += x.shape[3]
    return out
