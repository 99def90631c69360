"""Finds the files that a source names, in its folder or among those that were uploaded with it."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from talkface.pipelines.errors import UnreadableFileError
from talkface.pipelines.runtime.files import StrPath

# These are the only files that an uploaded source may use, by the names that their sender gave them.
Uploads = Mapping[str, StrPath]

ADDRESS = re.compile(r"[a-z][a-z+.-]+:(?=//)|data:", re.IGNORECASE)


def find_file(name: str, folder: Path, uploads: Uploads | None) -> Path:
    """Returns the file that `name` means, which is relative to `folder` unless there are `uploads`.

    An upload's name may lack the folders of `name`, or have more of them. The disk is then never searched.
    """
    if ADDRESS.match(name):
        raise UnreadableFileError(f"{name[:60]} is an address, and none is fetched. Save it as a file.")
    if uploads is None:
        return folder / name
    wanted = path_parts(name)
    sent = {path_parts(upload): Path(path) for upload, path in uploads.items()}
    if wanted in sent:
        return sent[wanted]
    matches = [path for parts, path in sent.items() if wanted and _end_alike(parts, wanted)]
    if not matches:
        raise UnreadableFileError(f"{name} is not among the files that were sent. Add it to files.")
    if len(matches) > 1:
        raise UnreadableFileError(f"Several files that were sent could be {name}. Send it by that very name.")
    return matches[0]


def path_parts(name: str) -> tuple[str, ...]:
    """Splits a path from any system. macOS stores an accent apart from its letter, so they are joined."""
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", name))
    return tuple(part for part in parts if part not in ("", "."))


def _end_alike(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    return all(a.casefold() == b.casefold() for a, b in zip(reversed(first), reversed(second)))
