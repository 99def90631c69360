"""Every option of a video, gathered into one model for the CLI, HTTP, manifests and the web form."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from talkface.pipelines.engines import DEFAULT_ENGINE, ENGINES, EngineName
from talkface.pipelines.engines.lite.description import LiteOptions
from talkface.pipelines.engines.vexpress.description import VExpressOptions
from talkface.pipelines.options.base import Device, OptionSet
from talkface.pipelines.options.layout import LayoutOptions
from talkface.pipelines.options.speech import SpeechOptions


class SubjectOptions(OptionSet):
    engine: EngineName = Field(DEFAULT_ENGINE, description="The engine that renders the video.")
    face: int = Field(0, ge=0, description="Which face speaks, counted from 0, largest first.")


class ReidentificationOptions(OptionSet):
    recognizer: str | None = Field(
        None,
        min_length=1,
        description="What follows a person from shot to shot: sface, the default, or a folder.",
    )


class AnimateOptions(
    ReidentificationOptions, VExpressOptions, LiteOptions, LayoutOptions, SpeechOptions, SubjectOptions
):
    """Pass these on with `model_dump(exclude_unset=True)`: setting another engine's option is an error."""

    @model_validator(mode="after")
    def _engine_honours_all(self) -> Self:
        for name in sorted(self.model_fields_set):
            owners = [engine for engine, about in ENGINES.items() if name in about.options.model_fields]
            if owners and self.engine not in owners:
                raise ValueError(f"{name} is an option of the {owners[0]} engine, not of {self.engine}")
        return self


class DubOptions(ReidentificationOptions, LayoutOptions, SpeechOptions):
    engine: EngineName = Field(DEFAULT_ENGINE, description="The engine that renders the video.")
    face: int | None = Field(
        None, ge=0, description="Who speaks, counted from 0, largest first. If not given, the main speaker."
    )
    length: Literal["longer", "audio", "video"] = Field(
        "longer", description="Whose length the result takes."
    )
    keep_sound: bool = Field(False, description="Mix the old sound in, ducked under the new.")
    device: Device = Field("auto", description="Where the networks run.")

    @field_validator("engine")
    @classmethod
    def _takes_footage(cls, engine: EngineName) -> EngineName:
        if not ENGINES[engine].footage:
            raise ValueError(f"{engine} cannot dub footage")
        return engine
