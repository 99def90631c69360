"""Gathers the options of each kind of video into one model, for the CLI, HTTP, manifests and the page."""

from copy import copy
from typing import Any, Literal, Self

from pydantic import Field, create_model, field_validator, model_validator

from talkface.pipelines.engines import ENGINES, EngineName
from talkface.pipelines.options.base import Fit, OptionSet, Retarget
from talkface.pipelines.options.layout import DEFAULT_LONGEST_SIDE, LayoutOptions
from talkface.pipelines.options.motion import SeedOptions
from talkface.pipelines.options.music import MusicOptions
from talkface.pipelines.options.retake import RetakeOptions
from talkface.pipelines.options.speakers import SpeakerOptions
from talkface.pipelines.options.speech import SpeechOptions
from talkface.pipelines.options.subject import SubjectOptions
from talkface.pipelines.options.translation import TranslationOptions


class VideoOptions(LayoutOptions, SpeechOptions, SubjectOptions):
    """The options that every kind of video takes."""

    format: Literal["mp4", "webm", "mov"] | None = Field(
        None, description="The kind of file, where no output's name tells it. If not given, mp4."
    )


class PortraitOptions(SeedOptions, VideoOptions):
    """The options of an animated portrait that every engine honours."""

    fps: float = Field(30, ge=1, le=120, description="Frames a second.")
    max_size: int = Field(
        DEFAULT_LONGEST_SIDE, ge=64, le=4096, description="Longest side of the video, in pixels."
    )
    retarget: Retarget | None = Field(
        None, description="How driving motion is applied to the portrait. If not given, naive_retarget."
    )
    fit: Fit = Field("auto", description="How driving motion meets the audio's length.")
    fast_start: bool = Field(False, description="Compile no GPU kernels. vexpress then renders more slowly.")

    @property
    def longest_side(self) -> int:
        return self.max_size

    @property
    def engine_options(self) -> OptionSet:
        """The options that belong to the chosen engine, as that engine's own model."""
        return ENGINES[self.engine].options.pick(self)

    @model_validator(mode="after")
    def _check_engine_options(self) -> Self:
        if not ENGINES[self.engine].load_for_portraits:
            raise ValueError(f"{self.engine} cannot animate a portrait")
        own_fields = type(self.engine_options).model_fields  # Making them runs the engine's own checks.
        for name in sorted(self.model_fields_set - own_fields.keys()):
            for engine, description in ENGINES.items():
                if name in description.options.model_fields:
                    raise ValueError(f"{name} is an option of the {engine} engine, not of {self.engine}")
        return self


def _engine_fields() -> dict[str, Any]:
    """Returns every engine's own fields, each tagged with its engine for the help text and the page."""
    fields = {}
    for engine, description in ENGINES.items():
        for name, declared in description.options.model_fields.items():
            field = copy(declared)
            field.json_schema_extra = {"engine": engine}
            fields[name] = field.annotation, field
    return fields


# Users type all the options of `animate` as one flat list, so each engine's are added to the common ones.
# Pass them on with `model_dump(exclude_unset=True)`, because setting another engine's option is an error.
AnimateOptions = create_model(
    "AnimateOptions", __base__=PortraitOptions, __module__=__name__, **_engine_fields()
)


class DubOptions(RetakeOptions, TranslationOptions, SpeakerOptions, MusicOptions, VideoOptions):
    length: Literal["longer", "audio", "video"] = Field(
        "longer", description="Whose length the result takes. With video, the picture is never slowed."
    )

    @field_validator("engine")
    @classmethod
    def _check_engine_dubs(cls, engine: EngineName) -> EngineName:
        if not ENGINES[engine].load_for_dubs:
            raise ValueError(f"{engine} cannot dub footage")
        return engine

    @model_validator(mode="after")
    def _check_retake(self) -> Self:
        if self.is_retake and self.length == "audio":
            raise ValueError("start and end keep the rest of the video, so length cannot be audio")
        if self.is_retake and (self.keep_sound or self.keep_music is False):
            raise ValueError("start and end always keep the old background, and never the old voice")
        return self
