"""report.json: what became of each row in the latest run."""

import json
import os
from pathlib import Path
from typing import Any

from talkface.app.batch.job import RowTask
from talkface.pipelines.errors import InputError
from talkface.pipelines.runtime.files import atomic_write

REPORT = "report.json"
FIELDS = frozenset({"row", "output", "status", "error", "result"})


def report_line(job: RowTask) -> dict[str, Any]:
    error = job.error and {"code": job.error.code, "message": str(job.error)}
    line = {"row": job.row.number, "output": str(job.row.output), "status": job.status}
    return line | {"error": error, "result": job.result}


def check_report(folder: Path) -> None:
    """Refuses a folder in which that name belongs to something else."""
    if os.path.lexists(path := folder / REPORT) and not _is_report(path):
        raise InputError(f"{path} is not a batch's report: move it, or choose another output folder.")


def write_report(folder: Path, jobs: list[RowTask]) -> None:
    check_report(folder)
    with atomic_write(folder / REPORT) as draft:
        draft.write_text(json.dumps(list(map(report_line, jobs)), indent=2))


def _is_report(path: Path) -> bool:
    try:
        return path.is_file() and {frozenset(line) for line in json.loads(path.read_bytes())} == {FIELDS}
    except (OSError, ValueError, TypeError, RecursionError):
        return False
