"""Computes the networks' matrix products, with the work before and after each done in the same pass.

One program stays on each multiprocessor. A warp fetches blocks, and two teams of four warps take tiles in
turn, so that one multiplies while the other finishes its tile and stores it. In large products the teams
work side by side instead, and share the weight's blocks: at its power limit the card gains more from fetching
less than from never idling.

A tile has 128 rows, and 128 columns or 128 + 32. Each such part of it is a tuple of the weight, output and
addend in global memory, the ring of weight blocks, and each team's staging block.
"""

# Triton reads a kernel's annotations as its own types.
# mypy: allow-untyped-defs, disable-error-code="assignment,annotation-unchecked"

from math import prod
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from talkface.pipelines.engines.vexpress.kernels.launch import launch
from talkface.pipelines.engines.vexpress.kernels.matmul import Taps
from talkface.pipelines.engines.vexpress.kernels.norms import gelu
from talkface.pipelines.engines.vexpress.kernels.rings import (
    accumulator,
    arrive,
    barriers,
    describe,
    programs,
    publish,
    shared_blocks,
    wait_empty,
    wait_full,
)
from talkface.pipelines.engines.vexpress.kernels.tiles import channel_moments, halves, row_scales

M, K = gl.constexpr(128), gl.constexpr(64)  # These are a tile's rows and a block's depth.
MAIN = gl.constexpr(128)  # A tile's first part has so many columns.
MIN_PAIRED_CHANNELS = 640  # From so many channels in and out, the teams work side by side.


class KernelConfig(NamedTuple):
    """The settings that a kernel is compiled for."""

    columns: int  # A tile has so many columns.
    moments: int  # The input's row moments have so many parts, or 0 if there is no layer norm.
    bias: str  # This is "none" or "shared". With a row for each frame, a tile has "one" or "several" frames.
    add: bool
    wanted: str
    paired: bool = False  # The teams work side by side, on neighbouring rows.


@gluon.jit
def _locate_tile(out, tile, team, CONFIG: gl.constexpr):
    """Returns the corner of a tile, or of one team's tile in a pair."""
    N: gl.constexpr = CONFIG.columns
    column, tile = tile % gl.cdiv(out.shape[3], N) * N, tile // gl.cdiv(out.shape[3], N)
    if CONFIG.paired:
        tile = 2 * tile + team
    rows, lines = gl.cdiv(out.shape[2], out.block_shape[2]), gl.cdiv(out.shape[1], out.block_shape[1])
    plane, line, row = tile // (rows * lines), tile // rows % lines, tile % rows
    return plane * out.block_shape[0], line * out.block_shape[1], row * out.block_shape[2], column


