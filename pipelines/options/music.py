"""The options of what a dub keeps of the footage's sound."""

from pydantic import Field

from talkface.pipelines.options.base import OptionSet


class MusicOptions(OptionSet):
    keep_sound: bool = Field(False, description="Mix the old sound in, ducked under the new.")
