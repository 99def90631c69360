"""The base class of every group of options, and the choices that several groups share."""

import re
from typing import Any, Literal, Self, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.fields import FieldInfo

from talkface.pipelines.errors import OptionError, describe_field_errors

Device = Literal["auto", "cpu", "cuda", "mps"]
Retarget = Literal["fix_face", "no_retarget", "offset_retarget", "naive_retarget"]
Fit = Literal["auto", "stretch", "loop"]


def split_list(text: str) -> list[str]:
    """Reads one text, such as a cell or a variable, as a list. Semicolons or line breaks divide it."""
    return [item.strip() for item in re.split(r"[;\r\n]", text) if item.strip()]


def is_list(field: FieldInfo) -> bool:
    """Returns whether an option takes several values. Such an option is declared as `list[str]`."""
    return get_origin(field.annotation) is list


class OptionSet(BaseModel):
    """A group of options that users type. An unknown option is an error."""

    # A command uses few of the groups, so each one's validator is built only when it is first needed.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _split_lists(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return values | {
            name: split_list(values[name])
            for name, field in cls.model_fields.items()
            if isinstance(values.get(name), str) and is_list(field)
        }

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
