"""The folder that `extract` fills, and its record of what is done: alignments.jsonl.

The first line describes the run. Each later line is one image or frame, written after its faces' files, so a
run that is cut short loses at most what was under way. docs/faces.md has the format.
"""

import json
import pickle
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from talkface.pipelines.errors import InputError, OptionError, OutputError, UnreadableFileError, os_errors_as
from talkface.pipelines.media.files import claim, staged

NAME, FORMAT, VERSION = "alignments.jsonl", "talkface-alignments", 1
DRAFT, LOCK = ".talkface-draft", ".talkface-lock"
Record = dict[str, Any]


class Alignments:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / NAME

    @contextmanager
    def writing(self, settings: Record) -> Iterator[None]:
        """Holds the folder for one run: a new one, or one that continues with the same settings."""
        with os_errors_as(InputError, f"Cannot write to {self.folder}"):
            created = not self.folder.exists()
            if not self.path.exists() and any(self.folder.glob("[!.]*")):
                raise InputError(f"{self.folder} holds other files: extract into a new or empty folder.")
        header = _line({"format": FORMAT, "version": VERSION, "settings": settings})
        lock = claim(self.folder / LOCK, "extract")
        try:
            with lock:
                if self.path.exists():
                    self._resume(settings)
                else:
                    with staged(self.path) as draft:
                        draft.write_bytes(header)
                yield
        except BaseException:
            with suppress(OSError):  # a run that did nothing must not bind the folder to its settings
                if self.path.stat().st_size == len(header) and self.path.read_bytes() == header:
                    self.path.unlink()
                    (self.folder / LOCK).unlink(missing_ok=True)
                    if created:
                        self.folder.rmdir()
            raise

    def add(self, record: Record, files: dict[str, bytes]) -> None:
        draft, advice = self.folder / DRAFT, "Mend that and run the same command again to continue."
        try:
            with os_errors_as(OutputError, f"Cannot write to {self.folder}", advice):
                for name, content in files.items():
                    (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                    draft.write_bytes(content)
                    draft.replace(self.folder / name)
                with self.path.open("ab") as file:
                    file.write(_line(record))
        finally:
            draft.unlink(missing_ok=True)

    def records(self) -> Iterator[Record]:
        """One for each image or frame that is done."""
        lines = self._lines()
        next(lines, None)
        return lines

    def write_fsa(self) -> Path:
        """The same as faceswap's alignments file, version 2.4."""
        frames = {
            record["name"]: {"faces": [_fsa_face(face) for face in record["faces"]], "video_meta": {}}
            for record in self.records()
        }
        path = self.path.with_suffix(".fsa")
        content = {"__meta__": {"version": 2.4}, "__data__": frames}
        with staged(path) as draft:
            draft.write_bytes(zlib.compress(pickle.dumps(content, protocol=4)))
        return path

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


def _fsa_face(face: Record) -> Record:
    left, top, right, bottom = map(round, face["box"])
    box = {"x": left, "y": top, "w": right - left, "h": bottom - top}
    return box | {
        "landmarks_xy": _PortableArray(face["landmarks68"]),
        "mask": {},
        "identity": {},
        "thumb": None,
    }


class _PortableArray:
    """Unpickles as float32 under NumPy 1 too, which cannot load NumPy 2's own pickles."""

    def __init__(self, values: list[Any]) -> None:
        self._values = np.array(values, np.float32)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (self._values.tolist(), "float32")
