"""The base of every set of options."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from talkface.pipelines.errors import OptionError


class OptionSet(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        """Options from what a user typed; raises `OptionError` naming each bad one."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            causes = (
                ": ".join([*map(str, e["loc"]), e["msg"].removeprefix("Value error, ")])
                for e in error.errors()
            )
            raise OptionError(f"Bad option: {'; '.join(causes)}.") from None

    @classmethod
    def take(cls, values: dict[str, Any]) -> Self:
        """Removes its own options from `values`, and parses them."""
        return cls.parse({name: values.pop(name) for name in cls.model_fields if name in values})
