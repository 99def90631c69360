"""Declares the vexpress engine's options and requirements, without importing PyTorch."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from talkface.pipelines.engines.description import EngineDescription
from talkface.pipelines.options.base import Device, OptionSet

if TYPE_CHECKING:
    from talkface.pipelines.engines.vexpress.engine import VExpress


class VExpressOptions(OptionSet):
    framing: Literal["face", "whole"] = Field("face", description="Render the face's square, or everything.")
    resolution: int = Field(512, description="Longest side of the render.", ge=64, le=1024, multiple_of=64)
    preset: Literal["standard", "fast"] = Field(
        "standard", description="The authors' sampling, or a faster one of unmeasured quality."
    )
    steps: int | None = Field(
        None, description="Denoising steps. If not given, 25; 10 when fast.", ge=1, le=200
    )
    guidance: float = Field(3.5, description="Classifier-free guidance; 1 is none.", ge=1, le=20)
    reference_weight: float = Field(0.95, description="Weight of attention to the portrait.", ge=0, le=10)
    audio_weight: float = Field(3.0, description="Weight of attention to the audio.", ge=0, le=10)
    window: int = Field(24, description="Frames that are denoised together.", ge=1, le=32)
    overlap: int = Field(4, description="Frames that neighbouring windows share.", ge=0, le=31)
    stride: int = Field(1, description="2 adds windows of every 2nd frame; 3, of every 4th too.", ge=1, le=4)
    audio_padding: int = Field(2, description="Frames of audio heard on each side of a frame.", ge=0, le=2)
    precision: Literal["auto", "fp16", "bf16", "fp32"] = Field(
        "auto", description="Number format; auto is fp16 on a GPU and fp32 on a CPU."
    )
    low_memory: bool = Field(
        False, description="Use less GPU memory, more slowly. A small card does so anyway."
    )

    @model_validator(mode="after")
    def _windows_advance(self) -> Self:
        if self.overlap >= self.window:
            raise ValueError(f"overlap ({self.overlap}) must be less than window ({self.window})")
        return self


def _load(device: Device, models: Path | None) -> "VExpress":
    from talkface.pipelines.engines.vexpress.engine import load

    return load(device, models)


DESCRIPTION = EngineDescription(
    load_for_portraits=_load,
    takes_motion=False,
    min_face_pixels=512,  # It renders at its own resolution, so a smaller portrait saves no time.
    options=VExpressOptions,
    models=("v-express", "sd-vae-ft-mse", "wav2vec2-base-960h"),
    stall_seconds=1800,  # A step on a CPU, or a first compilation, can take many minutes.
    trial_options={"resolution": 64, "steps": 1, "fast_start": True},
    worker_bytes=None,
)
