"""The authors' filter against flicker."""

from collections.abc import Iterator

import torch
from torch import Tensor

from talkface.pipelines.engines.vexpress.models.ops import Ops


def deflicker(ops: Ops, batches: Iterator[Tensor]) -> Iterator[Tensor]:
    """The 3x3x3 median of uint8 frames [n, h, w, 3] over time and space, with reflected edges."""
    held = next(batches)  # the frames not yet given out, after the one before them
    while len(held) < 2 and (batch := next(batches, None)) is not None:
        held = torch.cat([held, batch])
    held = torch.cat([held[:2][-1:], held])
    for batch in batches:
        held = torch.cat([held, batch])
        yield _median(ops, held)
        held = held[-2:]
    yield _median(ops, torch.cat([held, held[-2:-1]]))


def _median(ops: Ops, frames: Tensor) -> Tensor:
    """Of every frame but the first and last."""
    frames = torch.cat([frames[:, 1:2], frames, frames[:, -2:-1]], dim=1)
    return ops.median(torch.cat([frames[:, :, 1:2], frames, frames[:, :, -2:-1]], dim=2))
