"""Converts a speaker's mouth bank to and from the arrays in a survey file.

The bank is saved because building it again would decode all the footage. The keys are part of the survey
format, and do not follow the names in the code.
"""

from collections.abc import Mapping

import numpy as np

from talkface.pipelines.engines.lite.dub.mouth_bank import Exemplar, SpeakerMouthBank
from talkface.pipelines.engines.lite.dub.neutral_shape import HeadStates

VERSION = 1  # This must change whenever the arrays do, or the meaning of the bank's features.
# These are the keys of the fields of HeadStates, in order.
HEAD_KEYS = [f"heads.{name}" for name in ("frame", "axes", "origin", "silent", "speech", "lips", "light")]


def to_arrays(bank: SpeakerMouthBank) -> dict[str, np.ndarray]:
    images, matrices, points = zip(*bank.exemplars)
    return dict(zip(HEAD_KEYS, vars(bank.heads).values(), strict=True)) | {
        "lite_version": np.array(VERSION),
        "bank": bank.features,
        "pixels": np.concatenate(images, axis=None),  # The images differ in size, so they are flattened.
        "shapes": np.array([image.shape for image in images]),
        "matrices": np.array(matrices),
        "points": np.array(points),
        "lips": np.array([bank.gap_scale, bank.closed_width_cm]),
    }


def from_arrays(saved: Mapping[str, np.ndarray]) -> SpeakerMouthBank | None:
    """Returns the saved bank, or None if there is none of this version, in which case it is built again."""
    if saved.get("lite_version") != VERSION:
        return None
    pixels = np.split(saved["pixels"], np.cumsum(saved["shapes"].prod(1))[:-1])
    images = map(np.reshape, pixels, saved["shapes"])
    exemplars = list(map(Exemplar, images, saved["matrices"], saved["points"]))
    heads = HeadStates(*(saved[key] for key in HEAD_KEYS))
    return SpeakerMouthBank(saved["bank"], exemplars, heads, *saved["lips"].tolist())
