"""The journal records each video that was rendered into a folder, with its inputs and its manifest."""

import json
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from talkface.app.batch.manifest import Row
from talkface.pipelines.runtime.digests import DigestCache
from talkface.pipelines.runtime.files import write_errors

NAME = ".journal.jsonl"
VERSION = 2


class Entry(BaseModel):
    """One finished video. Paths are relative to the output folder.

    The defaults below are the whole upgrade from version 1, which recorded no manifest, sources or
    captions. Its fingerprints match none of today's, so its videos are the batch's own, but outdated.
    """

    model_config = ConfigDict(frozen=True, serialize_by_alias=True)

    version: int = Field(default=VERSION, ge=1, le=VERSION)
    output: str
    fingerprint: str = Field(alias="recipe")  # The alias is its name in the file.
    sha256: str  # This is the digest of the video.
    result: dict[str, Any]
    manifest: str | None = None
    sources: tuple[str, ...] = ()  # Each of the row's files is listed as "column=path".
    captions_sha256: str | None = None  # This is the digest of the video's caption file.


class Journal:
    """A line that cannot be read costs no more than rendering its video again."""

    def __init__(self, folder: Path, manifest: Path) -> None:
        self.folder, self._path = folder, folder / NAME
        self._root = folder.resolve()
        self.manifest = self._relative(manifest)
        self._digest = DigestCache()
        self._entries: dict[str, list[Entry]] = defaultdict(list)  # Each output's are oldest first.
        with write_errors(self._path):
            self._path.touch()
            lines = self._path.read_bytes().splitlines()
        for line in lines:
            with suppress(ValueError):
                entry = Entry.model_validate(json.loads(line))
                self._entries[entry.output].append(entry)

    def outputs(self) -> list[Path]:
        return [self.folder / name for name in self._entries]

    def latest(self, output: Path) -> Entry | None:
        """Returns the entry for what was last written there, whatever has become of that file."""
        return next(reversed(self._history(output)), None)

    def intact(self, output: Path) -> Entry | None:
        """Returns the entry for the file that is there now, if a batch made it and nobody has changed it."""
        history = reversed(self._history(output))
        return next((entry for entry in history if entry.sha256 == self._digest(output)), None)

    def wrote_captions(self, output: Path, captions: Path) -> bool:
        """Tells whether the caption file is exactly as a batch wrote it for that video."""
        digest = self._digest(captions)
        return any(digest and entry.captions_sha256 == digest for entry in self._history(output))

    def is_unowned(self, entry: Entry) -> bool:
        """Tells whether the entry's manifest is unknown, or has been moved or deleted."""
        return entry.manifest is None or not (self._root / entry.manifest).exists()

    def sources(self, row: Row) -> tuple[str, ...]:
        return tuple(f"{column}={self._relative(path)}" for column, path in row.inputs.items())

    def add(
        self, row: Row, fingerprint: str, result: dict[str, Any], video: Path, captions: Path | None = None
    ) -> None:
        """Records that `video` is, or is about to become, the row's output."""
        entry = Entry(
            output=self._name(row.output),
            recipe=fingerprint,
            sha256=self._digest(video) or "",
            result=result,
            manifest=self.manifest,
            sources=self.sources(row),
            captions_sha256=self._digest(captions) if captions else None,
        )
        with write_errors(self._path), self._path.open("a") as file:
            # The line break goes first, to end a line that a killed run left unfinished.
            file.write("\n" + json.dumps(entry.model_dump()))
        self._entries[entry.output].append(entry)

    def _history(self, output: Path) -> list[Entry]:
        return self._entries.get(self._name(output), [])

    def _name(self, output: Path) -> str:
        return self._relative(output.resolve())

    def _relative(self, path: Path) -> str:
        """Paths are stored relative, so that a project can be moved whole. A link keeps its own name."""
        path = path.parent.resolve() / path.name
        return Path(os.path.relpath(path, self._root) if path.drive == self._root.drive else path).as_posix()
