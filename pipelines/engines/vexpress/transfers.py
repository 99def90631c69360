"""Copies tensors to and from a GPU without making it wait."""

from collections import deque
from collections.abc import Iterator

import torch
from torch import Tensor

from talkface.pipelines.arrays import Image


def to_device(tensor: Tensor, device: torch.device | str) -> Tensor:
    if torch.device(device).type != "cuda":
        return tensor.to(device)
    return tensor.pin_memory().to(device, non_blocking=True)


def to_host(batches: Iterator[Tensor]) -> Iterator[Image]:
    """Yields single frames as they arrive. It waits for the GPU only at the end."""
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
