"""Trains the mouth denoiser, preferably on a GPU: `python -m training.mouth_denoiser.train FOLDER`."""

import argparse
import multiprocessing
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import save_file
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn import functional as F

from talkface.pipelines.arrays import AnyFloats, Floats, Image
from talkface.pipelines.engines.lite.engine import MOUTH_DENOISER
from talkface.pipelines.engines.lite.mouth.denoiser import MouthDenoiser
from talkface.pipelines.engines.lite.mouth.region import crop
from talkface.pipelines.faces.landmarks import GAP, measure
from talkface.pipelines.media.image.raster import LUMA
from talkface.pipelines.runtime.cpus import usable_cpus
from training.clips.dataset import TrainingClip, group_by_speaker, list_clips
from training.clips.reference_frame import ReferenceFrame

WINDOW_FRAMES = 8
CLIPS_PER_SPEAKER = 12
WINDOWS_PER_SPEAKER = 120
LEARNING_RATE = 3e-3
WARM_UP_STEPS = 100
WEIGHT_DECAY = 0.05
OPENING_WEIGHT = 8  # A pixel near the mouth's opening counts this much more in the loss.
SHARP_WEIGHT = 8  # The sharpest clips are sampled this much more often.
GAIN_PENALTY_WEIGHT = 0.15  # The penalty keeps the gain that is applied to the warp smooth and near 1.


def make_pairs(reference: ReferenceFrame, frames: list[Image], meshes: Floats) -> AnyFloats:
    """Returns [frames, 14, height, width]: the reference warped to each frame, the layout, and the frame."""
    points, real, layout = reference.align(frames, meshes)
    warps = crop(reference.mouth.view_of(reference.mouth.warp(points)))[:, :3]
    return np.concatenate([warps, layout, real], 1).astype(np.float16)


def make_windows(clip: TrainingClip, count: int) -> tuple[AnyFloats, Floats]:
    """Returns pairs [count, frames, 14, h, w] and palettes [count, 2, 3], each with its own reference."""
    cv2.setNumThreads(1)
    threadpool_limits(1)
    random = np.random.default_rng(clip.path.stat().st_size)
    frames, meshes = clip.frames(), clip.meshes()
    gaps = np.array([measure(mesh)[GAP] for mesh in meshes]).clip(0)
    reference_weights = 1 / (gaps + 0.1)  # Most portraits have their lips together.
    window_weights = np.convolve(gaps + 0.05, np.ones(WINDOW_FRAMES), "valid")
    pairs, palettes = [], []
    for _ in range(count):
        index = random.choice(len(reference_weights), p=reference_weights / reference_weights.sum())
        start = random.choice(len(window_weights), p=window_weights / window_weights.sum())
        reference = ReferenceFrame(frames[index], meshes[index])
        window = slice(start, start + WINDOW_FRAMES)
        pairs.append(make_pairs(reference, frames[window], meshes[window]))
        palettes.append(reference.mouth.palette)
    return np.array(pairs), np.array(palettes)


