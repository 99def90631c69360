"""Computes the 3x3x3 median."""

# Triton reads a kernel's annotations as its own types.
# mypy: allow-untyped-defs, disable-error-code="assignment,annotation-unchecked"

import triton
import triton.language as tl
from torch import Tensor

from talkface.pipelines.engines.vexpress.kernels.launch import launch

BLOCK = 128  # One program filters so many bytes of a row.


@triton.jit(do_not_specialize=["length"])
def _median(frames, out, length, N: tl.constexpr):
    at, row, frame = tl.program_id(0) * N + tl.arange(0, N), tl.program_id(1), tl.program_id(2)
    rows, values = tl.num_programs(1), ()
    for i in tl.static_range(27):
        line = ((frame + i // 9) * (rows + 2) + row + i // 3 % 3) * (length + 6)
        values += (tl.load(frames + line + at + i % 3 * 3, at < length).to(tl.int32),)
    median = tl.zeros((N,), tl.int32)
    for bit in range(8):
        trial, above = median + (128 >> bit), tl.zeros((N,), tl.int32)
        for i in tl.static_range(27):
            above += values[i] >= trial
        median = tl.where(above > 13, trial, median)
    tl.store(out + (frame * rows + row) * length + at, median, at < length)


def median(frames: Tensor) -> Tensor:
    """Computes `Ops.median`."""
    n, h, w = (side - 2 for side in frames.shape[:3])
    out = frames.new_empty(n, h, w, 3)
    launch(_median, (triton.cdiv(3 * w, BLOCK), h, n), frames, out, 3 * w, BLOCK)
    return out
