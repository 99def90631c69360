"""Computes spatial attention for heads of 40 channels, where the softmax costs more than the products.

So the inner loop does nothing but exponentiate. A head is padded to 48 channels anyway, and the padding is
put to work: a one in each key meets an offset in the query, which keeps the exponentials in range, and a one
in each value sums the weights. The offset comes from the best score among the query's neighbours. Should
another key outweigh that a million times, the sum overflows and the tile is flagged; a second launch then
redoes it with the best score of all.

One program stays on each multiprocessor: a warp fetches keys and values, another pads them, and four teams
of four warps share them.
"""

# Triton reads a kernel's annotations as its own types.
# mypy: allow-untyped-defs, disable-error-code="assignment,annotation-unchecked"

from math import e, log2

import torch
import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from talkface.pipelines.engines.vexpress.kernels.attention import HEADROOM, MIN_HEAD_CHANNELS
from talkface.pipelines.engines.vexpress.kernels.launch import launch
from talkface.pipelines.engines.vexpress.kernels.rings import (
    accumulator,
    arrive,
    barriers,
    describe,
    operand,
    programs,
    wait_empty,
    wait_full,
)
from talkface.pipelines.engines.vexpress.models import ops

HEADS, SIZE = gl.constexpr(ops.HEADS), gl.constexpr(MIN_HEAD_CHANNELS)
MAIN, REST = gl.constexpr(32), gl.constexpr(16)  # A padded head has two parts, each a power of two.
# A block holds BLOCK keys or queries.
BLOCK, TEAMS, STAGES = gl.constexpr(64), gl.constexpr(4), gl.constexpr(8)
SCALE = gl.constexpr(log2(e) / SIZE.value**0.5)


@gluon.jit
def _flag(flags, tiles, tile):
    return flags + gl.program_id(0) * gl.cdiv(tiles, gl.num_programs(0)) + tile // gl.num_programs(0)


@gluon.jit
def _wanted(work, tile):
    flags, tiles, _, _, redo = work
    return (redo == 0) | (gl.load(_flag(flags, tiles, tile)) != 0)


@gluon.jit
def _locate_tile(tile, blocks):
    """Returns a tile's frame, head and first block of queries."""
    down = gl.cdiv(blocks, TEAMS)
    return tile // (down * HEADS), tile // down % HEADS, tile % down * TEAMS


@gluon.jit
def _slot(blocks, count):
    return blocks.index(count % STAGES).reshape((BLOCK, 2 * MAIN))


@gluon.jit
def _fetch(k, v, ring, work):
    keys, values, full, _, empty = ring
    _, tiles, blocks, probes, _ = work
    count = 0
    for tile in range(gl.program_id(0), tiles, gl.num_programs(0)):
        if _wanted(work, tile):
            frame, head, first = _locate_tile(tile, blocks)
            for block in range(first, first + probes + blocks):
                slot, at = count % STAGES, [frame % k.shape[0], head, block % blocks * BLOCK, 0]
                wait_empty(empty, count)
                mbarrier.expect(full.index(slot), 2 * k.block_type.nbytes)
                tma.async_copy_global_to_shared(k, at, full.index(slot), keys.index(slot))
                tma.async_copy_global_to_shared(v, at, full.index(slot), values.index(slot))
                count += 1


@gluon.jit
def _pad(ring, work):
    keys, values, full, ready, _ = ring
    _, tiles, blocks, probes, _ = work
    LAYOUT: gl.constexpr = gl.BlockedLayout([1, 8], [32, 1], [1, 1], [1, 0])
    one = (gl.arange(0, 8, gl.SliceLayout(0, LAYOUT)) == 0).to(keys.dtype)
    padding, total = gl.zeros((BLOCK, 8), keys.dtype, LAYOUT) + one[None, :], 0
    for tile in range(gl.program_id(0), tiles, gl.num_programs(0)):
        total += _wanted(work, tile) * (probes + blocks)
    for count in range(total):
        wait_full(full, count)
        _slot(keys, count).slice(SIZE, 8, dim=1).store(padding)
        _slot(values, count).slice(SIZE, 8, dim=1).store(padding)
        hopper.fence_async_shared()
        arrive(ready, count)


@gluon.jit
def _scores(query, rest, keys, ready, count):
    wait_full(ready, count)
    block = _slot(keys, count).permute((1, 0))
    scores = gl.zeros((BLOCK, BLOCK), gl.float32, accumulator(BLOCK))
    scores = hopper.warpgroup_mma(query, block.slice(0, MAIN), scores, use_acc=False, is_async=True)
    scores = hopper.warpgroup_mma(rest, block.slice(MAIN, REST), scores, is_async=True)
    return hopper.warpgroup_mma_wait(0, (scores,))


@gluon.jit
def _weigh(weights, values, total):
    return hopper.warpgroup_mma(operand(weights, total.shape[1]), values, total, is_async=True)


@gluon.jit
def _store(out, total, mass, count, FIRST: gl.constexpr):
    LAYOUT: gl.constexpr = total.type.layout
    rows = gl.arange(0, BLOCK, gl.SliceLayout(1, LAYOUT))[:, None]
    columns = FIRST + gl.arange(0, total.shape[1], gl.SliceLayout(0, LAYOUT))[None, :]
    result = total * gl.convert_layout(1 / mass, gl.SliceLayout(1, LAYOUT))[:, None]
    gl.store(out + rows * HEADS * SIZE + columns, result, (rows < count) & (columns < SIZE))


