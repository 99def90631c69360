"""The options of what a dub keeps of the footage's sound."""

from typing import Self

from pydantic import Field, model_validator

from talkface.pipelines.options.base import OptionSet


class MusicOptions(OptionSet):
    keep_music: bool | None = Field(
        None,
        description="Keep the old sound without its voices. If not given, it is kept for subtitles, "
        "translations and retakes.",
    )
    keep_sound: bool = Field(False, description="Mix the old sound in, voices too, ducked under the new.")

    @model_validator(mode="after")
    def _check_kept_sound(self) -> Self:
        if self.keep_sound and self.keep_music is not None:
            raise ValueError("keep_sound keeps all of the old sound, so it cannot be given with keep_music")
        return self
