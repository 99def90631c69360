"""Holds what the Hopper kernels share. Each passes blocks between warps through a ring in shared memory."""

# Triton reads a kernel's annotations as its own types.
# mypy: allow-untyped-defs

import torch
import triton.language as tl
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import fence_async_shared, mbarrier, tma
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

# At the UNet's finest level, 64 rows of all the channels fit on chip: a strip of five square blocks.
WIDTH, BLOCK, STRIP = gl.constexpr(320), gl.constexpr(64), gl.constexpr(5)


@gluon.constexpr_function
def shared_layout(block):
    return gl.NVMMASharedLayout.get_default_for(list(block), gl.float16)


def describe(tensor: Tensor, block: list[int]) -> TensorDescriptor:
    """Describes a tensor to the copy engine, which reads zeros outside it and writes nothing there."""
    return TensorDescriptor.from_tensor(tensor, block, shared_layout(block))


def programs(tiles: int) -> int:
    return min(tiles, torch.cuda.get_device_properties(None).multi_processor_count)


@gluon.jit
def barriers(COUNT: gl.constexpr, ARRIVALS: gl.constexpr):
    row = gl.allocate_shared_memory(gl.int64, [COUNT, 1], mbarrier.MBarrierLayout())
    for i in gl.static_range(COUNT):
        mbarrier.init(row.index(i), count=ARRIVALS)
    return row


@gluon.jit
def wait_full(full, count):
    """Waits until block number `count` has arrived. Each slot of the ring has a barrier in `full`."""
    mbarrier.wait(full.index(count % full.shape[0]), count // full.shape[0] & 1)


@gluon.jit
def wait_empty(empty, count):
    """Waits until there is room for block number `count`, as there is at once on the first lap."""
    mbarrier.wait(empty.index(count % empty.shape[0]), (count // empty.shape[0] + 1) & 1)


@gluon.jit
def arrive(row, count):
    """Arrives at the barrier of the slot that holds block number `count`."""
    mbarrier.arrive(row.index(count % row.shape[0]))


@gluon.constexpr_function
def accumulator(columns):
    """Returns the layout in which four warps hold a product of this width."""
    return gl.NVMMADistributedLayout([3, 0], [4, 1], [16, columns, 16])


@gluon.jit
def operand(tile, COLUMNS: gl.constexpr):
    """Converts a tile in registers to the layout of the left factor in a product of `COLUMNS`."""
    return gl.convert_layout(tile, gl.DotOperandLayout(0, accumulator(COLUMNS), 2))


@gluon.jit
def shared_blocks(source, COUNT: gl.constexpr):
    return gl.allocate_shared_memory(source.dtype, [COUNT] + source.block_shape, source.layout)  # noqa: RUF005


@gluon.jit
def publish():
    """Lets the tensor cores and the copy engine read what the team has stored in shared memory."""
    fence_async_shared()
    tl.debug_barrier()


@gluon.jit
def fetch_strip(source, corner, arrived, strip):
    """Starts to fetch a strip, once the whole team has finished with what `strip` held."""
    tl.debug_barrier()
    mbarrier.expect(arrived, STRIP * source.block_type.nbytes)
    for i in gl.static_range(STRIP):
        tma.async_copy_global_to_shared(source, corner + (i * BLOCK,), arrived, strip.index(i))  # noqa: RUF005
