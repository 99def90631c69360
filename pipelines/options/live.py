"""The options of a live session."""

from pydantic import Field, field_validator

from talkface.pipelines.engines import ENGINES, EngineName
from talkface.pipelines.options.base import OptionSet
from talkface.pipelines.options.files import BACKGROUND, LOGO, SPEECH_FILES, InputFile
from talkface.pipelines.options.layout import TRANSPARENT, LayoutOptions
from talkface.pipelines.options.motion import MotionOptions, SeedOptions
from talkface.pipelines.options.subject import SubjectOptions

MAX_SIDE_PIXELS = 1920
LAYOUT_FILES = (BACKGROUND, LOGO)
LEXICON = next(file for file in SPEECH_FILES if file.name == "lexicon")
STREAM_FILES = (
    InputFile("source", "source", "A picture with a face, or footage.", positional=True, required=True),
    InputFile("person", "person", "A photo of who is to speak in footage, if not the main speaker."),
    LEXICON,
    *LAYOUT_FILES,
)


class LiveLayoutOptions(LayoutOptions):
    """The layout of a session's frames, which are opaque and smaller than a video's may be."""

    max_size: int = Field(
        512,
        ge=64,
        le=MAX_SIDE_PIXELS,
        description="Longest side of the frames in pixels, unless size is given.",
    )
    background: str | None = Field(
        None, description="blur, a colour such as white or #0b3d91, or a picture or video file."
    )

    @property
    def longest_side(self) -> int:
        return max(self.frame_size) if self.frame_size else self.max_size

    @field_validator("background")
    @classmethod
    def _check_background_is_opaque(cls, text: str | None) -> str | None:
        if text == TRANSPARENT:
            raise ValueError("live frames cannot be transparent, so give a colour to key out, such as lime")
        return text

    @field_validator("size")
    @classmethod
    def _check_size_is_live(cls, text: str | None) -> str | None:
        if text and max(map(int, text.split("x"))) > MAX_SIDE_PIXELS:
            raise ValueError(f"each side of a live frame must be at most {MAX_SIDE_PIXELS}")
        return text


class AvatarOptions(LiveLayoutOptions, SubjectOptions):
    """The options with which a portrait or footage is prepared for live sessions."""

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


class StreamOptions(OptionSet):
    """The options of a session that is sent to an RTMP receiver."""

    reconnect_seconds: float = Field(
        600, ge=0, description="How long to go on trying to reach a receiver that has dropped."
    )
