"""Declares the options of POST /v1/live, and finds the server's defaults for them."""

from typing import Any

from pydantic import Field

from talkface.app.defaults import Defaults
from talkface.app.kinds import ANIMATE
from talkface.pipelines.options.live import AvatarOptions, SessionOptions
from talkface.pipelines.options.speech import Pronunciations, VoiceOptions


class LiveOptions(SessionOptions):
    face: int | None = AvatarOptions.model_fields["face"]  # type: ignore[assignment]
    max_size: int = AvatarOptions.model_fields["max_size"]  # type: ignore[assignment]
    voice: str = VoiceOptions.model_fields["voice"]  # type: ignore[assignment]
    pronounce: Pronunciations = Field([])


def live_defaults(defaults: Defaults) -> dict[str, Any]:
    """Returns those of the server's defaults for a video that a live session takes too.

    A video may be larger or have a higher frame rate than a session, so numbers are held to live's range.
    """
    properties = LiveOptions.model_json_schema()["properties"]
    values = {name: value for name, value in defaults.video_values(ANIMATE).items() if name in properties}
    for name, value in values.items():
        lowest, highest = (properties[name].get(bound, value) for bound in ("minimum", "maximum"))
        values[name] = min(max(value, lowest), highest)
    return values
