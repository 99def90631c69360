"""Converts a speaker's mouth bank to and from the arrays in a survey file.

The bank is saved because building it again would decode all the footage.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from talkface.pipelines.engines.lite.dub.calibration import LipCalibration
from talkface.pipelines.engines.lite.dub.exemplar import Exemplar, Patch
from talkface.pipelines.engines.lite.dub.mouth_bank import SpeakerMouthBank
from talkface.pipelines.engines.lite.dub.neutral_shape import HeadStates

VERSION = 3  # This must change whenever the arrays do, or the meaning of the bank's features.


def to_arrays(bank: SpeakerMouthBank) -> dict[str, np.ndarray]:
    lips, skins, axes, details = zip(*bank.exemplars)
    return {
        "lite_version": np.array(VERSION),
        "features": bank.features,
        "articulation": bank.articulation,
        "appearance": bank.appearance,
        **{f"calibration.{name}": np.asarray(value) for name, value in vars(bank.calibration).items()},
        "axes": np.array(axes),
        "details": np.array(details),
        **_patch_arrays("lips", lips),
        **_patch_arrays("skin", skins),
        **bank.heads.arrays("heads."),
    }


def from_arrays(saved: Mapping[str, np.ndarray]) -> SpeakerMouthBank | None:
    """Returns the saved bank, or None if there is none of this version, in which case it is built again."""
    if saved.get("lite_version") != VERSION:
        return None
    patches = _read_patches("lips", saved), _read_patches("skin", saved)
    exemplars = list(map(Exemplar, *patches, saved["axes"], saved["details"].tolist()))
    heads = HeadStates(*(saved[f"heads.{field.name}"] for field in fields(HeadStates)))
    fitted: list[Any] = [saved[f"calibration.{field.name}"][()] for field in fields(LipCalibration)]
    calibration = LipCalibration(*fitted)
    descriptions = saved["features"], saved["articulation"], saved["appearance"]
    return SpeakerMouthBank(*descriptions, exemplars, heads, calibration)


def _patch_arrays(name: str, patches: Sequence[Patch]) -> dict[str, np.ndarray]:
    images, points = zip(*patches)
    return {
        # The images differ in size, so they are flattened.
        f"{name}.pixels": np.concatenate(images, axis=None),
        f"{name}.shapes": np.array([image.shape for image in images]),
        f"{name}.points": np.array(points),
    }


def _read_patches(name: str, saved: Mapping[str, np.ndarray]) -> list[Patch]:
    shapes = saved[f"{name}.shapes"]
    pixels = np.split(saved[f"{name}.pixels"], np.cumsum(shapes.prod(1))[:-1])
    return list(map(Patch, map(np.reshape, pixels, shapes), saved[f"{name}.points"]))
