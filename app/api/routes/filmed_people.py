"""Declares the response that lists the people in an avatar's footage or in an uploaded video."""

from base64 import b64encode
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, Field

if TYPE_CHECKING:
    from talkface.pipelines.speakers import FilmedPerson


class PersonInFootage(BaseModel):
    """Someone in footage."""

    face: int = Field(description="The number that the `face` and `speaker` options take.")
    main_speaker: bool = Field(description="Whether they are dubbed when nothing else says who speaks.")
    seconds: float = Field(description="How long they are in view.")
    clear_seconds: float = Field(description="How long their mouth is in plain view.")
    appearances: list[tuple[float, float]] = Field(description="The start and end of each, in seconds.")
    box: list[int] = Field(description="Their face where they first appear: left, top, right and bottom.")
    portrait: str = Field(description="A JPEG of their head, as a data: URI.")

    @classmethod
    def of(cls, person: "FilmedPerson") -> Self:
        portrait = f"data:image/jpeg;base64,{b64encode(person.portrait).decode()}"
        return cls.model_validate(vars(person) | {"portrait": portrait})


class FilmedPeople(BaseModel):
    data: list[PersonInFootage]

    @classmethod
    def of(cls, people: "list[FilmedPerson]") -> Self:
        return cls(data=[PersonInFootage.of(person) for person in people])
