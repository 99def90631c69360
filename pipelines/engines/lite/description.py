"""lite's options and needs."""

from talkface.pipelines.engines.description import EngineDescription, EngineOptions, only
from talkface.pipelines.faces.limits import FaceLimits


class LiteOptions(EngineOptions):
    liveliness: float = only("lite", 1.0, "Head, eye and brow motion; 0 moves the mouth only.", ge=0, le=2)


DESCRIPTION = EngineDescription(
    options=LiteOptions,
    models=(),
    stall_seconds=120,
    trial_options={},
    worker_bytes=1.5e9,
    gains_from_gpu=False,  # the warps and the encoder set the pace, and PyTorch takes seconds to start
    face_limits=FaceLimits(yaw_degrees=55, lip_gap_cm=2.8),  # in speech the lips part no further
    footage=True,
    alpha=True,
    live=True,
)
