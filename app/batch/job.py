"""One row on its way through a batch."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from talkface.app.batch.manifest import Row
from talkface.pipelines.engines import ENGINES
from talkface.pipelines.errors import TalkfaceError


@dataclass(eq=False)
class RowTask:
    row: Row
    status: str = "pending"  # then rendered, unchanged or failed
    recipe: str = ""  # empty if an option is bad
    frames: int = 0
    result: dict[str, Any] | None = None
    error: TalkfaceError | None = None

    @property
    def stall_seconds(self) -> float:
        return ENGINES[self.row.chosen().engine].stall_seconds

    def write_to(self, output: Path) -> None:
        self.row = replace(self.row, output=output)

    def fail(self, error: TalkfaceError) -> None:
        self.status, self.error = "failed", error
