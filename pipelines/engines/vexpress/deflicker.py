"""Applies the authors' median filter against flicker."""

from collections.abc import Iterator

import torch
from torch import Tensor

from talkface.pipelines.engines.vexpress.models.ops import Ops


def deflicker(ops: Ops, batches: Iterator[Tensor]) -> Iterator[Tensor]:
    """Yields the 3x3x3 median of uint8 frames [n, h, w, 3] over time and space, with reflected edges."""
    pending = next(batches)  # This holds the frames not yet yielded, and the one before them.
    while len(pending) < 2 and (batch := next(batches, None)) is not None:
        pending = torch.cat([pending, batch])
    pending = torch.cat([pending[:2][-1:], pending])
    for batch in batches:
        pending = torch.cat([pending, batch])
        yield _median(ops, pending)
        pending = pending[-2:]
    yield _median(ops, torch.cat([pending, pending[-2:-1]]))


def _median(ops: Ops, frames: Tensor) -> Tensor:
    """Returns the filtered version of every frame but the first and the last."""
    frames = torch.cat([frames[:, 1:2], frames, frames[:, -2:-1]], dim=1)
    return ops.median(torch.cat([frames[:, :, 1:2], frames, frames[:, :, -2:-1]], dim=2))
