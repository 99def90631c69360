"""Declares the options of POST /v1/live, and finds the server's defaults for them."""

from typing import Any

from pydantic import Field

from talkface.app.defaults import Defaults
from talkface.app.kinds import ANIMATE
from talkface.pipelines.options.layout import LayoutOptions
from talkface.pipelines.options.live import AvatarOptions, LiveLayoutOptions, SessionOptions
from talkface.pipelines.options.speech import Pronunciations, VoiceOptions


class LiveOptions(LiveLayoutOptions, SessionOptions):
    face: int | None = AvatarOptions.model_fields["face"]  # type: ignore[assignment]
    voice: str = VoiceOptions.model_fields["voice"]  # type: ignore[assignment]
    pronounce: Pronunciations = Field([])


def live_defaults(defaults: Defaults) -> dict[str, Any]:
    """Returns those of the server's defaults for a video that a live session takes too.

    A video may be larger or have a higher frame rate than a session, so numbers are held to live's range.
    A video's layout is left out, since it may be one that a session cannot show.
    """
    properties = LiveOptions.model_json_schema()["properties"]
    names = properties.keys() - LayoutOptions.model_fields.keys()
    values = {name: value for name, value in defaults.video_values(ANIMATE).items() if name in names}
    for name, value in values.items():
        lowest, highest = (properties[name].get(bound, value) for bound in ("minimum", "maximum"))
        values[name] = min(max(value, lowest), highest)
    return values
