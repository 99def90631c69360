"""A person's own mouths as plain arrays, since to collect them again would decode all their footage."""

from collections.abc import Mapping
from dataclasses import fields

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.engines.lite.dub.mouth_bank import Exemplar, SpeakerMouthBank
from talkface.pipelines.engines.lite.dub.neutral_shape import Heads
from talkface.pipelines.engines.lite.mouth.bank import Bank

VERSION = 1  # it changes with what is saved, and with the bank's space


def to_arrays(mouths: SpeakerMouthBank) -> dict[str, Floats]:
    images, matrices, points = zip(*mouths.bank.pictures)
    return mouths.heads.arrays("heads.") | {
        "lite_version": np.array(VERSION),
        "bank": mouths.bank.points,
        "pixels": np.concatenate(images, axis=None),
        "shapes": np.array([image.shape for image in images]),
        "matrices": np.array(matrices),
        "points": np.array(points),
        "lips": np.array([mouths.gap_scale, mouths.shut_width_cm]),
    }


def from_arrays(saved: Mapping[str, Floats]) -> SpeakerMouthBank | None:
    """None if they are not of this version."""
    if saved.get("lite_version") != VERSION:
        return None
    pixels = np.split(saved["pixels"], np.cumsum(saved["shapes"].prod(1))[:-1])
    images = map(np.reshape, pixels, saved["shapes"])
    patches = list(map(Exemplar, images, saved["matrices"], saved["points"]))
    heads = Heads(*(saved[f"heads.{field.name}"] for field in fields(Heads)))
    return SpeakerMouthBank(Bank(saved["bank"], patches), heads, *saved["lips"].tolist())
