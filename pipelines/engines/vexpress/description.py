"""vexpress's options and needs."""

from typing import Literal, Self

from pydantic import model_validator

from talkface.pipelines.engines.description import EngineDescription, EngineOptions, only


class VExpressOptions(EngineOptions):
    framing: Literal["face", "whole"] = only("vexpress", "face", "Render the face's square, or everything.")
    resolution: int = only("vexpress", 512, "Longest side of the render.", ge=64, le=1024, multiple_of=64)
    preset: Literal["standard", "fast"] = only(
        "vexpress", "standard", "The authors' sampling, or a faster one of unmeasured quality."
    )
    steps: int | None = only(
        "vexpress", None, "Denoising steps. If not given, 25; 10 when fast.", ge=1, le=200
    )
    guidance: float = only("vexpress", 3.5, "Classifier-free guidance; 1 is none.", ge=1, le=20)
    reference_weight: float = only("vexpress", 0.95, "Weight of attention to the portrait.", ge=0, le=10)
    audio_weight: float = only("vexpress", 3.0, "Weight of attention to the audio.", ge=0, le=10)
    window: int = only("vexpress", 24, "Frames that are denoised together.", ge=1, le=32)
    overlap: int = only("vexpress", 4, "Frames that neighbouring windows share.", ge=0, le=31)
    stride: int = only("vexpress", 1, "2 adds windows of every 2nd frame; 3, of every 4th too.", ge=1, le=4)
    audio_padding: int = only("vexpress", 2, "Frames of audio heard on each side of a frame.", ge=0, le=2)
    precision: Literal["auto", "fp16", "bf16", "fp32"] = only(
        "vexpress", "auto", "Number format; auto is fp16 on a GPU and fp32 on a CPU."
    )
    low_memory: bool = only(
        "vexpress", False, "Use less GPU memory, more slowly. A small card does so anyway."
    )

    @model_validator(mode="after")
    def _windows_advance(self) -> Self:
        if self.overlap >= self.window:
            raise ValueError(f"overlap ({self.overlap}) must be less than window ({self.window})")
        return self


DESCRIPTION = EngineDescription(
    options=VExpressOptions,
    models=("v-express", "sd-vae-ft-mse", "wav2vec2-base-960h"),
    stall_seconds=1800,  # one denoising step on a CPU, or a first compilation, can take many minutes
    trial_options={"resolution": 64, "steps": 1, "fast_start": True},
    worker_bytes=None,
)
