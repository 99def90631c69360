"""Writes the folder that `extract` fills, and alignments.jsonl, which records what is done.

The first line describes the run. Each later line is one image or frame, written after its faces' files, so a
run that is cut short loses at most what was in progress. docs/faces.md has the format.
"""

import json
import os
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from talkface.pipelines.errors import InputError, OptionError, OutputError, UnreadableFileError, os_errors_as
from talkface.pipelines.faceset import version_1
from talkface.pipelines.faceset.head_crop import FACESWAP, CropGeometry
from talkface.pipelines.runtime.files import atomic_write, lock_folder

NAME = "alignments.jsonl"
FORMAT = "talkface-alignments"
VERSION = 2
DRAFT_NAME = ".talkface-draft"
LOCK_NAME = ".talkface-lock"
MAX_SUFFIX_CHARACTERS = 8  # A stem takes only this much of a suffix, which may be long.
Record = dict[str, Any]


class Alignments:
    """An output folder, with its face files and its alignments file."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / NAME
        self.header: Record = {}
        self._stems: set[str] = set()  # These are in lower case, as some file systems ignore case.

    @property
    def geometry(self) -> CropGeometry:
        """Returns the geometry with which all of this folder's faces are cropped."""
        return CropGeometry(**self.header["framing"])

    @contextmanager
    def writing(self, settings: Record) -> Iterator[None]:
        """Locks the folder for a new run, or for one that resumes with the same settings."""
        with os_errors_as(InputError, f"Cannot write to {self.folder}"):
            created = not self.folder.exists()
            if not self.path.exists() and any(self.folder.glob("[!.]*")):
                raise InputError(f"{self.folder} holds other files: extract into a new or empty folder.")
        lock, is_open = lock_folder(self.folder / LOCK_NAME, "extract"), False
        try:
            with lock:
                if self.path.exists():
                    self._resume(settings)
                else:
                    self._begin(settings)
                is_open = True
                yield
        except BaseException:
            if (
                is_open and not self._stems
            ):  # A run that did nothing must not bind the folder to its settings.
                with suppress(OSError):
                    self.path.unlink()
                    (self.folder / LOCK_NAME).unlink(missing_ok=True)
                    if created:
                        self.folder.rmdir()
            raise

    def add(self, record: Record, pngs: list[dict[str, bytes]]) -> None:
        """Writes the files of one image's faces, and then its record.

        `pngs` holds each face's files by subfolder. The stem is changed if it would overwrite another file.
        """
        draft, advice = self.folder / DRAFT_NAME, "Mend that and run the same command again to continue."
        try:
            with os_errors_as(OutputError, f"Cannot write to {self.folder}", advice):
                stem = next(stem for stem in _stems_for(record) if self._is_free(stem, pngs))
                for path, content in self._files(stem, pngs):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    draft.write_bytes(content)
                    draft.replace(path)
                faces = [{"file": _file_name(stem, n), **face} for n, face in enumerate(record["faces"])]
                self._stems.add(stem.casefold())
                with self.path.open("ab") as file:
                    file.write(_line(record | {"stem": stem, "faces": faces}))
        finally:
            draft.unlink(missing_ok=True)

    def update(self, header: Record, records: Mapping[str, Record] = {}) -> None:
        """Sets fields of the first line, and of records by their names."""
        self.header |= header
        with atomic_write(self.path) as draft, draft.open("wb") as file:
            file.write(_line(self.header))
            file.writelines(_line(record | records.get(record["name"], {})) for record in self.records())

    def records(self) -> Iterator[Record]:
        """Returns one record for each image or frame that is done."""
        return islice(self._lines(), 1, None)

    def _files(self, stem: str, pngs: list[dict[str, bytes]]) -> Iterator[tuple[Path, bytes]]:
        for index, face in enumerate(pngs):
            for subfolder, content in face.items():
                yield self.folder / subfolder / _file_name(stem, index), content

    def _is_free(self, stem: str, pngs: list[dict[str, bytes]]) -> bool:
        """Tells whether a stem is unused. A file with the same content is left from an interrupted run."""
        return stem.casefold() not in self._stems and all(
            not os.path.lexists(path) or (path.is_file() and path.read_bytes() == content)
            for path, content in self._files(stem, pngs)
        )

    def _lines(self) -> Iterator[Record]:
        """Parses the header and the records. A last line that a crash cut short is skipped."""
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        yield _validated(json.loads(line), header=number == 1)
                except (ValueError, LookupError, TypeError):
                    if line.endswith(b"\n") or number == 1:
                        raise UnreadableFileError(
                            f"Line {number} of {self.path} is damaged, or is not UTF-8 JSON: "
                            "mend it, or extract into a new folder."
                        ) from None

    def _begin(self, settings: Record) -> None:
        """Writes the header of a new alignments file."""
        header = {"format": FORMAT, "version": VERSION, "settings": settings, "framing": FACESWAP._asdict()}
        with atomic_write(self.path) as draft:
            draft.write_bytes(_line(header))
        self.header = header

    def _resume(self, settings: Record) -> None:
        """Reads the header of an earlier run, and refuses to continue with other settings."""
        header = next(self._lines(), {})
        if header.get("format") != FORMAT:
            raise UnreadableFileError(f"{self.path} is not an alignments file: extract into a new folder.")
        if header["version"] > VERSION:
            raise UnreadableFileError(f"A newer talkface wrote {self.path}: upgrade to continue it.")
        before = header["settings"]
        if changed := [f"{name} was {before[name]}" for name in before if before[name] != settings.get(name)]:
            raise OptionError(
                f"{self.folder} was begun with other settings ({'; '.join(changed)}): "
                "use those, or extract into a new folder."
            )
        self._stems = {record["stem"].casefold() for record in self.records()}
        # The file gets this header at the first `update`, which comes once its sources have been checked.
        self.header = version_1.upgrade_header(header)
        self._repair_last_line()

    def _repair_last_line(self) -> None:
        """Adds the newline that an editor left off, or removes a line that a crash cut short."""
        with self.path.open("r+b") as file:
            last = deque(file, maxlen=1).pop()
            if not last.endswith(b"\n"):
                try:
                    json.loads(last)
                    file.write(b"\n")
                except ValueError:
                    file.truncate(file.tell() - len(last))


def _validated(record: Record, header: bool) -> Record:
    """Returns the record, or raises a `KeyError` or `TypeError` if a required field is wrong."""
    kinds = {"version": int, "settings": dict} if header else {"name": str, "stem": str, "faces": list}
    if not all(isinstance(record[key], kind) for key, kind in kinds.items()):
        raise TypeError
    return record


def _line(record: Record) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def _stems_for(record: Record) -> Iterator[str]:
    """Returns the stems to try in turn. For a.png they are a, a_png, a_png2 and so on."""
    longer = f"{record['stem']}_{Path(record['name']).suffix[1:][:MAX_SUFFIX_CHARACTERS]}"
    return chain([record["stem"], longer], (f"{longer}{number}" for number in count(2)))


def _file_name(stem: str, index: int) -> str:
    return f"{stem}_{index}.png"
