"""Computes a transformer's feed-forward at 320 channels, whose hidden layer never leaves the registers.

One program stays on each multiprocessor. Two teams of four warps each hold 64 rows, and a warp streams all
the weights past them. Everything is cut into blocks of 64 x 64, and five blocks make a strip.
"""

# Triton reads a kernel's annotations as its own types.
# mypy: allow-untyped-defs, disable-error-code="assignment,annotation-unchecked"

import torch
import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from talkface.pipelines.engines.vexpress.kernels.launch import launch
from talkface.pipelines.engines.vexpress.kernels.norms import gelu
from talkface.pipelines.engines.vexpress.kernels.rings import (
    BLOCK,
    STRIP,
    WIDTH,
    accumulator,
    arrive,
    barriers,
    describe,
    fetch_strip,
    operand,
    programs,
    publish,
    shared_blocks,
    wait_empty,
    wait_full,
)
from talkface.pipelines.engines.vexpress.kernels.tiles import (
    channel_moments,
    halves,
    joined,
    packed,
    row_scales,
)
from talkface.pipelines.engines.vexpress.models.ops import Params

MIDDLE, HALF = gl.constexpr(4 * WIDTH.value), gl.constexpr(BLOCK.value // 2)
TEAMS, STAGES = gl.constexpr(2), gl.constexpr(3)


@gluon.jit
def _send(ring, count, weight, row, column, DOWN: gl.constexpr):
    """Copies into the ring a strip of `weight`, which runs down its outputs or along its inputs."""
    blocks, full, empty = ring
    slot = count % STAGES
    wait_empty(empty, count)
    mbarrier.expect(full.index(slot), STRIP * weight.block_type.nbytes)
    for i in gl.static_range(STRIP):
        at = [2 * i, row, column] if DOWN else [0, row, i * BLOCK]
        tma.async_copy_global_to_shared(weight, at, full.index(slot), blocks.index(slot * STRIP + i))
    return count + 1


@gluon.jit
def _fetch(gated, merged, ring, rows):
    """Fetches the weights in the order that `_team` uses them."""
    count = 0
    for _ in range(gl.program_id(0), gl.cdiv(rows, TEAMS * BLOCK), gl.num_programs(0)):
        for column in range(MIDDLE, MIDDLE + WIDTH, BLOCK):
            count = _send(ring, count, merged, 0, column, True)
        for column in range(0, MIDDLE, BLOCK):
            count = _send(ring, count, gated, column, 0, False)
            count = _send(ring, count, gated, column + HALF, 0, False)
            count = _send(ring, count, merged, 0, column, True)


@gluon.jit
def _weights(ring, count):
    blocks, full, _ = ring
    wait_full(full, count)
    first = count % STAGES * STRIP
    return [blocks.index(first + i).reshape((BLOCK, BLOCK)).permute((1, 0)) for i in (0, 1, 2, 3, 4)]


@gluon.jit
def _columns(bias, N: gl.constexpr):
    return gl.load(bias + gl.arange(0, N, gl.SliceLayout(0, accumulator(N))))[None, :]


@gluon.jit
def _widen(strip, scales, bias, ring, count):
    """Computes half a block of the hidden layer from its values and gates."""
    value_bias, gate_bias = _columns(bias, HALF), _columns(bias + MIDDLE, HALF)
    weights, total = _weights(ring, count), gl.zeros((BLOCK, BLOCK), gl.float32, accumulator(BLOCK))
    for i in gl.static_range(STRIP):
        total = hopper.warpgroup_mma(strip.index(i), weights[i], total, use_acc=i > 0, is_async=True)
    values, gates = halves(hopper.warpgroup_mma_wait(0, (total,)))
    arrive(ring[2], count)
    return packed(((values * scales + value_bias) * gelu(gates * scales + gate_bias)).to(strip.dtype))


@gluon.jit
def _narrow(block, totals, ring, count):
    """Adds one block's share to the output."""
    weights = _weights(ring, count)
    running = [hopper.warpgroup_mma(block, weights[i], totals[i], is_async=True) for i in (0, 1, 2, 3, 4)]
    totals = hopper.warpgroup_mma_wait(0, running)
    arrive(ring[2], count)
    return totals


@gluon.jit
def _team(tensors, extras, ring, strip, arrived, rows, ME: gl.constexpr, PARTS: gl.constexpr):
    x, add, out = tensors
    gated_bias, merged_bias, normalise, moments = extras
    LAYOUT: gl.constexpr = accumulator(BLOCK)
    count = 0
    for tile in range(gl.program_id(0), gl.cdiv(rows, TEAMS * BLOCK), gl.num_programs(0)):
        # Past the end, the last rows are repeated.
        top = gl.minimum((tile * TEAMS + ME) * BLOCK, rows - BLOCK)
        tma.store_wait(0)
        fetch_strip(x, (top,), arrived, strip)
        each = top + gl.arange(0, BLOCK, gl.SliceLayout(1, accumulator(HALF)))
        scales = row_scales(normalise, rows, each, WIDTH, PARTS)[:, None]
        zeros = gl.zeros((BLOCK, BLOCK), gl.float32, LAYOUT)
        totals = [zeros + _columns(merged_bias + i * BLOCK, BLOCK) for i in (0, 1, 2, 3, 4)]
        mbarrier.wait(arrived, 0)
        for k in range(STRIP):
            totals = _narrow(strip.index(k), totals, ring, count)
            count += 1
        for column in range(0, MIDDLE, BLOCK):
            left = _widen(strip, scales, gated_bias + column, ring, count)
            right = _widen(strip, scales, gated_bias + column + HALF, ring, count + 1)
            if column == MIDDLE - BLOCK:  # The input is used up, and the residual replaces it.
                fetch_strip(add, (top,), arrived, strip)
            totals = _narrow(operand(joined(left, right), BLOCK), totals, ring, count + 2)
            count += 3
        mbarrier.wait(arrived, 1)
        for i in gl.static_range(STRIP):
            strip.index(i).store((totals[i] + strip.index(i).load(LAYOUT)).to(x.dtype))
        publish()
        for i in gl.static_range(STRIP):
            tma.async_copy_shared_to_global(out, [top, i * BLOCK], strip.index(i))
        for k in range(STRIP):
            channel_moments(strip.index(k), moments + top // BLOCK * 2 * WIDTH, k * BLOCK, WIDTH)
    tma.store_wait(0)


@gluon.jit(do_not_specialize=["rows"])
def _feed_forward(
    x, add, out, gated, merged, gated_bias, merged_bias, normalise, moments, rows, PARTS: gl.constexpr
):
    ring = shared_blocks(gated, STAGES * STRIP), barriers(STAGES, 1), barriers(STAGES, TEAMS)
    tensors, extras = (x, add, out), (gated_bias, merged_bias, normalise, moments)
    first, second, arrived = shared_blocks(x, STRIP), shared_blocks(x, STRIP), barriers(TEAMS, 1)
    hopper.fence_async_shared()
    gl.warp_specialize(
        [
            (_team, (tensors, extras, ring, first, arrived.index(0), rows, 0, PARTS)),
            (_team, (tensors, extras, ring, second, arrived.index(1), rows, 1, PARTS)),
            (_fetch, (gated, merged, ring, rows)),
        ],
        worker_num_warps=[4, 1],
        worker_num_regs=[240, 24],
    )


def supports(x: Tensor) -> bool:
    return (x.shape[3], x.shape[1] * x.shape[2] % BLOCK.value) == (WIDTH.value, 0)


def feed_forward(
    x: Tensor, normalise: Tensor, gated: Params, merged: Params, add: Tensor
) -> tuple[Tensor, Tensor]:
    """Returns `Ops.feed_forward` and its channel moments, given the row moments of `x`."""
    out, rows = x.new_empty(x.shape), x.numel() // WIDTH.value
    moments = x.new_empty(len(x), rows // len(x) // BLOCK.value, 2, WIDTH.value, dtype=torch.float32)
    tensors = [describe(t.reshape(rows, -1), [BLOCK.value, BLOCK.value]) for t in (x, add, out)]
    weights = gated.weight.unflatten(0, (2, -1)), merged.weight.unflatten(0, (-1, HALF.value))
    launch(
        _feed_forward, (programs(triton.cdiv(rows, TEAMS.value * BLOCK.value)),),
        *tensors, *(describe(weight, [2, HALF.value, BLOCK.value]) for weight in weights),
        gated.bias, merged.bias, normalise, moments, rows, len(normalise), maxnreg=168,
    )  # fmt: skip
    return out, moments
