"""What an engine says of itself. Reading it loads no network."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field

from talkface.pipelines.faces.limits import UPRIGHT_ONLY, FaceLimits
from talkface.pipelines.options.base import Device, Fit, OptionSet, Retarget


class EngineOptions(OptionSet):
    """The options that every engine honours. An engine adds its own in a subclass, with `only`."""

    fps: float = Field(30, ge=1, le=120, description="Frames a second.")
    seed: int | None = Field(None, ge=0, lt=2**63, description="Repeats a result. Random if not given.")
    device: Device = Field("auto", description="Where the networks run.")
    max_size: int = Field(1920, ge=64, le=4096, description="Longest side of the video, in pixels.")
    retarget: Retarget | None = Field(
        None, description="How driving motion is applied to the portrait. If not given, naive_retarget."
    )
    fit: Fit = Field("auto", description="How driving motion meets the audio's length.")
    fast_start: bool = Field(False, description="Compile no GPU kernels. vexpress then renders more slowly.")


def only(engine: str, default: Any, description: str, **limits: Any) -> Any:
    """An option that one engine alone can honour."""
    return Field(default, description=description, json_schema_extra={"engine": engine}, **limits)


@dataclass(frozen=True)
class EngineDescription:
    options: type[EngineOptions]
    models: tuple[str, ...]  # the entries of configs/models.toml that it loads
    stall_seconds: float  # a render that reports nothing for so long has hung
    trial_options: dict[str, Any]  # for the quickest render that shows that it works
    worker_bytes: float | None  # of memory for each of several CPU workers; None if one keeps all cores busy
    gains_from_gpu: bool = True  # if not, it runs on one only when that is named
    face_limits: FaceLimits = UPRIGHT_ONLY  # of the portraits that it can animate
    footage: bool = False  # whether its subject may be a video
    alpha: bool = False  # whether it draws a portrait's `person` alone, so that the background can change
    live: bool = False  # whether it draws each frame as its motion arrives
