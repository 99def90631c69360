"""Generated V-Express weights, and the cases that the authors' code was run on with them."""

import json
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from talkface.pipelines.arrays import Floats
from talkface.pipelines.engines.vexpress.networks import Networks
from talkface.pipelines.engines.vexpress.unet import Guide

DATA = Path(__file__).parents[1] / "tests" / "vexpress" / "data"


def _random(name: str) -> np.random.RandomState:
    return np.random.RandomState(zlib.crc32(f"1:{name}".encode()))  # a stream that NumPy never changes


def _weight(checkpoint: str, key: str, shape: list[int]) -> Floats:
    if key.endswith(".pe"):
        _, frames, width = shape
        angles = np.outer(np.arange(frames), 10000 ** (-np.arange(0, width, 2) / width))
        return np.dstack([np.sin(angles), np.cos(angles)]).reshape(shape).astype(np.float32)
    uniform = _random(f"{checkpoint}/{key}").uniform(-1, 1, shape).astype(np.float32)
    if len(shape) == 1:
        return 1 + 0.2 * uniform if key.endswith("weight") else 0.1 * uniform
    return uniform * (3 / uniform[0].size) ** 0.5


def write_checkpoints(models: Path, size: str = "small", dtype: torch.dtype = torch.float32) -> Path:
    """Writes the five files, at the "small" or "full" widths, into `models`/v-express, and returns `models`."""
    folder = models / "v-express"
    folder.mkdir(parents=True, exist_ok=True)

    def write(checkpoint: str, shapes: dict[str, list[int]]) -> None:
        keys = [key for key in shapes if checkpoint == "motion_module" or "motion_modules" not in key]
        values = makers.map(
            lambda key: torch.from_numpy(_weight(checkpoint, key, shapes[key])).to(dtype), keys
        )
        torch.save(dict(zip(keys, values)), folder / f"{checkpoint}.bin")

    files = json.loads((DATA / f"keys_{size}.json").read_text())
    with ThreadPoolExecutor() as makers, ThreadPoolExecutor() as writers:
        list(writers.map(write, files, files.values()))
    return models


class Step:
    """One guided step of one window, at timestep 599, on generated inputs."""

    def __init__(self, networks: Networks, frames: int, h: int, w: int) -> None:
        def normal(name: str, *shape: int) -> Tensor:
            values = torch.from_numpy(_random(f"input/{name}").standard_normal(shape))
            return values.to(networks.setup.device, networks.setup.dtype)

        def video(name: str, channels: int, count: int) -> Tensor:
            return normal(name, channels, count, h, w).permute(1, 2, 3, 0).contiguous()

        self.networks, self.latents = networks, video("latents", 4, frames)
        self.memories = networks.remember(video("reference_latent", 4, 1), 0.95, 3.0)
        width = len(networks.denoiser.conv_in.bias)
        self.guide = Guide(video("kps_features", width, frames), normal("audio_tokens", frames, 5, 768))

    def __call__(self) -> Tensor:
        """[2, 4, frames, h, w], unguided first."""
        guided, unguided = self.networks.predict(
            self.latents, 599, self.memories, [(self.guide, None), (None, None)]
        )
        return torch.stack([unguided[0], guided[0]]).permute(0, 4, 1, 2, 3)


def error(ours: Tensor, theirs: Tensor | Floats) -> float:
    """Relative L2."""
    reference = torch.as_tensor(theirs).cpu().double()
    return float((ours.cpu().double() - reference).norm() / reference.norm())
