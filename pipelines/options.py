"""Every option of a video, declared once for the CLI, HTTP, manifests and the web form."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from talkface.pipelines.errors import OptionError, list_faults

EngineName = Literal["lite", "vexpress"]
Device = Literal["auto", "cpu", "cuda", "mps"]
Retarget = Literal["fix_face", "no_retarget", "offset_retarget", "naive_retarget"]
Fit = Literal["auto", "stretch", "loop"]


def only(engine: EngineName, default: Any, description: str, **limits: Any) -> Any:
    """An option that one engine alone can honour."""
    return Field(default, description=description, json_schema_extra={"engine": engine}, **limits)


class OptionSet(BaseModel):
    """Options that users type: an unknown one is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        """Options from what a user typed; raises `OptionError` naming each bad one."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise OptionError(f"Bad option: {list_faults(error.errors())}.") from None


class Options(OptionSet):
    """Pass these on with `model_dump(exclude_unset=True)`: setting another engine's option is an error."""

    engine: EngineName = Field("lite", description="The engine that renders the video.")
    face: int = Field(0, ge=0, description="Which face speaks, counted from 0, largest first.")
    fps: float = Field(30, ge=1, le=120, description="Frames a second.")
    seed: int | None = Field(None, ge=0, lt=2**63, description="Repeats a result. Random if not given.")
    device: Device = Field("auto", description="Where the networks run.")
    max_size: int = Field(1920, ge=64, le=4096, description="Longest side of the video, in pixels.")
    retarget: Retarget | None = Field(
        None, description="How driving motion is applied to the portrait. If not given, naive_retarget."
    )
    fit: Fit = Field("auto", description="How driving motion meets the audio's length.")

    liveliness: float = only("lite", 1.0, "Head, eye and brow motion; 0 moves the mouth only.", ge=0, le=2)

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
    low_memory: bool = only("vexpress", False, "Use less GPU memory, a little more slowly.")
    fast_start: bool = Field(False, description="Compile no GPU kernels. vexpress then renders more slowly.")

    @model_validator(mode="after")
    def _engine_honours_all(self) -> Self:
        for name in sorted(self.model_fields_set):
            extra = Options.model_fields[name].json_schema_extra
            if isinstance(extra, dict) and extra["engine"] != self.engine:
                raise ValueError(f"{name} is an option of the {extra['engine']} engine, not of {self.engine}")
        return self

    @model_validator(mode="after")
    def _windows_advance(self) -> Self:
        if self.overlap >= self.window:
            raise ValueError(f"overlap ({self.overlap}) must be less than window ({self.window})")
        return self
