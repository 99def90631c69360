"""The options of a live session."""

from pydantic import Field, field_validator

from talkface.pipelines.engines import ENGINES, EngineName
from talkface.pipelines.options.motion import MotionOptions, SeedOptions
from talkface.pipelines.options.subject import SubjectOptions


class AvatarOptions(SubjectOptions):
    """The options with which a portrait or footage is prepared for live sessions."""

    max_size: int = Field(512, ge=64, le=1920, description="Longest side of the frames, in pixels.")

    @field_validator("engine")
    @classmethod
    def _check_engine_is_live(cls, engine: EngineName) -> EngineName:
        if not ENGINES[engine].load_for_live:
            raise ValueError(f"{engine} cannot draw live")
        return engine


class SessionOptions(MotionOptions, SeedOptions):
    """The options that may differ between sessions that share an avatar."""

    fps: float = Field(25, ge=5, le=60, description="Frames a second.")
    sample_rate: int = Field(16000, ge=8000, le=96000, description="Of the sound, in and out.")
