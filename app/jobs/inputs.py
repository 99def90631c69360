"""Translates between the names of a job's files on disk, in the pipelines, and as they were sent."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from talkface.app.kinds import FILES, SOURCE

EXTRA_FILES = "files"  # This field may be repeated, for the files that a presentation names.
_PARAMETERS = {file.http_name: file.name for file in FILES}


def extra_role(number: int) -> str:
    """Returns the role of one of a presentation's `files`. All are as long, so none starts with another."""
    return f"{EXTRA_FILES}-{number:04}"


def is_extra(role: str) -> bool:
    return role.startswith(f"{EXTRA_FILES}-")


def stored_name(role: str, sent_name: str) -> str:
    """Returns a file's name on disk. Only a plain suffix of the sender's name reaches a path."""
    suffix = PurePosixPath(sent_name).suffix.lower()
    return f"sent-{role}" + (suffix if re.fullmatch(r"\.[a-z0-9]{1,5}", suffix) else "")


@dataclass(frozen=True)
class Inputs:
    """A job's files in a local folder. A file's role is its field in the form, such as `image`."""

    folder: Path
    names: dict[str, str]  # This maps each role to the file's name as it was sent.

    def path(self, role: str) -> Path:
        return self.folder / stored_name(role, self.names[role])

    def arguments(self) -> dict[str, Any]:
        """Returns the files as keyword arguments for a `Kind`'s functions."""
        arguments: dict[str, Any] = {
            _PARAMETERS[role]: self.path(role) for role in self.names if not is_extra(role)
        }
        if SOURCE.name in arguments:  # Even if it is empty, this keeps the source from naming our own files.
            arguments["files"] = {
                name: self.path(role) for role, name in self.names.items() if is_extra(role)
            }
        return arguments

    def reword(self, message: str) -> str:
        """Names files as the sender did, and hides the server's folders."""
        message = message.replace(f"{self.folder}{os.sep}", "")
        for role, name in self.names.items():
            message = message.replace(stored_name(role, name), name)
        return message
