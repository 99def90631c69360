"""Computes attention among a frame's pixels, among frames, and to the audio's tokens.

Heads are 40, 80 or 160 wide and Triton's blocks are powers of two, so a head is taken in two parts.
"""

# Triton reads a kernel's annotations as its own types.
# mypy: allow-untyped-defs

from math import e, log2

import torch
import triton
import triton.language as tl
from torch import Tensor

from talkface.pipelines.engines.vexpress.kernels.launch import launch
from talkface.pipelines.engines.vexpress.kernels.norms import row_scale
from talkface.pipelines.engines.vexpress.models.ops import HEADS

MIN_HEAD_CHANNELS = 40
QUERIES, KEYS = 128, 64  # A block has so many queries and keys.
TOKEN_QUERIES = 64  # A block that attends to the audio has so many queries.
MAX_FRAMES = tl.constexpr(32)  # A window has no more frames.
# This is in bits. The peak score gets the weight 2^-4, which leaves float16 a factor of 2^20 each way.
HEADROOM = tl.constexpr(4.0)
MAX_WEIGHT = tl.constexpr(torch.finfo(torch.float16).max)


def _parts(size: int) -> tuple[int, int]:
    main = max(triton.next_power_of_2(size) // 2, 16)
    return main, max(triton.next_power_of_2(max(size - main, 1)), 16)


@triton.jit
def _head(pointers, SIZE: tl.constexpr, D: tl.constexpr, R: tl.constexpr):
    """Loads both parts of a head for each row."""
    main, rest = tl.arange(0, D)[None, :], D + tl.arange(0, R)[None, :]
    return tl.load(pointers + main, main < SIZE, 0.0), tl.load(pointers + rest, rest < SIZE, 0.0)


@triton.jit
def _scores(query, keys, SIZE: tl.constexpr):
    main, rest = _head(keys, SIZE, query[0].shape[1], query[1].shape[1])
    return tl.dot(query[1], rest.T, tl.dot(query[0], main.T))


@triton.jit
def _attend(query, k, v, stride, pixels, offset, scale, SIZE: tl.constexpr, N: tl.constexpr):
    """Returns both parts of the sum of weighted values, and the sum of the weights."""
    total, more = tl.zeros(query[0].shape, tl.float32), tl.zeros(query[1].shape, tl.float32)
    # Each row has eight sums, so that none crosses threads.
    mass = tl.zeros((offset.shape[0], 8), tl.float32)
    for key in range(0, pixels, N):
        weights = tl.exp2(_scores(query, k + key * stride, SIZE) * scale - offset[:, None])
        mass += tl.sum(weights.reshape(offset.shape[0], N // 8, 8), 1)
        main, rest = _head(v + key * stride, SIZE, total.shape[1], more.shape[1])
        total, more = tl.dot(weights.to(main.dtype), main, total), tl.dot(weights.to(main.dtype), rest, more)
    return total, more, tl.sum(mass, 1)


@triton.jit(do_not_specialize=["pixels"])
def _spatial(
    q, k, v, out, pixels, q_stride, stride, frame_stride, scale,
    SIZE: tl.constexpr, D: tl.constexpr, R: tl.constexpr, M: tl.constexpr, N: tl.constexpr,
):  # fmt: skip
    first, column, frame = tl.program_id(0) * M, tl.program_id(1) * SIZE, tl.program_id(2).to(tl.int64)
    pixel = first + tl.arange(0, M)[:, None]
    query = _head(q + (frame * pixels + tl.minimum(pixel, pixels - 1)) * q_stride + column, SIZE, D, R)
    block = frame * frame_stride + column + tl.arange(0, N)[:, None] * stride
    k, v = k + block, v + block
    out += (frame * pixels + pixel) * tl.num_programs(1) * SIZE + column

    # The best score among the neighbours stands in for the best of all, which saves rescaling at each block.
    start, stop = first, tl.minimum(first + M, pixels)
    while stop > 0:
        peak = tl.full((M,), -float("inf"), tl.float32)
        for key in tl.range(start, stop, N, num_stages=1):
            peak = tl.maximum(peak, tl.max(_scores(query, k + key * stride, SIZE), 1))
        total, more, mass = _attend(query, k, v, stride, pixels, peak * scale + HEADROOM, scale, SIZE, N)
        main, rest = tl.arange(0, D)[None, :], D + tl.arange(0, R)[None, :]
        tl.store(out + main, total * (1 / mass)[:, None], (pixel < pixels) & (main < SIZE))
        tl.store(out + rest, more * (1 / mass)[:, None], (pixel < pixels) & (rest < SIZE))
        # If a far key may have overflowed float16, go again with the true peak.
        again = (tl.max(mass) > MAX_WEIGHT) & (stop - start < pixels)
        start, stop = 0, tl.where(again, pixels, 0)


def supports(q: Tensor, heads: int) -> bool:
    """Returns whether `spatial` should be used. PyTorch's own kernels are faster for the larger heads."""
    return (heads, q.shape[3] // heads, q.shape[1] * q.shape[2] % KEYS) == (HEADS, MIN_HEAD_CHANNELS, 0)


def spatial(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Computes `Ops.attention` for keys and values that have the same strides."""
    out, pixels, size = q.new_empty(q.shape), q.shape[1] * q.shape[2], q.shape[3] // HEADS
    launch(
        _spatial, (triton.cdiv(pixels, QUERIES), HEADS, len(q)), q, k, v, out,
        pixels, q.stride(2), k.stride(2), k.stride(0) * (len(k) > 1), log2(e) / size**0.5,
        size, *_parts(size), QUERIES, KEYS, num_warps=8,
    )  # fmt: skip
    return out


@triton.jit(do_not_specialize=["frames"])
def _temporal(
    qkv, out, frames, scale, SIZE: tl.constexpr, WIDTH: tl.constexpr, D: tl.constexpr, R: tl.constexpr
):
    heads: tl.constexpr = WIDTH // SIZE
    frame = tl.arange(0, MAX_FRAMES)
    row = frame.to(tl.int64)[:, None] * (tl.num_programs(0) // heads) + tl.program_id(0) // heads
    column = tl.program_id(0) % heads * SIZE
    main, rest = tl.arange(0, D)[None, :], D + tl.arange(0, R)[None, :]
    in_main, in_rest = (frame < frames)[:, None] & (main < SIZE), (frame < frames)[:, None] & (rest < SIZE)
    q = qkv + row * 3 * WIDTH + column
    k, v = q + WIDTH, q + 2 * WIDTH
    values, values_rest = tl.load(v + main, in_main, 0.0), tl.load(v + rest, in_rest, 0.0)
    scores = tl.dot(tl.load(q + main, in_main, 0.0), tl.load(k + main, in_main, 0.0).T)
    scores = tl.dot(tl.load(q + rest, in_rest, 0.0), tl.load(k + rest, in_rest, 0.0).T, scores)
    scores = tl.where((frame < frames)[None, :], scores * scale, -float("inf"))
    weights = tl.exp2(scores - tl.max(scores, 1)[:, None])
    weights = (weights * (1 / tl.sum(weights, 1))[:, None]).to(values.dtype)
    out += row * WIDTH + column
    tl.store(out + main, tl.dot(weights, values), in_main)
    tl.store(out + rest, tl.dot(weights, values_rest), in_rest)


def temporal(qkv: Tensor) -> Tensor:
    """Computes the attention of `Ops.temporal_attention`, without first transposing frames and pixels."""
    frames, h, w, width = *qkv.shape[:3], qkv.shape[3] // 3
    out, size = qkv.new_empty(frames, h, w, width), width // HEADS
    scale = log2(e) / size**0.5
    launch(_temporal, (h * w * HEADS,), qkv, out, frames, scale, size, width, *_parts(size), num_warps=2)
    return out


@triton.jit(do_not_specialize=["pixels", "tokens"])
def _tokens(
    x, keys, offsets, values, out, moments, pixels, tokens, key_stride,
    WIDTH: tl.constexpr, M: tl.constexpr,
):  # fmt: skip
    pixel, frame, lane = tl.program_id(0) * M + tl.arange(0, M), tl.program_id(1), tl.arange(0, 64)
    at, valid = (frame * pixels + pixel).to(tl.int64)[:, None] * WIDTH + lane, (pixel < pixels)[:, None]
    # The scores have eight places for each of the eight heads.
    entry, used = (lane // 8 * tl.num_programs(1) + frame) * tokens + lane % 8, lane % 8 < tokens
    scores = tl.zeros((M, 64), tl.float32)
    sums, squares = tl.zeros((M,), tl.float32), tl.zeros((M,), tl.float32)
    # Two loops: Triton 3.6 reuses a block's shared memory too early if a product and a sum both read it.
    for column in range(0, WIDTH, 64):
        key = tl.load(keys + entry[:, None] * key_stride + column + lane, used[:, None], 0.0)
        scores = tl.dot(tl.load(x + at + column, valid, 0.0), key.T, scores)
    for column in tl.range(0, WIDTH, 64, loop_unroll_factor=5):
        block = tl.load(x + at + column, valid, 0.0).to(tl.float32)
        sums, squares = sums + tl.sum(block, 1), squares + tl.sum(block * block, 1)
    scores *= row_scale(sums, squares, WIDTH)[:, None]
    scores = (scores + tl.load(offsets + entry * key_stride, used, -float("inf"))).reshape(M, 8, 8)
    weights = tl.exp(scores - tl.max(scores, 2, keep_dims=True))
    weights = (weights / tl.sum(weights, 2, keep_dims=True)).reshape(M, 64).to(x.dtype.element_ty)
    sums, squares = tl.zeros((M,), tl.float32), tl.zeros((M,), tl.float32)
    for column in range(0, WIDTH, 64):
        value = tl.load(values + entry[:, None] * WIDTH + column + lane, used[:, None], 0.0)
        block = tl.dot(weights, value) + tl.load(x + at + column, valid, 0.0)
        tl.store(out + at + column, block, valid)
        sums, squares = sums + tl.sum(block, 1), squares + tl.sum(block * block, 1)
    tl.store(moments + frame * pixels + pixel, sums, pixel < pixels)
    tl.store(moments + (tl.num_programs(1) + frame) * pixels + pixel, squares, pixel < pixels)


def tokens(x: Tensor, keys: Tensor, offsets: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Returns `Ops.token_attention` and its row moments, for centred keys stored beside their offsets."""
    out, pixels = x.new_empty(x.shape), x.shape[1] * x.shape[2]
    moments = x.new_empty(1, 2, len(x) * pixels, dtype=torch.float32)
    grid = triton.cdiv(pixels, TOKEN_QUERIES), len(x)
    launch(
        _tokens, grid, x, keys, offsets, values.contiguous(), out, moments,
        pixels, keys.shape[2], keys.stride(2), x.shape[-1], TOKEN_QUERIES,
    )  # fmt: skip
    return out, moments
