"""Checks whether a render fits in the GPU's memory."""

import torch

# A render at the defaults reserves this much, with room for the driver and a desktop.
MIN_MEMORY_BYTES = 9 * 2**30


def has_little_memory(device: str) -> bool:
    """Returns whether the GPU is too small for a default render.

    This is checked beforehand, because Windows does not fail when a GPU is full. It slowly uses host memory.
    """
    if device != "cuda":
        return False
    allowed = torch.cuda.get_per_process_memory_fraction() * torch.cuda.get_device_properties().total_memory
    return allowed < MIN_MEMORY_BYTES


def is_out_of_memory(error: RuntimeError) -> bool:
    """Recognises PyTorch's error by its type, and those of the driver and its libraries by their text."""
    phrases = "out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED"
    return isinstance(error, torch.OutOfMemoryError) or any(phrase in str(error) for phrase in phrases)
