"""The folder that `extract` fills, and its record of what is done: alignments.jsonl.

The first line describes the run. Each later line is one image or frame, written after its faces' files, so a
run that is cut short loses at most what was under way. docs/faces.md has the format.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from talkface.pipelines.errors import InputError, OptionError, OutputError, UnreadableFileError, os_errors_as
from talkface.pipelines.extract.head_crop import FACESWAP, CropGeometry
from talkface.pipelines.runtime.files import atomic_write, lock_folder

NAME, FORMAT, VERSION = "alignments.jsonl", "talkface-alignments", 2
V1_FRAMING = CropGeometry(
    side_cm=30, brow_raise=2 / 3
)  # which such a folder keeps, so that its faces stay alike
DRAFT, LOCK = ".talkface-draft", ".talkface-lock"
SUFFIX_LETTERS = 8  # at most, that go into a stem: what follows a name's last dot may be long
Record = dict[str, Any]


class Alignments:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / NAME
        self.header: Record = {}
        self._stems: set[str] = set()  # in lower case, as some file systems ignore it

    @property
    def framing(self) -> CropGeometry:
        return CropGeometry(**self.header["framing"])

    @contextmanager
    def writing(self, settings: Record) -> Iterator[None]:
        """Holds the folder for one run: a new one, or one that continues with the same settings."""
        with os_errors_as(InputError, f"Cannot write to {self.folder}"):
            created = not self.folder.exists()
            if not self.path.exists() and any(self.folder.glob("[!.]*")):
                raise InputError(f"{self.folder} holds other files: extract into a new or empty folder.")
        lock, is_open = lock_folder(self.folder / LOCK, "extract"), False
        try:
            with lock:
                if self.path.exists():
                    self._resume(settings)
                else:
                    self._begin(settings)
                is_open = True
                yield
        except BaseException:
            if is_open and not self._stems:  # a run that did nothing must not bind the folder to its settings
                with suppress(OSError):
                    self.path.unlink()
                    (self.folder / LOCK).unlink(missing_ok=True)
                    if created:
                        self.folder.rmdir()
            raise

    def add(self, record: Record, pngs: list[dict[str, bytes]]) -> None:
        """`pngs` are each face's, by subfolder. The record's stem is changed if it would cost a file."""
        draft, advice = self.folder / DRAFT, "Mend that and run the same command again to continue."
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
        """One for each image or frame that is done."""
        lines = self._lines()
        next(lines, None)
        return lines

    def _files(self, stem: str, pngs: list[dict[str, bytes]]) -> Iterator[tuple[Path, bytes]]:
        for index, face in enumerate(pngs):
            for subfolder, content in face.items():
                yield self.folder / subfolder / _file_name(stem, index), content

    def _is_free(self, stem: str, pngs: list[dict[str, bytes]]) -> bool:
        """A file that is already as it would be written is from a run that was cut short."""
        return stem.casefold() not in self._stems and all(
            not os.path.lexists(path) or (path.is_file() and path.read_bytes() == content)
            for path, content in self._files(stem, pngs)
        )

    def _lines(self) -> Iterator[Record]:
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        yield _checked(json.loads(line), header=number == 1)
                except (ValueError, LookupError, TypeError):
                    if line.endswith(b"\n") or number == 1:
                        raise UnreadableFileError(
                            f"Line {number} of {self.path} is damaged, or is not UTF-8 JSON: "
                            "mend it, or extract into a new folder."
                        ) from None

    def _begin(self, settings: Record) -> None:
        header = {"format": FORMAT, "version": VERSION, "settings": settings, "framing": FACESWAP._asdict()}
        with atomic_write(self.path) as draft:
            draft.write_bytes(_line(header))
        self.header = header

    def _resume(self, settings: Record) -> None:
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
        # Version 1 is raised to 2 by the first `update`, which comes once its sources have been checked.
        self.header = header | {"version": VERSION, "framing": header.get("framing", V1_FRAMING._asdict())}
        with self.path.open("r+b") as file:
            for last in file:  # noqa: B007
                pass
            if not last.endswith(b"\n"):  # an editor left the newline off, or a crash cut the line
                try:
                    json.loads(last)
                    file.write(b"\n")
                except ValueError:
                    file.truncate(file.tell() - len(last))


def _checked(record: Record, header: bool) -> Record:
    kinds = {"version": int, "settings": dict} if header else {"name": str, "stem": str, "faces": list}
    if not all(isinstance(record[key], kind) for key, kind in kinds.items()):
        raise TypeError
    return record


def _line(record: Record) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def _stems_for(record: Record) -> Iterator[str]:
    """For a.png: a, then a_png, a_png2 and on."""
    longer = f"{record['stem']}_{Path(record['name']).suffix[1:][:SUFFIX_LETTERS]}"
    return chain([record["stem"], longer], (f"{longer}{number}" for number in count(2)))


def _file_name(stem: str, index: int) -> str:
    return f"{stem}_{index}.png"
