"""The first pass over footage, made once for all the rows that share it."""

import shutil
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from talkface.app.batch.fingerprints import Fingerprints
from talkface.app.batch.job import RowTask
from talkface.app.render import Call
from talkface.pipelines.errors import InputError, TalkfaceError
from talkface.pipelines.progress import OnProgress, Progress, Stage
from talkface.pipelines.runtime.files import write_errors
from talkface.pipelines.runtime.processes.workers import Task, WorkerPool

FOLDER = ".talkface-surveys"  # in the output folder, where the next run removes what a killed one left


class Surveys:
    def __init__(self, output_folder: Path, recipes: Fingerprints, models: Path | None) -> None:
        self._folder, self._recipes, self._models = output_folder / FOLDER, recipes, models

    def prepare(
        self,
        jobs: list[RowTask],
        pool: WorkerPool,
        on_progress: OnProgress,
        fail: Callable[[RowTask, TalkfaceError], None],
    ) -> None:
        """Refused footage fails all its rows. After any other failure, each row makes its own pass."""
        sharing: dict[Path, list[RowTask]] = defaultdict(list)
        for job in jobs:
            if job.row.kind.prepare:
                sharing[self._path(job)].append(job)
        groups = [(path, group) for path, group in sharing.items() if len(group) > 1]
        finished = 0

        def report() -> None:
            shares = (p.done / p.total for p in pool.progress if p.stage is Stage.TRACKING and p.total)
            on_progress(Progress(Stage.TRACKING, finished + sum(shares), len(groups)))

        for index, outcome in pool.as_completed(
            (self._task(path, group[0]) for path, group in groups), report
        ):
            finished += 1
            if isinstance(outcome, InputError):
                for job in groups[index][1]:
                    fail(job, outcome)

    def arguments(self, job: RowTask) -> dict[str, Any]:
        """What the row's render takes, if its files have been prepared as they are now."""
        return {"survey": path} if job.row.kind.prepare and (path := self._path(job)).exists() else {}

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, job: RowTask) -> Path:
        return self._folder / f"{self._recipes.of_speaker(job.row)}.npz"

    def _task(self, path: Path, job: RowTask) -> Task:
        with write_errors(self._folder):
            self._folder.mkdir(exist_ok=True)
        kind = job.row.kind
        arguments = kind.speaker_arguments(job.row.arguments()) | {"output": path, "models": self._models}
        return Task(Call(str(kind.prepare), arguments), job.stall_seconds, "The first pass")
