"""Chooses the device that runs PyTorch networks."""

import logging
import platform
import shutil
import sys
from functools import cache
from pathlib import Path
from typing import Literal

from talkface.pipelines.errors import DeviceError

ResolvedDevice = Literal["cpu", "cuda", "mps"]

log = logging.getLogger(__name__)


@cache
def choose_device(device: str = "auto") -> ResolvedDevice:
    """Returns a device that has just run a convolution. A named device that cannot raises `DeviceError`."""
    if device == "cpu":
        return "cpu"
    if device != "auto":
        return _verify("cuda" if device == "cuda" else "mps")
    # Importing torch takes seconds, so look for the driver first. Apple's GPU is used only when named.
    if not _has_nvidia_driver():
        return "cpu"
    try:
        return _verify("cuda")
    except DeviceError as error:
        log.warning("Using the CPU. %s", error)
        return "cpu"


def _has_nvidia_driver() -> bool:
    return shutil.which("nvidia-smi") is not None or Path("/dev/nvidiactl").exists()


def _verify(device: Literal["cuda", "mps"]) -> ResolvedDevice:
    if device == "cuda" and not _has_nvidia_driver():
        raise DeviceError(
            "No NVIDIA driver was found. Install it (in Docker, pass --gpus), or use --device cpu."
        )
    if device == "mps" and (sys.platform, platform.machine()) != ("darwin", "arm64"):
        raise DeviceError("The mps device needs a Mac with Apple silicon. Use --device cpu.")
    try:
        import torch

        # A missing cuDNN, or a card that the build does not support, shows only when something runs.
        ones = torch.ones(1, 1, 3, 3, device=device)
        torch.nn.functional.conv2d(ones, ones).item()
    except (ImportError, OSError, RuntimeError, AssertionError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise DeviceError(
            f"PyTorch cannot run on {device}: {cause}. Install the build for your GPU and driver from "
            "https://pytorch.org/get-started, or use --device cpu."
        ) from error
    return device
