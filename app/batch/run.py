"""A batch from end to end: check every row, render those that need it, report."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from talkface.app.batch.capacity import worker_environments
from talkface.app.batch.fingerprints import Fingerprints
from talkface.app.batch.job import RowTask
from talkface.app.batch.journal import Journal
from talkface.app.batch.manifest import Row
from talkface.app.batch.outputs import check_replaceable, choose_default_outputs
from talkface.app.batch.report import check_report, write_report
from talkface.app.batch.surveys import Surveys
from talkface.app.render import Call, render
from talkface.pipelines.errors import InputError, TalkfaceError, WorkerError, os_errors_as
from talkface.pipelines.progress import OnProgress, Progress, Stage
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.files import atomic_output, lock_folder, remove_drafts, write_errors
from talkface.pipelines.runtime.memory import release_memory
from talkface.pipelines.runtime.processes.workers import Task, WorkerPool


def run_batch(
    manifest: Path,
    rows: list[Row],
    folder: Path,
    settings: dict[str, Any],
    workers: int | None,
    redo: bool,
    on_progress: OnProgress,
    on_failure: Callable[[RowTask], None],
    overwrite: bool = False,
) -> list[RowTask]:
    """Renders the rows, with `settings` as further arguments of each. A row's failure stops no other.

    `overwrite` allows caption files to be replaced that a batch did not write, or that were edited since.
    """
    jobs, recipes = [RowTask(row) for row in rows], Fingerprints(settings)
    check_report(folder)
    with _claimed(folder, jobs), closing(Surveys(folder, recipes, settings["models"])) as surveys:
        batch = _Batch(
            Journal(folder, manifest), recipes, surveys, settings, redo, overwrite, on_progress, on_failure
        )
        batch.choose_outputs(jobs)
        try:
            batch.check(jobs)
            release_memory()  # of the checks, for the workers to use
            if pending := [job for job in jobs if job.status == "pending"]:
                batch.render(pending, workers)
        finally:
            write_report(folder, jobs)
    return jobs


@contextmanager
def _claimed(folder: Path, jobs: list[RowTask]) -> Iterator[None]:
    """Makes the output folders, and keeps other batches out."""
    with lock_folder(folder / ".journal.lock", "batch"):
        for each in {job.row.output.parent for job in jobs}:
            with os_errors_as(InputError, f"Cannot write to {each}"):
                each.mkdir(parents=True, exist_ok=True)
        yield


@dataclass
class _Batch:
    journal: Journal
    recipes: Fingerprints
    surveys: Surveys
    settings: dict[str, Any]
    redo: bool
    overwrite: bool
    on_progress: OnProgress
    on_failure: Callable[[RowTask], None]
    good_portraits: set[tuple[Any, ...]] = field(default_factory=set)

    def choose_outputs(self, jobs: list[RowTask]) -> None:
        for done, _ in enumerate(_in_threads(self._digest, jobs), 1):
            self.on_progress(Progress(Stage.CHECKING_ROWS, done / 2, len(jobs)))
        choose_default_outputs(jobs, self.journal)
        remove_drafts(job.row.output for job in jobs)  # of a run that was killed

    def check(self, jobs: list[RowTask]) -> None:
        for job in jobs:
            if job.status == "pending":
                self._keep_if_unchanged(job)
        for done, job in enumerate(_in_threads(self._check, jobs), 1):
            self.on_progress(Progress(Stage.CHECKING_ROWS, (len(jobs) + done) / 2, len(jobs)))
            if job.error:
                self.on_failure(job)

    def render(self, jobs: list[RowTask], workers: int | None) -> None:
        jobs = sorted(jobs, key=lambda job: -job.frames)  # or a long one, started last, would run alone
        environments = worker_environments([job.row.chosen() for job in jobs], workers)
        with ExitStack() as cleanup, closing(WorkerPool(render, environments)) as pool:
            self.surveys.prepare(jobs, pool, self.on_progress, self._fail)
            self._render([job for job in jobs if job.status == "pending"], pool, cleanup)

    def _render(self, jobs: list[RowTask], pool: WorkerPool, cleanup: ExitStack) -> None:
        total, finished = sum(job.frames for job in jobs), 0
        drafts: list[
            tuple[RowTask, ExitStack, Path]
        ] = []  # one for each task; closing the stack publishes it

        def tasks() -> Iterator[Task]:
            for job in jobs:
                publishing = cleanup.enter_context(ExitStack())
                try:
                    draft = publishing.enter_context(atomic_output(job.row.output))
                except TalkfaceError as error:
                    self._fail(job, error)
                else:
                    drafts.append((job, publishing, draft))
                    yield self._task(job, draft)

        def report() -> None:
            under_way = sum(progress.done for progress in pool.progress if progress.stage is Stage.RENDERING)
            self.on_progress(Progress(Stage.RENDERING, finished + under_way, total))

        for index, outcome in pool.as_completed(tasks(), report):
            job, publishing, draft = drafts[index]
            finished += job.frames
            try:
                with publishing:
                    self._record(job, outcome, draft)
                job.status, job.result = "rendered", outcome
            except TalkfaceError as error:
                self._fail(job, error)

    def _fail(self, job: RowTask, error: TalkfaceError) -> None:
        job.fail(error)
        self.on_failure(job)

    def _digest(self, job: RowTask) -> None:
        job.recipe = self.recipes.of(job.row)
        self.journal.intact(job.row.output)  # digests the video, while there are threads to do it

    def _keep_if_unchanged(self, job: RowTask) -> None:
        output = job.row.output
        entry = self.journal.intact(output)
        if entry is None or entry.recipe != job.recipe:
            return
        if self.journal.is_unowned(entry):  # it is this manifest's from now on
            self.journal.add(job.row, job.recipe, entry.result, output)
        if not self.redo and (not job.row.captions or job.row.captions.exists()):
            job.status, job.result = "unchanged", entry.result

    def _check(self, job: RowTask) -> None:
        arguments, chosen = job.row.arguments(), job.row.chosen()
        # All that decides whether a portrait can speak, so that rows that share one check it once.
        portrait = arguments.get("portrait"), chosen.engine, chosen.face, arguments.get("max_size")
        if "portrait" in arguments and portrait in self.good_portraits:
            arguments["portrait"] = None
        check = resolve_name(job.row.kind.check)
        # The journal decides which caption files may be replaced, so the kind's own guard is turned off.
        job.frames = check(**arguments, models=self.settings["models"], overwrite=True)
        self.good_portraits.add(portrait)
        check_replaceable(job.row, self.journal, self.overwrite)

    def _task(self, job: RowTask, draft: Path) -> Task:
        job.recipe = self.recipes.of(job.row)  # its files may have changed while it waited
        arguments = job.row.arguments() | self.settings | {"output": _named_draft(job, draft)}
        call = Call(job.row.kind.make, arguments | self.surveys.arguments(job))
        return Task(call, job.stall_seconds, "The render")

    def _record(self, job: RowTask, outcome: Any, draft: Path) -> None:
        """Before the video takes its name, so that no kill can leave one that the journal does not know."""
        if isinstance(outcome, WorkerError):
            raise WorkerError(f"{outcome} If memory is short, lower --jobs.")
        if isinstance(outcome, TalkfaceError):
            raise outcome
        if self.recipes.of(job.row) != job.recipe:
            raise InputError("One of its files was changed during the render: run the batch again.")
        check_replaceable(job.row, self.journal, self.overwrite)
        with write_errors(job.row.output):
            _named_draft(job, draft).replace(draft)
            captions = job.row.captions and draft.with_name(job.row.captions.name)
            self.journal.add(job.row, job.recipe, outcome, draft, captions)
            if captions and job.row.captions:
                captions.replace(job.row.captions)


def _named_draft(job: RowTask, draft: Path) -> Path:
    """Under the output's own name, which the render's errors will give."""
    return draft.with_name(job.row.output.name)


def _in_threads(step: Callable[[RowTask], None], jobs: list[RowTask]) -> Iterator[RowTask]:
    """Each job in order, once a pending one has been through `step`, which may fail it."""

    def attempt(job: RowTask) -> RowTask:
        try:
            if job.status == "pending":
                step(job)
        except TalkfaceError as error:
            job.fail(error)
        return job

    with ThreadPoolExecutor(usable_cpus()) as pool:
        yield from pool.map(attempt, jobs)
