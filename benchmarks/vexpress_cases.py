"""Generates V-Express weights, and defines the cases that the authors' code was run on with them."""

import json
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save_file
from scipy.io import wavfile
from torch import Tensor

from benchmarks.samples import EXAMPLES
from talkface.pipelines.arrays import Floats
from talkface.pipelines.compose.layers import flatten
from talkface.pipelines.context import Context
from talkface.pipelines.engines.protocols import RenderInput
from talkface.pipelines.engines.vexpress.engine import VExpress
from talkface.pipelines.engines.vexpress.models.unet import Conditioning
from talkface.pipelines.engines.vexpress.networks import Networks
from talkface.pipelines.faces.portrait import read_portrait
from talkface.pipelines.media.video.encode import write_video
from talkface.pipelines.motion.track import Track
from talkface.pipelines.options.video import AnimateOptions
from talkface.pipelines.speech.recording import open_speech

DATA = Path(__file__).parents[1] / "tests" / "vexpress" / "data"


def _random(name: str) -> np.random.RandomState:
    return np.random.RandomState(zlib.crc32(f"1:{name}".encode()))  # NumPy never changes this stream.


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
    """Writes the five files, at "small" or "full" widths, into `models`/v-express. Returns `models`."""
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


def write_companions(models: Path) -> None:
    """Writes the VAE and wav2vec2 at their real sizes, with random weights, which is enough for timing."""
    for file, shapes in json.loads((DATA / "keys_companions.json").read_text()).items():
        path = models / file
        path.parent.mkdir()
        save_file({key: _weight(file, key, shape) for key, shape in shapes.items()}, path)
        path.with_name("config.json").touch()  # The folder counts as incomplete without it.


class GuidedStep:
    """Runs one guided step of one window, at timestep 599, on generated inputs."""

    def __init__(self, networks: Networks, frames: int, h: int, w: int) -> None:
        def normal(name: str, *shape: int) -> Tensor:
            values = torch.from_numpy(_random(f"input/{name}").standard_normal(shape))
            return values.to(networks.setup.device, networks.setup.dtype)

        def video(name: str, channels: int, count: int) -> Tensor:
            return normal(name, channels, count, h, w).permute(1, 2, 3, 0).contiguous()

        self.networks, self.latents = networks, video("latents", 4, frames)
        self.memories = networks.cache_reference(video("reference_latent", 4, 1), 0.95, 3.0)
        width = len(networks.denoiser.conv_in.bias)
        self.guide = Conditioning(
            video("kps_features", width, frames), normal("audio_tokens", frames, 5, 768)
        )

    def __call__(self) -> Tensor:
        """Returns the predictions [2, 4, frames, h, w], with the unguided one first."""
        guided, unguided = self.networks.predict(
            self.latents, 599, self.memories, [(self.guide, None), (None, None)]
        )
        return torch.stack([unguided[0], guided[0]]).permute(0, 4, 1, 2, 3)


class VideoCase:
    """Renders a video of the sample portrait at 512 px, from keypoints and samples to the MP4."""

    def __init__(self, engine: VExpress, folder: Path) -> None:
        self.engine, self.folder = engine, folder
        self.portrait = read_portrait(EXAMPLES / "astronaut.png", Context(), 512)

    def sound(self, frames: int) -> Path:
        """Returns the sample speech, repeated or cut to that many frames."""
        path = self.folder / f"{frames}.wav"
        rate, samples = wavfile.read(EXAMPLES / "speech.wav")
        wavfile.write(path, rate, np.resize(samples, round(frames / 30 * rate)))
        return path

    def __call__(self, frames: int, **options: Any) -> float:
        """Renders the video, and returns the seconds that it took."""
        parsed_options = AnimateOptions.parse({"engine": "vexpress", "framing": "whole", **options})
        sway = 8 * np.sin(np.arange(frames)[:, None, None] / [9, 13])
        track = Track((self.portrait.face.keypoints[:3] + sway).astype(np.float32), 30)
        with open_speech(self.sound(frames)) as speech:
            started = perf_counter()
            render_input = RenderInput(
                frames,
                42,
                parsed_options.engine_options,
                speech=speech,
                track=track,
                retarget=parsed_options.retarget,
                fast_start=parsed_options.fast_start,
            )
            video = map(flatten, self.engine.prepare_portrait(self.portrait).render(render_input, Context()))
            write_video(self.folder / "out.mp4", video, (512, 512), 30, speech.original, mark=False)
            return perf_counter() - started


def relative_error(actual: Tensor, expected: Tensor | Floats) -> float:
    """Returns the relative L2 error."""
    reference = torch.as_tensor(expected).cpu().double()
    return float((actual.cpu().double() - reference).norm() / reference.norm())
