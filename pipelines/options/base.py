"""The base class of every group of options, and the choices that several groups share."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from talkface.pipelines.errors import OptionError, describe_field_errors

Device = Literal["auto", "cpu", "cuda", "mps"]
Retarget = Literal["fix_face", "no_retarget", "offset_retarget", "naive_retarget"]
Fit = Literal["auto", "stretch", "loop"]


class OptionSet(BaseModel):
    """A group of options that users type. An unknown option is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        """Parses what a user typed. Raises an `OptionError` that names each bad option."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise OptionError(f"Bad option: {describe_field_errors(error.errors())}.") from None

    @classmethod
    def take(cls, values: dict[str, Any]) -> Self:
        """Removes its own options from `values`, which holds others too, and parses them."""
        return cls.parse({name: values.pop(name) for name in cls.model_fields if name in values})

    @classmethod
    def pick(cls, options: "OptionSet") -> Self:
        """Returns this group's options from among a larger set."""
        return cls.model_validate(options.model_dump(include=set(cls.model_fields), exclude_unset=True))
