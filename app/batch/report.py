"""Writes report.json, which says what became of each row in the latest run."""

import json
import os
from pathlib import Path
from typing import Any

from talkface.app.batch.item import BatchItem
from talkface.pipelines.errors import InputError
from talkface.pipelines.runtime.files import atomic_write

REPORT = "report.json"
FIELDS = frozenset({"row", "output", "status", "error", "result"})


def report_line(item: BatchItem) -> dict[str, Any]:
    error = item.error and {"code": item.error.code, "message": str(item.error)}
    line = {"row": item.row.number, "output": str(item.row.output), "status": item.status}
    return line | {"error": error, "result": item.result}


def check_report(folder: Path) -> None:
    """Refuses a folder in which the report's name belongs to some other file."""
    if os.path.lexists(path := folder / REPORT) and not _is_report(path):
        raise InputError(f"{path} is not a batch's report: move it, or choose another output folder.")


def write_report(folder: Path, items: list[BatchItem]) -> None:
    check_report(folder)
    with atomic_write(folder / REPORT) as draft:
        draft.write_text(json.dumps(list(map(report_line, items)), indent=2))


def _is_report(path: Path) -> bool:
    try:
        return path.is_file() and {frozenset(line) for line in json.loads(path.read_bytes())} == {FIELDS}
    except (OSError, ValueError, TypeError, RecursionError):
        return False
