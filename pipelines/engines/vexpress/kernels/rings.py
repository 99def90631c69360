"""What the Hopper kernels share. Each passes blocks between its warps through a ring in shared memory."""

# Triton reads a kernel's annotations as its own types.
# mypy: allow-untyped-defs

import torch
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor


def describe(tensor: Tensor, block: list[int]) -> TensorDescriptor:
    """For the copy engine, which reads zeros outside a tensor and writes nothing there."""
    return TensorDescriptor.from_tensor(
        tensor, block, gl.NVMMASharedLayout.get_default_for(block, gl.float16)
    )


def programs(tiles: int) -> int:
    return min(tiles, torch.cuda.get_device_properties(None).multi_processor_count)


@gluon.jit
def barriers(COUNT: gl.constexpr, ARRIVALS: gl.constexpr):
    row = gl.allocate_shared_memory(gl.int64, [COUNT, 1], mbarrier.MBarrierLayout())
    for i in gl.static_range(COUNT):
        mbarrier.init(row.index(i), count=ARRIVALS)
    return row


@gluon.constexpr_function
def accumulator(columns):
    """How four warps hold a product of that width."""
    return gl.NVMMADistributedLayout([3, 0], [4, 1], [16, columns, 16])
