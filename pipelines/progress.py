"""How work reports on itself."""

from collections.abc import Callable
from typing import NamedTuple


class Progress(NamedTuple):
    stage: str  # a few words for people, such as "rendering"
    done: float
    total: float  # 0 while unknown


# Called often, on the caller's thread. To cancel, raise from it: the work stops and cleans up.
OnProgress = Callable[[Progress], None]


def ignore(progress: Progress) -> None:
    """The callback for callers who do not watch."""