@gluon.jit
def _team(q, out, stride, ring, work, ME: gl.constexpr):
    keys, values, _, ready, empty = ring
    flags, tiles, blocks, probes, _ = work
    QUERY: gl.constexpr = gl.DotOperandLayout(0, accumulator(BLOCK), 2)
    count = 0
    for tile in range(gl.program_id(0), tiles, gl.num_programs(0)):
        if _wanted(work, tile):
            frame, head, first = _locate_tile(tile, blocks)
            # A team past the frame's end repeats its last block, and stores nothing.
            top = (frame * blocks + gl.minimum(first + ME, blocks - 1)).to(gl.int64) * BLOCK
            source = q + (top + gl.arange(0, BLOCK, gl.SliceLayout(1, QUERY)))[:, None] * stride + head * SIZE
            later = MAIN + gl.arange(0, REST, gl.SliceLayout(0, QUERY))[None, :]
            query = gl.load(source + gl.arange(0, MAIN, gl.SliceLayout(0, QUERY))[None, :])
            query = (query.to(gl.float32) * SCALE).to(keys.dtype)
            rest = (gl.load(source + later, later < SIZE, 0.0).to(gl.float32) * SCALE).to(keys.dtype)

            peak = gl.full((BLOCK,), -float("inf"), gl.float32, gl.SliceLayout(1, accumulator(BLOCK)))
            for _probe in range(probes):
                scores = _scores(query, rest, keys, ready, count)
                arrive(empty, count)
                peak = gl.maximum(peak, gl.max(scores, 1))
                count += 1
            offset = gl.convert_layout(-HEADROOM - peak, gl.SliceLayout(1, QUERY))[:, None]
            rest = gl.where(later == SIZE, offset.to(keys.dtype), rest)

            total = gl.zeros((BLOCK, MAIN), gl.float32, accumulator(MAIN))
            more = gl.zeros((BLOCK, REST), gl.float32, accumulator(REST))
            for _block in range(blocks):
                weights = gl.exp2(_scores(query, rest, keys, ready, count)).to(keys.dtype)
                one = _weigh(weights, _slot(values, count).slice(0, MAIN, dim=1), total)
                two = _weigh(weights, _slot(values, count).slice(MAIN, REST, dim=1), more)
                total, more, weights = hopper.warpgroup_mma_wait(0, (one, two, weights))
                arrive(empty, count)
                count += 1

            channels = MAIN + gl.arange(0, REST, gl.SliceLayout(0, accumulator(REST)))[None, :]
            mass = gl.sum(gl.where(channels == SIZE, more, 0.0), 1)
            gl.store(
                _flag(flags, tiles, tile) + gl.zeros_like(mass, dtype=gl.int32), 1, (mass < 2.0**100) == 0
            )
            target, rows = out + (top * HEADS + head) * SIZE, (blocks - first - ME) * BLOCK
            _store(target, total, mass, rows, 0)
            _store(target, more, mass, rows, MAIN)


@gluon.jit(do_not_specialize=["tiles", "blocks", "probes", "redo"])
def _attention(q, k, v, out, flags, stride, tiles, blocks, probes, redo):
    keys = gl.allocate_shared_memory(k.dtype, [STAGES, 1, 1, BLOCK, 2 * MAIN], k.layout)
    values = gl.allocate_shared_memory(k.dtype, [STAGES, 1, 1, BLOCK, 2 * MAIN], k.layout)
    ring = keys, values, barriers(STAGES, 1), barriers(STAGES, 1), barriers(STAGES, TEAMS)
    work = flags, tiles, blocks, probes, redo
    hopper.fence_async_shared()
    gl.warp_specialize(
        [
            (_team, (q, out, stride, ring, work, 0)),
            (_team, (q, out, stride, ring, work, 1)),
            (_team, (q, out, stride, ring, work, 2)),
            (_team, (q, out, stride, ring, work, 3)),
            (_fetch, (k, v, ring, work)),
            (_pad, (ring, work)),
        ],
        worker_num_warps=[4, 4, 4, 1, 1],
        worker_num_regs=[112, 112, 112, 32, 32],
    )


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Computes the same as `attention.spatial`."""
    out, blocks = q.new_empty(q.shape), q.shape[1] * q.shape[2] // BLOCK.value
    by_head = (t.flatten(1, 2).unflatten(2, (ops.HEADS, -1)).transpose(1, 2) for t in (k, v))
    sources = [describe(t, [1, 1, BLOCK.value, 2 * MAIN.value]) for t in by_head]
    tiles = len(q) * ops.HEADS * triton.cdiv(blocks, TEAMS.value)
    flags = q.new_zeros(2 * tiles, dtype=torch.int32)  # Each program's flags are adjacent.
    for redo, probes in enumerate([TEAMS.value, blocks]):
        sizes = q.stride(2), tiles, blocks, probes
        launch(_attention, (programs(tiles),), q, *sources, out, flags, *sizes, redo, maxnreg=96)
    return out
