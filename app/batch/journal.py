"""What has been rendered into a folder, and from what, so that a second run redoes only the rest."""

import hashlib
import json
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from talkface.app.batch.manifest import Row
from talkface.pipelines.options import Options

FORMAT_VERSION = 1


class Journal:
    """A line for each finished video. A line that cannot be read costs no more than rendering it again."""

    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self._folder = folder
        self._path = folder / ".journal.jsonl"
        self._settings = {**settings, "talkface": version("talkface")}
        self._input_digest = cache(_digest)  # rows share their portraits
        self._entries: dict[str, dict[str, Any]] = {}
        self._path.touch()
        for line in self._path.read_bytes().splitlines():
            with suppress(ValueError, LookupError, TypeError):
                if (entry := json.loads(line))["version"] == FORMAT_VERSION:
                    self._entries[entry["output"]] = entry

    def recipe(self, row: Row) -> str:
        """A digest of all that decides the row's video: its files' content, not their names or dates."""
        inputs = {name: self._input_digest(path) for name, path in row.inputs.items()}
        options = Options.parse(row.options()).model_dump(exclude={"device"})
        return hashlib.sha256(json.dumps([inputs, options, self._settings], default=str).encode()).hexdigest()

    def result(self, row: Row, recipe: str) -> dict[str, Any] | None:
        """That of the earlier render, if the output is still the file that this recipe made."""
        entry = self._entries.get(self._name(row))
        if entry and entry["recipe"] == recipe and entry["sha256"] == _digest(row.output):
            return entry["result"]
        return None

    def add(self, row: Row, recipe: str, result: dict[str, Any]) -> None:
        entry = {"output": self._name(row), "recipe": recipe, "sha256": _digest(row.output), "result": result}
        with self._path.open("a") as file:
            # The line break goes first, to end a line that a killed run left unfinished.
            file.write("\n" + json.dumps({"version": FORMAT_VERSION, **entry}))

    def _name(self, row: Row) -> str:
        return row.output.resolve().relative_to(self._folder.resolve()).as_posix()


def _digest(path: Path) -> str | None:
    """None for what cannot be read: checking the row will say why."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None
