"""The options that limit a dub to one range of its footage."""

from typing import Any

from pydantic import Field, field_validator

from talkface.pipelines.errors import described_pattern
from talkface.pipelines.options.base import OptionSet

TIME = described_pattern(
    r"^[0-9]{1,6}(:[0-5][0-9]){0,2}([.,][0-9]{1,20})?$", "a time, such as 75.5 or 1:15.5"
)


class RetakeOptions(OptionSet):
    start: str | None = Field(
        None, pattern=TIME, description="Replace only what follows this time: 75.5, 1:15.5."
    )
    end: str | None = Field(None, pattern=TIME, description="Replace only what precedes this time.")

    @property
    def is_retake(self) -> bool:
        return self.start is not None or self.end is not None

    @field_validator("start", "end", mode="before")
    @classmethod
    def _accept_numbers(cls, time: Any) -> Any:
        return f"{time:.6f}" if isinstance(time, int | float) and not isinstance(time, bool) else time


def parse_time(time: str) -> float:
    """Returns the seconds in a time such as 75.5, 1:15.5 or 00:01:15,500."""
    parts = reversed(time.replace(",", ".").split(":"))
    return round(sum(float(part) * 60**power for power, part in enumerate(parts)), 6)
