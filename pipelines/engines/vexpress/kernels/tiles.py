"""Holds the steps that the Hopper kernels apply to a tile of a product before they store it."""

# Triton reads a kernel's annotations as its own types.
# mypy: allow-untyped-defs, disable-error-code="assignment,annotation-unchecked"

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from talkface.pipelines.engines.vexpress.kernels.norms import row_scale
from talkface.pipelines.engines.vexpress.kernels.rings import accumulator


@gluon.jit
def halves(tile):
    """Splits a tile into its left and right halves. Nothing moves between threads."""
    N: gl.constexpr = tile.shape[1] // 2
    left, right = gl.split(gl.permute(gl.reshape(tile, (tile.shape[0], 2, N)), (0, 2, 1)))
    return gl.convert_layout(left, accumulator(N)), gl.convert_layout(right, accumulator(N))


@gluon.jit
def joined(left, right):
    """Joins the two halves of a tile, which reverses `halves`."""
    return gl.reshape(gl.permute(gl.join(left, right), (0, 2, 1)), (left.shape[0], 2 * left.shape[1]))


@gluon.jit
def packed(tile):
    """Makes the compiler finish a 16-bit tile now, two values to a register, or it runs out of them."""
    return gl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [tile], tile.dtype, False, 2)


@gluon.jit
def row_scales(moments, rows, each, width, PARTS: gl.constexpr):
    each = gl.minimum(each, rows - 1)
    sums, squares = gl.load(moments + each), gl.load(moments + rows + each)
    for i in gl.static_range(1, PARTS):
        sums += gl.load(moments + 2 * i * rows + each)
        squares += gl.load(moments + (2 * i + 1) * rows + each)
    return row_scale(sums, squares, width)


@gluon.jit
def channel_moments(stage, moments, column, width):
    """Stores the moments of a tile in shared memory, read so that each column stays within one warp."""
    N: gl.constexpr = stage.shape[1]
    LAYOUT: gl.constexpr = gl.BlockedLayout([1, 8], [1024 // N, N // 32], [1, 4], [1, 0])
    tile = stage.load(LAYOUT).to(gl.float32)
    columns = column + gl.arange(0, N, gl.SliceLayout(0, LAYOUT))
    gl.store(moments + columns, gl.sum(tile, 0), columns < width)
    gl.store(moments + width + columns, gl.sum(tile * tile, 0), columns < width)
