"""Trains the network for covered mouths and odd eyes: `python -m training.portraits.parts CLIPS`.

The clips show neither, so they are painted on. Things are also painted beside the mouth, and eyes of
ordinary size, so that the network cannot learn just to spot paint.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from talkface.pipelines.arrays import AnyFloats, Image
from talkface.pipelines.faces.geometry import crop, transform
from talkface.pipelines.faces.landmarks import OUTER_BOTTOM, OUTER_TOP
from talkface.pipelines.faces.models.classifiers import (
    EYES,
    MOUTH,
    OCCLUDED_MOUTH,
    PART_CM,
    PART_PX,
    UNUSUAL_EYES,
    crop_matrix,
)
from talkface.pipelines.faces.models.mesh import keypoints
from talkface.pipelines.runtime.paths import BUNDLED_MODELS
from training.clips.dataset import TrainingClip, group_by_speaker, list_clips
from training.portraits import augmentation, eyes, mobilenet, occluders
from training.portraits.canvas import PX_PER_CM, SIDE_CM, SIDE_PX, blur, paint, random_direction, skin_colour

CLIPS_PER_SPEAKER = 2
FRAMES_PER_CLIP = 16
# These are shares of the lips' area that an occluder hides. Examples between the two are not trained on.
MIN_COVERED_SHARE = 0.65
MAX_CLEAR_SHARE = 0.25
# Each example of a batch trains one output, and has one label.
BATCH = (
    [(OCCLUDED_MOUTH, True)] * 18
    + [(OCCLUDED_MOUTH, False)] * 30
    + [(UNUSUAL_EYES, True)] * 6
    + [(UNUSUAL_EYES, False)] * 10
)
LEARNING_RATE = 1e-3
OCCLUDERS = [occluders.mask] * 2 + [occluders.hand] * 4 + [occluders.microphone, occluders.everyday_object]


class FaceCrops(NamedTuple):
    mouth: Image
    lips: AnyFloats  # This is the mask of the lips in `mouth`.
    eyes: Image


class NormalizeExposure(nn.Module):
    """Brings every picture to one brightness, so that dark skin or dim light hides nothing."""

    def forward(self, x: Tensor) -> Tensor:
        return x * 135 / (x.mean((1, 2, 3), keepdim=True) + 10)


def real_crops(clips: list[TrainingClip]) -> list[FaceCrops]:
    """Returns crops of the mouth and the eyes from a few frames of each speaker."""
    crops = []
    for clip in (
        clip
        for speaker_clips in group_by_speaker(clips).values()
        for clip in speaker_clips[:CLIPS_PER_SPEAKER]
    ):
        frames, meshes = clip.frames(), clip.meshes()
        crops += [
            _crop_parts(frames[i], meshes[i])
            for i in np.linspace(0, len(frames) - 1, FRAMES_PER_CLIP).astype(int)
        ]
    return crops


def _crop_parts(frame: Image, mesh: AnyFloats) -> FaceCrops:
    to_mouth, to_eyes = (crop_matrix(keypoints(mesh), part, SIDE_CM, SIDE_PX) for part in (MOUTH, EYES))
    outline = transform(mesh[OUTER_TOP + OUTER_BOTTOM, :2], to_mouth).round().astype(np.int32)
    lips = np.zeros((SIDE_PX, SIDE_PX), np.float32)
    cv2.fillConvexPoly(lips, cv2.convexHull(outline), 1)
    return FaceCrops(crop(frame, to_mouth, SIDE_PX), blur(lips, 0.08), crop(frame, to_eyes, SIDE_PX))


def example(random: Generator, crops: FaceCrops, output: int, label: bool) -> Image:
    """Returns an augmented picture for which the network's `output` should give `label`."""
    picture: AnyFloats = (crops.mouth if output == OCCLUDED_MOUTH else crops.eyes).astype(np.float32)
    if random.random() < 0.3:  # This darkens the skin.
        picture = 255 * (picture / 255) ** random.uniform(1, 1.8) * random.uniform(0.45, 0.9)
    if output == OCCLUDED_MOUTH:
        picture = _mouth(random, picture, crops.lips, covered=label)
    else:
        picture = eyes.unusual_eyes(random, picture) if label else eyes.ordinary_eyes(random, picture)
    restyled = augmentation.restyle(random, picture).clip(0, 255).astype(np.uint8)
    return augmentation.degrade(random, _misalign(random, restyled))


