"""The options of a live session."""

from pydantic import Field, field_validator

from talkface.pipelines.engines import ENGINES, EngineName
from talkface.pipelines.options.base import Device, OptionSet


class AvatarOptions(OptionSet):
    engine: EngineName = Field("lite", description="The engine that draws the frames.")
    face: int | None = Field(None, ge=0, description="Who speaks, counted from 0, largest first.")
    max_size: int = Field(512, ge=64, le=1920, description="Longest side of the frames, in pixels.")
    device: Device = Field("cpu", description="Where the networks run.")
    recognizer: str | None = Field(None, description="What follows a person from shot to shot in footage.")

    @field_validator("engine")
    @classmethod
    def _is_live(cls, engine: EngineName) -> EngineName:
        if not ENGINES[engine].live:
            raise ValueError(f"{engine} cannot draw live")
        return engine


class SessionOptions(OptionSet):
    fps: float = Field(25, ge=5, le=60, description="Frames a second.")
    sample_rate: int = Field(16000, ge=8000, le=96000, description="Of the sound, in and out.")
    seed: int | None = Field(None, ge=0, lt=2**63, description="Repeats the motion. Random if not given.")
    liveliness: float = Field(1.0, ge=0, le=2, description="A portrait's head, eye and brow motion.")
