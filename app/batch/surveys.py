"""Makes the first pass over footage once for all the rows that share it."""

import shutil
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from talkface.app.batch.fingerprints import Fingerprints
from talkface.app.batch.item import BatchItem
from talkface.app.render import Call
from talkface.pipelines.errors import InputError, NoFaceError, TalkfaceError
from talkface.pipelines.progress import OnProgress, Progress, Stage
from talkface.pipelines.runtime.files import write_errors
from talkface.pipelines.runtime.processes.workers import Task, WorkerPool

FOLDER = ".talkface-surveys"  # It is in the output folder, so the next run removes what a killed one left.


class Surveys:
    def __init__(self, output_folder: Path, fingerprints: Fingerprints, models: Path | None) -> None:
        self._folder, self._fingerprints, self._models = output_folder / FOLDER, fingerprints, models

    def prepare(
        self,
        items: list[BatchItem],
        pool: WorkerPool,
        on_progress: OnProgress,
        fail: Callable[[BatchItem, TalkfaceError], None],
    ) -> None:
        """Refused footage fails all its rows. After any other failure, each row makes its own pass."""
        sharing: dict[Path, list[BatchItem]] = defaultdict(list)
        for item in items:
            if item.row.kind.prepare:
                sharing[self._path(item)].append(item)
        groups = [(path, group) for path, group in sharing.items() if len(group) > 1]
        finished = 0

        def report() -> None:
            shares = (p.done / p.total for p in pool.progress if p.stage is Stage.TRACKING and p.total)
            on_progress(Progress(Stage.TRACKING, finished + sum(shares), len(groups)))

        for index, outcome in pool.as_completed(
            (self._task(path, group[0]) for path, group in groups), report
        ):
            finished += 1
            # Footage with nobody in it can still be dubbed in sound alone.
            if isinstance(outcome, InputError) and not isinstance(outcome, NoFaceError):
                for item in groups[index][1]:
                    fail(item, outcome)

    def arguments(self, item: BatchItem) -> dict[str, Any]:
        """Returns the `survey` argument of the row's render, if its present files have been prepared."""
        return {"survey": path} if item.row.kind.prepare and (path := self._path(item)).exists() else {}

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, item: BatchItem) -> Path:
        return self._folder / f"{self._fingerprints.of_speaker(item.row)}.npz"

    def _task(self, path: Path, item: BatchItem) -> Task:
        with write_errors(self._folder):
            self._folder.mkdir(exist_ok=True)
        kind = item.row.kind
        arguments = kind.speaker_arguments(item.row.arguments()) | {"output": path, "models": self._models}
        return Task(Call(str(kind.prepare), arguments), item.stall_seconds, "The first pass")
