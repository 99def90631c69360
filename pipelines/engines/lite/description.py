"""Describes the lite engine without importing it, so that options and limits can be checked quickly."""

from pathlib import Path
from typing import TYPE_CHECKING

from talkface.pipelines.engines.description import EngineDescription
from talkface.pipelines.faces.limits import FaceLimits
from talkface.pipelines.options.base import Device
from talkface.pipelines.options.motion import MotionOptions

if TYPE_CHECKING:
    from talkface.pipelines.engines.lite.engine import LiteEngine


def _load(device: Device, models: Path | None) -> "LiteEngine":
    from talkface.pipelines.engines.lite.engine import load

    return load(device)


DESCRIPTION = EngineDescription(
    load_for_portraits=_load,
    load_for_dubs=_load,
    load_for_live=_load,
    options=MotionOptions,
    stall_seconds=120,
    trial_options={},
    worker_bytes=1.5e9,
    gains_from_gpu=False,  # The warps and the encoder set the pace, and PyTorch takes seconds to start.
    face_limits=FaceLimits(yaw_degrees=55, lip_gap_cm=2.8),  # The lips part no further than this in speech.
    alpha=True,
)
