"""The options that say who speaks and what draws them. Videos and live sessions share them."""

from pydantic import Field

from talkface.pipelines.engines import DEFAULT_ENGINE, EngineName
from talkface.pipelines.options.base import Device, OptionSet


class SubjectOptions(OptionSet):
    engine: EngineName = Field(DEFAULT_ENGINE, description="The engine that renders the video.")
    face: int | None = Field(
        None,
        ge=0,
        description="Who speaks, counted from 0, largest first. "
        "If not given, a photo's largest face or footage's main speaker.",
    )
    device: Device = Field("auto", description="Where the networks run.")
    recognizer: str | None = Field(
        None,
        min_length=1,
        description="What follows a person from shot to shot: sface, the default, or a folder.",
    )
