"""The state of one row as it goes through a batch."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from talkface.app.batch.manifest import Row
from talkface.pipelines.engines import ENGINES
from talkface.pipelines.errors import TalkfaceError


@dataclass(eq=False)
class BatchItem:
    row: Row
    status: Literal["pending", "rendered", "unchanged", "failed"] = "pending"
    fingerprint: str = ""  # It stays empty if the row has a bad option.
    frames: int = 0  # This is an estimate, for ordering the renders and showing progress.
    result: dict[str, Any] | None = None
    error: TalkfaceError | None = None

    @property
    def stall_seconds(self) -> float:
        return ENGINES[self.row.parse_options().engine].stall_seconds

    def write_to(self, output: Path) -> None:
        self.row = replace(self.row, output=output)

    def fail(self, error: TalkfaceError) -> None:
        self.status, self.error = "failed", error
