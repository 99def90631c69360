"""The options that give the speakers of a dub's lines their faces and voices."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from talkface.pipelines.errors import OptionError
from talkface.pipelines.options.base import OptionSet, split_list

OFF_SCREEN = "none"  # This takes the place of a face's number, for a speaker who is not seen.
FACE_PATTERN = re.compile(rf"[0-9]{{1,6}}|{OFF_SCREEN}", re.IGNORECASE)
VOICE_PATTERN = re.compile(r"\w[\w-]{0,99}")  # It keeps a voice's name from being a path.


class SpeakerOptions(OptionSet):
    """Options never name a file, because requests set them. `split_speaker_photos` takes photos out first."""

    speaker: list[str] = Field(
        [],
        description="NAME=N gives a speaker of the subtitles face number N, and NAME=none no "
        "face. Local commands also take NAME=PHOTO. If not given, whoever's lips moved with the old sound.",
    )
    speaker_voice: list[str] = Field([], description="NAME=VOICE gives a speaker of the subtitles a voice.")

    @property
    def speaker_faces(self) -> dict[str, int | None]:
        """The face of each speaker that `speaker` names, or None for one who is off screen."""
        return {name: int(face) if face.isdigit() else None for name, face in map(split_pair, self.speaker)}

    @property
    def speaker_voices(self) -> dict[str, str]:
        return dict(map(split_pair, self.speaker_voice))

    @field_validator("speaker")
    @classmethod
    def _check_faces(cls, items: list[str]) -> list[str]:
        return _checked(items, FACE_PATTERN, f"NAME=N, where N is a face's number or {OFF_SCREEN}")

    @field_validator("speaker_voice")
    @classmethod
    def _check_voices(cls, items: list[str]) -> list[str]:
        return _checked(items, VOICE_PATTERN, "NAME=VOICE, where VOICE is a voice's name")


def split_speaker_photos(given: Any) -> tuple[dict[str, Path], Any]:
    """Splits a local user's `speaker` into the photos, by name, and the rest, which is the option."""
    items = split_list(given) if isinstance(given, str) else given
    is_list = isinstance(items, list | tuple) and all(isinstance(item, str) for item in items)
    if not is_list or _repeated_name(items):
        return {}, given  # Parsing the option says what is wrong with it.
    photos, rest = {}, []
    for item in items:
        name, value = split_pair(item)
        if name and value and not FACE_PATTERN.fullmatch(value):
            photos[name] = Path(value).expanduser()  # A shell does not expand the ~ of NAME=~/photo.jpg.
        else:
            rest.append(item)
    return photos, rest


def match_names(given: Collection[str], speakers: Collection[str | None], option: str) -> dict[str, str]:
    """Returns the speaker that each name of an option means, in any case. An unknown name is an error."""
    known = {speaker.casefold(): speaker for speaker in speakers if speaker}
    for name in given:
        if name.casefold() not in known:
            listed = f"The speakers are {', '.join(known.values())}" if known else "No line has a speaker"
            raise OptionError(f"Bad option: {option}: no line is spoken by {name}. {listed}.")
    return {name: known[name.casefold()] for name in given}


def split_pair(item: str) -> tuple[str, str]:
    name, _, value = item.partition("=")
    return name.strip(), value.strip()


def _repeated_name(items: Iterable[str]) -> str | None:
    seen = set()
    for name, _ in map(split_pair, items):
        if name and name.casefold() in seen:
            return name
        seen.add(name.casefold())
    return None


def _checked(items: list[str], value_pattern: re.Pattern[str], form: str) -> list[str]:
    if twice := _repeated_name(items):
        raise ValueError(f"{twice} is given twice")
    if not all(name and value_pattern.fullmatch(value) for name, value in map(split_pair, items)):
        raise ValueError(f"each must be {form}")
    return items