def _mouth(random: Generator, picture: AnyFloats, lips: AnyFloats, covered: bool) -> AnyFloats:
    skin, style = skin_colour(picture), random.random()
    if style < 0.3:
        picture = augmentation.beard(random, picture, lips)
    elif style < 0.4:
        picture = augmentation.lipstick(random, picture, lips)
    elif style < 0.52 and not covered:
        picture = augmentation.drawn_mouth(random, picture)
    if covered or random.random() < 0.45:
        picture = _occlude(random, picture, lips, skin, covered)
    return picture


def _occlude(
    random: Generator, picture: AnyFloats, lips: AnyFloats, skin: AnyFloats, covered: bool
) -> AnyFloats:
    occluder = OCCLUDERS[random.integers(len(OCCLUDERS))]
    while True:
        distance = random.uniform(0, 2.4) if covered else random.uniform(3.5, 9)
        colours, opacity = occluder(random, distance * random_direction(random), skin)
        hidden = (opacity * lips).sum() / lips.sum()
        if hidden > MIN_COVERED_SHARE if covered else hidden < MAX_CLEAR_SHARE:
            shadow = np.roll(blur(opacity, 0.4), random.integers(-3, 5, 2), (0, 1))
            return paint(paint(picture, 0, shadow * random.uniform(0, 0.6)), colours, opacity)


def _misalign(random: Generator, picture: Image) -> Image:
    """Crops the network's input as a slightly wrong mesh would, from a head that may be turned."""
    matrix: AnyFloats = cv2.getRotationMatrix2D((0, 0), random.normal(0, 7), np.exp(random.normal(0, 0.13)))
    matrix *= PART_PX / PART_CM / PX_PER_CM
    matrix[0] *= random.choice([-1, 1]) * random.uniform(0.7, 1.15)
    matrix[:, 2] = PART_PX / 2 + random.normal(0, 4, 2) - matrix[:, :2].sum(1) * SIDE_PX / 2
    return cv2.warpAffine(picture, matrix, (PART_PX, PART_PX), borderMode=cv2.BORDER_REPLICATE)


def train(crops: list[FaceCrops], steps: int, seed: int = 0) -> nn.Module:
    """Fine-tunes MobileNet, and returns a network that gives both probabilities."""
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    trunk = mobilenet.trunk(mobilenet.pretrained())
    network = nn.Sequential(NormalizeExposure(), trunk, nn.Dropout(0.2), nn.Conv2d(576, 2, 1))
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, steps, pct_start=0.1)
    outputs, labels = torch.tensor(BATCH).T
    for step in range(steps):
        batch = [example(random, crops[random.integers(len(crops))], *kind) for kind in BATCH]
        pictures = torch.from_numpy(np.stack(batch)).permute(0, 3, 1, 2).float()
        logits = network(pictures)[range(len(BATCH)), outputs, 0, 0]
        loss = nn.functional.binary_cross_entropy_with_logits(logits, labels.float())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 50 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
    return nn.Sequential(network, nn.Sigmoid())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="the folder with clips.csv")
    parser.add_argument("--steps", type=int, default=1000)
    arguments = parser.parse_args()
    trained = train(real_crops(list_clips(arguments.clips, "train")), arguments.steps)
    mobilenet.export(trained, PART_PX, BUNDLED_MODELS / "portraits/parts.onnx")