@gluon.jit
def _fetch(x, beside, parts, ring, tiles, steps, pixels, shifts, CONFIG: gl.constexpr):
    blocks, full, empty = ring
    taps, across, top, left, gap = shifts
    STAGES: gl.constexpr = full.shape[0]
    # One stage holds so many rows.
    ROWS: gl.constexpr = M * (1 + CONFIG.paired) + CONFIG.columns * parts[0][0].block_shape[0]
    count = 0
    for tile in range(gl.program_id(0), tiles, gl.num_programs(0)):
        corners = [_locate_tile(parts[0][1], tile, team, CONFIG) for team in (0, 1)]
        plane, _, row, column = corners[0]
        matrix = (plane + row // pixels) % (parts[0][0].shape[0] // parts[0][0].block_shape[0])
        for k in range(0, steps // taps * K, K):
            for tap in range(taps):
                slot = count % STAGES
                arrived = full.index(slot)
                wait_empty(empty, count)
                mbarrier.expect(arrived, ROWS * K * 2)
                down, along = top + tap // across, left + tap % across * gap
                for team in gl.static_range(1 + CONFIG.paired):
                    corner, block = corners[team], blocks.index(slot + team * STAGES)
                    if k < x.shape[3]:
                        shifted = [corner[0], corner[1] + down, corner[2] + along, k]
                        tma.async_copy_global_to_shared(x, shifted, arrived, block)
                    else:
                        tma.async_copy_global_to_shared(
                            beside, [0, 0, corner[2], k - x.shape[3]], arrived, block
                        )
                for i in gl.static_range(len(parts)):
                    at = [matrix, column + i * MAIN, tap * x.shape[3] + k]
                    tma.async_copy_global_to_shared(parts[i][0], at, arrived, parts[i][3].index(slot))
                count += 1


@gluon.jit
def _zeros(weights):
    N: gl.constexpr = weights.shape[1] * weights.shape[2]
    return gl.zeros((M, N), gl.float32, accumulator(N))


@gluon.jit
def _wait(totals, PENDING: gl.constexpr):
    done = hopper.warpgroup_mma_wait(PENDING, totals)
    return done if len(totals) > 1 else (done,)


@gluon.jit
def _multiply(parts, ring, first, steps, next_team, OWN: gl.constexpr):
    """Returns each part's product over the blocks numbered from `first`."""
    blocks, full, empty = ring
    STAGES: gl.constexpr = full.shape[0]
    totals = [hopper.warpgroup_mma_init(_zeros(part[3])) for part in parts]
    for count in range(first, first + steps):
        wait_full(full, count)
        block, running = blocks.index(count % STAGES + OWN * STAGES).reshape((M, K)), ()
        for i in gl.static_range(len(parts)):
            weight = parts[i][3].index(count % STAGES)
            weight = weight.reshape((weight.shape[0] * weight.shape[1], K)).permute((1, 0))
            running += (hopper.warpgroup_mma(block, weight, totals[i], use_acc=count > first, is_async=True),)
        totals = [hopper.warpgroup_mma_init(total) for total in _wait(running, len(parts))]
        mbarrier.arrive(empty.index((count + STAGES - 1) % STAGES), pred=count > first)
    mbarrier.arrive(next_team)
    results = _wait(totals, 0)
    arrive(empty, first + steps - 1)
    return results


@gluon.jit
def _bias(out, bias, row, column, pixels, CONFIG: gl.constexpr):
    N: gl.constexpr = out.block_shape[3]
    columns = column + gl.arange(0, N, gl.SliceLayout(0, accumulator(N)))[None, :]
    if CONFIG.bias == "one":
        bias += row // pixels * out.shape[3]
    elif CONFIG.bias == "several":
        each = gl.minimum(row + gl.arange(0, M, gl.SliceLayout(1, accumulator(N))), out.shape[2] - 1)
        bias += (each // pixels * out.shape[3])[:, None]
    return gl.load(bias + columns, columns < out.shape[3], 0.0)


@gluon.jit
def _team(parts, ring, turns, added, extras, tiles, steps, ME: gl.constexpr, CONFIG: gl.constexpr):
    bias, normalise, moments, pixels = extras
    N: gl.constexpr = CONFIG.columns
    GATED: gl.constexpr = parts[0][0].block_shape[0] == 2
    ROWS: gl.constexpr = gl.SliceLayout(1, accumulator(parts[0][1].block_shape[3]))
    rows, width, turn = parts[0][1].shape[2], parts[0][1].shape[3], 0
    EVERY: gl.constexpr = 1 if CONFIG.paired else 2
    for tile in range(gl.program_id(0) + ME % EVERY * gl.num_programs(0), tiles, EVERY * gl.num_programs(0)):
        plane, line, row, column = _locate_tile(parts[0][1], tile, ME, CONFIG)
        each = row + gl.arange(0, M, ROWS)
        if CONFIG.moments > 0:
            scales = row_scales(normalise, rows, each, steps * K, CONFIG.moments)
        if CONFIG.add:  # The addend is fetched into the staging block, once the last tile has left it.
            tma.store_wait(0)
            mbarrier.expect(added.index(ME), M * N * 2)
            for i in gl.static_range(len(parts)):
                at = [plane, line, row, column + i * MAIN]
                tma.async_copy_global_to_shared(parts[i][2], at, added.index(ME), parts[i][4].index(ME))

        if not CONFIG.paired:
            mbarrier.wait(turns.index(ME), (turn + 1 - ME) & 1)
        first = (EVERY * turn + ME % EVERY) * steps
        results = _multiply(parts, ring, first, steps, turns.index(1 - ME), ME * CONFIG.paired)

        if CONFIG.add:
            mbarrier.wait(added.index(ME), turn & 1)
        else:
            tma.store_wait(0)
            tl.debug_barrier()
        sums, squares = gl.zeros((M,), gl.float32, ROWS), gl.zeros((M,), gl.float32, ROWS)
        for i in gl.static_range(len(parts)):
            out, left = results[i], column + i * MAIN
            if GATED:
                out, gate = halves(out)
            if CONFIG.moments > 0:
                out *= gl.convert_layout(scales, gl.SliceLayout(1, out.type.layout))[:, None]
            if CONFIG.bias != "none":
                out += _bias(parts[i][1], bias, row, left, pixels, CONFIG)
            if GATED:
                out *= gelu(
                    gate * scales[:, None] + _bias(parts[i][1], bias + width, row, left, pixels, CONFIG)
                )
            stage = parts[i][4].index(ME).reshape(out.shape)
            if CONFIG.add:
                out += stage.load(out.type.layout)
            stage.store(out.to(stage.dtype))
            if CONFIG.wanted == "rows":
                sums += gl.convert_layout(gl.sum(out, 1), ROWS)
                squares += gl.convert_layout(gl.sum(out * out, 1), ROWS)
        publish()
        for i in gl.static_range(len(parts)):
            stage, left = parts[i][4].index(ME), column + i * MAIN
            tma.async_copy_shared_to_global(parts[i][1], [plane, line, row, left], stage)
            if CONFIG.wanted == "channels":
                channel_moments(
                    stage.reshape((M, stage.shape[3])), moments + row // M * 2 * width, left, width
                )
        if CONFIG.wanted == "rows":
            gl.store(moments + column // N * 2 * rows + each, sums, each < rows)
            gl.store(moments + (column // N * 2 + 1) * rows + each, squares, each < rows)
        turn += 1  # noqa: SIM113
    tma.store_wait(0)


@gluon.jit(do_not_specialize=["tiles", "steps", "pixels", "taps", "across", "top", "left", "gap"])
def _matmul(
    x, beside, weight, out, add, more_weight, more_out, more_add, bias, normalise, moments,
    tiles, steps, pixels, taps, across, top, left, gap, CONFIG: gl.constexpr,
):  # fmt: skip
    N: gl.constexpr = CONFIG.columns
    # There are as many stages as shared memory holds.
    STAGES: gl.constexpr = (3 if N == MAIN else 4) if CONFIG.paired else (4 if N > MAIN else 5)
    parts = ((weight, out, add, shared_blocks(weight, STAGES), shared_blocks(out, 2)),)
    if N > MAIN:
        parts += (
            (more_weight, more_out, more_add, shared_blocks(more_weight, STAGES), shared_blocks(more_out, 2)),
        )
    ring = (
        shared_blocks(x, STAGES * (1 + CONFIG.paired)),
        barriers(STAGES, 1),
        barriers(STAGES, 1 + CONFIG.paired),
    )
    turns, added, extras = barriers(2, 1), barriers(2, 1), (bias, normalise, moments, pixels)
    hopper.fence_async_shared()
    gl.warp_specialize(
        [
            (_team, (parts, ring, turns, added, extras, tiles, steps, 0, CONFIG)),
            (_team, (parts, ring, turns, added, extras, tiles, steps, 1, CONFIG)),
            (_fetch, (x, beside, parts, ring, tiles, steps, pixels, (taps, across, top, left, gap), CONFIG)),
        ],
        worker_num_warps=[4, 1],
        worker_num_regs=[232, 40],
    )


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
    """Works like `matmul.linear`. Channel moments and per-frame weights need frames of whole tiles."""
    weight = weight if weight.ndim == 3 else weight.unflatten(0, (1 + gated, -1))
    out, pixels = x.new_empty(*x.shape[:3], weight.shape[1]), x.shape[1] * x.shape[2]
    rows, (_, width, depth) = len(x) * pixels, weight.shape
    # Nothing here may depend on the number of frames, or a short clip would compile kernels of its own.
    paired = pixels % (2 * M.value) == 0 and min(width, depth) >= MIN_PAIRED_CHANNELS
    columns = MAIN.value // 2 if gated else MAIN.value if paired else _columns(width)
    down, across = pixels // M.value, triton.cdiv(width, columns)
    shapes = {"rows": (across, 2, rows), "channels": (len(x), down, 2, width)}
    moments = x.new_empty(shapes.get(wanted, 1), dtype=torch.float32)
    kind = "shared" if bias.ndim == 1 else "several" if pixels % M.value else "one"
    config = KernelConfig(
        columns, 0 if normalise is None else len(normalise), kind, add is not None, wanted, paired
    )
    tensors = x, x if beside is None else beside, out, out if add is None else add
    flat = [tensor.reshape(1, 1, rows, -1) for tensor in tensors]
    extras = [bias, moments if normalise is None else normalise, moments]
    _launch(config, [1, 1, M.value], 1 + gated, weight, flat, extras, pixels, Taps())
    return out, moments


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, taps: Taps, out: Tensor) -> None:
    """Computes the same as `matmul.convolve`."""
    rows = M.value if taps.reads == 1 else min(triton.next_power_of_2(x.shape[2]), M.value)
    lines = M.value // rows if len(weight) > 1 else min(triton.next_power_of_2(x.shape[1]), M.value // rows)
    block = [M.value // (lines * rows), lines, rows]
    config = KernelConfig(_columns(weight.shape[1]), 0, "none" if bias is None else "shared", False, "")
    extras = [x if bias is None else bias, x, x]  # What the config leaves out is never read.
    _launch(config, block, 1, weight, [x, x, out, out], extras, x.shape[2], taps)


def _columns(width: int) -> int:
    return 160 if width in (320, 640, 960) else MAIN.value


def _launch(
    config: KernelConfig,
    block: list[int],
    matrices: int,
    weight: Tensor,
    tensors: list[Tensor],
    extras: list[Tensor],
    pixels: int,
    taps: Taps,
) -> None:
    x, beside, out, add = tensors
    tiles = prod(map(triton.cdiv, out.shape, [*block, config.columns])) // (1 + config.paired)
    parts = [
        [describe(weight, [matrices, n, K.value]), describe(out, [*block, n]), describe(add, [*block, n])]
        if n > 0
        else [None] * 3
        for n in (min(config.columns, MAIN.value), config.columns - MAIN.value)
    ]
    launch(
        _matmul, (programs(tiles),),
        describe(x, [*block, K.value]), describe(beside, [*block, K.value]), *parts[0], *parts[1], *extras,
        tiles, weight.shape[2] // K.value, pixels, *taps, config, maxnreg=168,
    )  # fmt: skip
