"""What happens to frames after the VAE."""

from collections import deque
from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor

from talkface.pipelines.arrays import Image


def deflicker(batches: Iterator[Tensor]) -> Iterator[Tensor]:
    """The 3x3x3 median of uint8 frames [n, h, w, 3] over time and space, with reflected edges."""
    held = next(batches)  # the frames not yet given out, after the one before them
    while len(held) < 2 and (batch := next(batches, None)) is not None:
        held = torch.cat([held, batch])
    held = torch.cat([held[:2][-1:], held])
    for batch in batches:
        held = torch.cat([held, batch])
        yield _median(held)
        held = held[-2:]
    yield _median(torch.cat([held, held[-2:-1]]))


def _median(frames: Tensor) -> Tensor:
    """Of every frame but the first and last."""
    count, height, width, _ = frames.shape
    frames = torch.cat([frames[:, 1:2], frames, frames[:, -2:-1]], dim=1)
    frames = torch.cat([frames[:, :, 1:2], frames, frames[:, :, -2:-1]], dim=2)
    shifts = product(range(3), repeat=3)
    values = torch.stack([frames[t : t + count - 2, y : y + height, x : x + width] for t, y, x in shifts])
    # Found a bit at a time, which is many times faster than `torch.median` on so short an axis.
    median = torch.zeros_like(values[0])
    for bit in reversed(range(8)):
        trial = median + 2**bit
        median = torch.where(
            (values >= trial).view(torch.uint8).sum(0, dtype=torch.uint8) > 13, trial, median
        )
    return median


def to_host(batches: Iterator[Tensor]) -> Iterator[Image]:
    """Single frames, as they arrive. A GPU is not waited for until the end, so it works while they are encoded."""
    queue = deque[tuple[Tensor, torch.cuda.Event | None]]()
    for batch in batches:
        copy = batch.to("cpu", non_blocking=batch.is_cuda)
        queue.append((copy, torch.cuda.current_stream().record_event() if batch.is_cuda else None))
        while queue and (queue[0][1] is None or queue[0][1].query()):
            yield from _arrived(*queue.popleft())
    while queue:
        yield from _arrived(*queue.popleft())


def _arrived(copy: Tensor, event: torch.cuda.Event | None) -> Iterator[Image]:
    if event:
        event.synchronize()
    yield from copy.numpy()
