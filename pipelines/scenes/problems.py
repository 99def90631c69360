"""Collects the problems of a source, so that its author hears of them all at once."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from talkface.pipelines.errors import InputError
from talkface.pipelines.speech.text.readings import ScriptError

MAX_LISTED = 100  # An error lists so many problems, and counts the rest.


class Location(NamedTuple):
    unit: str  # This is "Line" or "Slide".
    number: int  # It counts from 1.

    def __str__(self) -> str:
        return f"{self.unit} {self.number}"


class Problems:
    def __init__(self, source: Path) -> None:
        self._source = source
        self._found: list[tuple[Location | None, InputError]] = []

    def add(self, location: Location | None, error: InputError) -> None:
        """Records a problem. One without a location is about the source as a whole."""
        self._found.append((location, error))

    @contextmanager
    def at(self, location: Location | None) -> Iterator[None]:
        """Records an `InputError` from the block, in place of raising it."""
        try:
            yield
        except InputError as error:
            self.add(location, error)

    def raise_if_any(self) -> None:
        """Raises one error that lists them in order. It has their class, if they all have the same."""
        if not self._found:
            return
        ordered = sorted(self._found, key=lambda found: found[0].number if found[0] else 0)
        rows = list(dict.fromkeys(_describe(*found) for found in ordered))
        classes = {type(error) for _, error in ordered}
        error_class = classes.pop() if len(classes) == 1 else ScriptError
        if len(rows) == 1:
            raise error_class(f"{self._source.name}: {rows[0]}" if ordered[0][0] else rows[0])
        more = [f"There are {len(rows) - MAX_LISTED:,} more."] if len(rows) > MAX_LISTED else []
        heading = f"{self._source.name} has {len(rows):,} problems:"
        raise error_class("\n".join([heading, *rows[:MAX_LISTED], *more]))


def _describe(location: Location | None, error: InputError) -> str:
    if location is None:
        return str(error)
    # A paragraph is checked as a script of its own, whose line numbers are not those of the source.
    return f"{location}: " + re.sub(r" on line \d+ of the script", "", str(error))
