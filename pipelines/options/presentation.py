"""The files and options of a presentation."""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field, field_validator, model_validator

from talkface.pipelines.engines import ENGINES, EngineName
from talkface.pipelines.options.files import LAYOUT_FILES, SPEECH_FILES, InputFile
from talkface.pipelines.options.motion import MotionOptions
from talkface.pipelines.options.speakers import SpeakerOptions, split_pair
from talkface.pipelines.options.translation import translation_beside
from talkface.pipelines.options.video import VideoOptions

MAX_SPEAKERS = 4
DEFAULT_FPS = 30
DEFAULT_CACHE_GIGABYTES = 5

PRESENT_FILES = (
    InputFile(
        "source",
        "presentation",
        "A PowerPoint file with speaker notes, a Markdown file, or a recorded conversation.",
        positional=True,
        required=True,
    ),
    InputFile("portrait", "image", "A photo of the presenter."),
    InputFile("video", "video", "Footage of the presenter, in place of a photo."),
    InputFile("person", "person", "A photo of who in the footage presents, if not its main speaker."),
    InputFile("slides", "slides", "A PDF, or a folder of pictures and videos, with a slide for each scene."),
    InputFile("script", "script", "An SRT or VTT transcript that says who speaks when in a recording."),
    *(file for file in SPEECH_FILES if file.name != "script"),
    *LAYOUT_FILES,
)


class PresentOptions(SpeakerOptions, MotionOptions, VideoOptions):
    is_presentation: ClassVar[bool] = True

    text: str | None = Field(None, description="Not for a presentation, whose words come from its source.")
    size: str | None = Field(None, description="WIDTHxHEIGHT in pixels. If not given, 1920x1080.")
    speaker: list[str] = Field(
        [], description=f"NAME=PHOTO, for each of up to {MAX_SPEAKERS} speakers, from left to right."
    )
    speaker_voice: list[str] = Field([], description="NAME=VOICE gives a speaker a voice.")
    fps: float | None = Field(
        None, ge=1, le=120, description=f"Frames a second. If not given, the footage's, or {DEFAULT_FPS}."
    )
    # A random seed would change every scene on every run, so none could be used again.
    seed: int = Field(0, ge=0, lt=2**63, description="Another number gives the presenters other movements.")

    @property
    def speaker_photos(self) -> dict[str, str]:
        """The name of each speaker's photo. A server looks for it only among the request's own files."""
        return dict(map(split_pair, self.speaker))

    @field_validator("speaker")
    @classmethod
    def _check_faces(cls, items: list[str]) -> list[str]:
        """Replaces the check of a dub's speakers, whose faces are numbers."""
        pairs = [split_pair(item) for item in items]
        if not all(name and photo for name, photo in pairs):
            raise ValueError("each must be NAME=PHOTO")
        if len({name.casefold() for name, _ in pairs}) < len(pairs):
            raise ValueError("a name is given twice")
        if len(pairs) > MAX_SPEAKERS:
            raise ValueError(f"there may be {MAX_SPEAKERS} at most")
        return items

    @field_validator("engine")
    @classmethod
    def _check_engine_joins(cls, engine: EngineName) -> EngineName:
        if not ENGINES[engine].takes_motion:
            raise ValueError(f"{engine} makes its own motion, so its scenes cannot be joined without a jump")
        return engine

    @model_validator(mode="after")
    def _check_text(self) -> Self:
        if self.text is not None:
            raise ValueError("a presentation takes its words from its source, and not from text")
        return self


def transcript_beside(output: Path) -> Path:
    """Returns the file in which a recording's transcript is saved, such as talk.transcript.vtt."""
    return translation_beside(output, "transcript")