def augment(pairs: Tensor, palettes: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Varies the light, skin tone and saturation, and mirrors half of the windows.

    It returns the warps, layouts and real frames, each [windows * frames, ...], and the palettes.
    """
    count = len(pairs)

    def uniform(low: float, high: float, channels: int = 1) -> Tensor:
        return torch.rand(count, 1, channels, 1, 1, device=pairs.device) * (high - low) + low

    gain, gamma = uniform(-0.7, 0.45).exp() * uniform(0.9, 1.1, 3), uniform(0.8, 1.5)
    saturation = uniform(0.5, 1.3) * (uniform(0, 1) > 0.08)
    luma = torch.tensor(LUMA, device=pairs.device)[:, None, None]

    def recolour(picture: Tensor) -> Tensor:
        picture = picture**gamma * gain
        return torch.lerp((picture * luma).sum(2, keepdim=True), picture, saturation).clamp(0, 1)

    pairs = torch.where(uniform(0, 1) < 0.5, pairs, pairs.flip(-1)).float()
    warp, layout, real = pairs.split([3, 8, 3], 2)
    palettes = recolour(palettes[..., None, None])[..., 0, 0]
    return recolour(warp).flatten(0, 1), layout.flatten(0, 1), recolour(real).flatten(0, 1), palettes


def loss(network: MouthDenoiser, warp: Tensor, layout: Tensor, real: Tensor, palette: Tensor) -> Tensor:
    """Returns the L1 loss on pixels, edges and changes between frames, plus the penalty on the gain."""
    opening, windows = layout[:, :1], len(palette)
    # Rendering is one step from pure noise, so most of training is. A window shares its noise.
    level = (
        (torch.rand(windows, 1, 1, 1, device=warp.device) * 4)
        .clamp(max=1)
        .repeat_interleave(WINDOW_FRAMES, 0)
    )
    noise = torch.randn_like(real[::WINDOW_FRAMES]).repeat_interleave(WINDOW_FRAMES, 0)
    noisy = torch.cat([torch.lerp(4 * (real - warp), noise, level), level.expand_as(opening)], 1)
    colour, gain, rim = network(warp, layout, noisy, palette).split([3, 1, 1], 1)
    error = torch.lerp(warp * gain, colour, torch.maximum(opening, rim)) - real
    error = error / (palette[:, 0].mean(1) + 0.1).repeat_interleave(WINDOW_FRAMES)[:, None, None, None]
    weight = 1 + OPENING_WEIGHT * F.avg_pool2d(F.max_pool2d(opening, 7, 1, 3), 5, 1, 2)
    edges = sum(
        (error.diff(dim=axis).abs() * weight.narrow(axis, 1, error.shape[axis] - 1)).mean() for axis in (2, 3)
    )
    flicker = error.unflatten(0, (windows, -1)).diff(dim=1).abs().mean()
    gain_penalty = gain.log().abs().mean() + sum(4 * gain.diff(dim=axis).abs().mean() for axis in (2, 3))
    return (error.abs() * weight).mean() + edges + flicker + GAIN_PENALTY_WEIGHT * gain_penalty


def train(pairs: Tensor, palettes: Tensor, seconds: float, batch: int) -> MouthDenoiser:
    """Trains a new denoiser for this many seconds, on `batch` windows at each step."""
    network = MouthDenoiser().to(pairs.device)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    weights = 1 + SHARP_WEIGHT * pairs[:, 0, 10, 0, 0].float()  # The layout's last plane is the sharpness.
    start, step = time.monotonic(), 0
    while (done := (time.monotonic() - start) / seconds) < 1:
        step += 1
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(step / WARM_UP_STEPS, 1) * (1 - done)
        indices = torch.multinomial(weights, batch, replacement=True)
        value = loss(network, *augment(pairs[indices], palettes[indices]))
        optimizer.zero_grad()
        value.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()
        if step % 250 == 0:
            print(f"step {step}: loss {value.item():.4f} at {time.monotonic() - start:.0f} s", flush=True)
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds clips.csv")
    parser.add_argument("--output", type=Path, default=MOUTH_DENOISER.weights)
    parser.add_argument("--seconds", type=float, default=90, help="of training")
    parser.add_argument("--batch", type=int, default=32, help="windows a step")
    arguments = parser.parse_args()

    speakers = group_by_speaker(list_clips(arguments.folder, "train")).values()
    # The longest jobs start first.
    groups = sorted((clips[:CLIPS_PER_SPEAKER] for clips in speakers), key=len)
    # Speakers count equally, however many clips they have.
    jobs = [(clip, WINDOWS_PER_SPEAKER // len(group)) for group in groups for clip in group]
    with multiprocessing.get_context("spawn").Pool(usable_cpus()) as pool:
        windows = pool.starmap(make_windows, jobs, chunksize=1)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    pairs, palettes = (torch.cat([torch.from_numpy(w[part]).to(device) for w in windows]) for part in (0, 1))
    torch.manual_seed(0)
    network = train(pairs, palettes, arguments.seconds, arguments.batch)
    save_file({name: value.cpu() for name, value in network.state_dict().items()}, arguments.output)


if __name__ == "__main__":
    main()
