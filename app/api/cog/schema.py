"""Declares the inputs of V-Express's Replicate wrapper, and translates them into a job's options."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, WithJsonSchema, field_validator

from talkface.app.jobs.job import Event
from talkface.pipelines.errors import described_pattern
from talkface.pipelines.options.video import AnimateOptions

ENGINE = "vexpress"
ID = described_pattern(r"^[\w.-]{1,200}$", "up to 200 letters, digits, dots, hyphens or underscores")
MIN_SIDE_PIXELS = 64
MAX_SIDE_PIXELS = 2048
RESOLUTION_STEP_PIXELS = 64
MAX_RESOLUTION_PIXELS = 1024  # A larger video is rendered at this size and then scaled.
SEED_COUNT = 2**63  # The wrapper's generator takes any 64-bit number, signed or not.
RETARGET = {
    "standard": "fix_face",
    "gentle": "offset_retarget",
    "normal": "offset_retarget",
    "fast": "naive_retarget",
}
# These inputs are passed on unchanged, as the options that are named here.
OPTIONS = {
    "reference_attention_weight": "reference_weight",
    "audio_attention_weight": "audio_weight",
    "num_inference_steps": "steps",
    "frames_per_second": "fps",
    "guidance_scale": "guidance",
    "num_context_frames": "window",
    "context_stride": "stride",
    "context_overlap": "overlap",
    "num_audio_padding_frames": "audio_padding",
}

# The client of cog reads each input's `type`, so an optional input cannot be a union with null.
_FILE = WithJsonSchema({"type": "string", "format": "uri"})
_Side = Annotated[int, Field(ge=MIN_SIDE_PIXELS, le=MAX_SIDE_PIXELS)]
_INTEGER = WithJsonSchema({"type": "integer"})


def _like_option(name: str, default: float, **settings: Any) -> Any:
    """Returns a field with the range of the input's option, and the wrapper's default."""
    option = AnimateOptions.model_fields[OPTIONS[name]]
    limits = {k: getattr(rule, k) for rule in option.metadata for k in ("ge", "le") if hasattr(rule, k)}
    return Field(default, description=f"The option {OPTIONS[name]}.", **limits, **settings)


def _number_inputs(schema: dict[str, Any]) -> None:
    for order, field in enumerate(schema["properties"].values()):
        field["x-order"] = order


class Input(BaseModel):
    """Files are http(s) URLs or data: URIs."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, json_schema_extra=_number_inputs)

    reference_image: Annotated[str, _FILE] = Field(description="The portrait.")
    driving_video: Annotated[str | None, _FILE] = Field(None, description="Gives the head's motion.")
    driving_audio: Annotated[str | None, _FILE] = Field(
        None, description="The speech.", validate_default=True
    )
    use_video_audio: bool = Field(False, description="Take the sound from driving_video, if there is one.")
    motion_mode: Literal["standard", "gentle", "normal", "fast"] = "fast"
    image_width: _Side = Field(512, description="The larger side is the video's.")
    image_height: _Side = Field(512, description="The picture keeps its shape.")
    reference_attention_weight: float = _like_option("reference_attention_weight", 0.95)
    audio_attention_weight: float = _like_option("audio_attention_weight", 3.0)
    num_inference_steps: int = _like_option("num_inference_steps", 25)
    frames_per_second: float = _like_option("frames_per_second", 30)
    guidance_scale: float = _like_option("guidance_scale", 3.5)
    num_context_frames: int = _like_option("num_context_frames", 12)
    context_stride: int = _like_option("context_stride", 1)
    context_overlap: int = _like_option("context_overlap", 4, validate_default=True)
    num_audio_padding_frames: int = _like_option("num_audio_padding_frames", 2)
    seed: Annotated[int | None, _INTEGER] = Field(None, description="Random if not given.")

    @field_validator("driving_audio")
    @classmethod
    def _require_audio_or_video(cls, audio: str | None, others: ValidationInfo) -> str | None:
        if not (audio or others.data.get("driving_video")):
            raise ValueError("give driving_audio, driving_video or both")
        return audio

    @field_validator("context_overlap")
    @classmethod
    def _require_shorter_overlap(cls, overlap: int, others: ValidationInfo) -> int:
        if overlap >= others.data.get("num_context_frames", overlap + 1):
            raise ValueError("it must be less than num_context_frames")
        return overlap

    def files(self) -> dict[str, str]:
        """Maps each of the job's files to the input that it comes from."""
        names = {"image": "reference_image", "audio": "driving_audio", "driving_video": "driving_video"}
        if self.use_video_audio and self.driving_video:
            del names["audio"]
        return {role: name for role, name in names.items() if getattr(self, name)}

    def options(self) -> dict[str, Any]:
        side = max(self.image_width, self.image_height)
        resolution = round(side / RESOLUTION_STEP_PIXELS) * RESOLUTION_STEP_PIXELS
        options = {option: getattr(self, name) for name, option in OPTIONS.items()} | {
            "engine": ENGINE,
            "framing": "whole",
            "resolution": min(resolution, MAX_RESOLUTION_PIXELS),
            "max_size": side,
            "seed": None if self.seed is None else self.seed % SEED_COUNT,
        }
        if self.driving_video:  # The wrapper stretches any video to the audio's length.
            options |= {"retarget": RETARGET[self.motion_mode], "fit": "stretch"}
        return options


class PredictionRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str | None = Field(None, pattern=ID)
    input: Input
    webhook: str | None = None
    webhook_events_filter: list[Literal["start", "output", "logs", "completed"]] | None = None
    output_file_prefix: None = Field(None, description="Not supported: the output is a data: URI.")
    created_at: datetime | None = Field(None, description="cog's callers send it. The server keeps its own.")
    context: dict[str, str] | None = Field(None, description="cog's client sends it. The model reads none.")

    def webhook_events(self) -> list[Event]:
        """Translates cog's events. The only output comes at the end, and nothing is logged before it."""
        wanted = set(self.webhook_events_filter or ("start", "completed"))
        causes: dict[Event, set[str]] = {"completed": {"completed", "output"}, "start": {"start"}}
        return [event for event, names in causes.items() if names & wanted]
