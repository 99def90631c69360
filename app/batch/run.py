"""Runs a batch from end to end: it checks every row, renders those that need it, and writes a report."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from talkface.app.batch.capacity import worker_environments
from talkface.app.batch.fingerprints import Fingerprints
from talkface.app.batch.item import BatchItem
from talkface.app.batch.journal import Journal
from talkface.app.batch.manifest import Row
from talkface.app.batch.outputs import check_replaceable, choose_default_outputs
from talkface.app.batch.report import check_report, write_report
from talkface.app.batch.surveys import Surveys
from talkface.app.render import Call, render
from talkface.pipelines.errors import InputError, TalkfaceError, WorkerError, os_errors_as
from talkface.pipelines.options.translation import translation_beside
from talkface.pipelines.progress import OnProgress, Progress, Stage
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.files import atomic_output, lock_folder, remove_drafts, write_errors
from talkface.pipelines.runtime.memory import release_memory
from talkface.pipelines.runtime.processes.settings import import_function
from talkface.pipelines.runtime.processes.workers import Task, WorkerPool


def run_batch(
    manifest: Path,
    rows: list[Row],
    folder: Path,
    settings: dict[str, Any],
    workers: int | None,
    redo: bool,
    on_progress: OnProgress,
    on_failure: Callable[[BatchItem], None],
    overwrite: bool = False,
) -> list[BatchItem]:
    """Renders the rows, with `settings` as further arguments of each. A row's failure stops no other.

    `overwrite` allows caption files to be replaced that a batch did not write, or that were edited since.
    """
    items, fingerprints = [BatchItem(row) for row in rows], Fingerprints(settings)
    check_report(folder)
    with _locked(folder, items), closing(Surveys(folder, fingerprints, settings["models"])) as surveys:
        batch = _Batch(
            Journal(folder, manifest),
            fingerprints,
            surveys,
            settings,
            redo,
            overwrite,
            on_progress,
            on_failure,
        )
        batch.choose_outputs(items)
        try:
            batch.keep_unchanged(items)
            with ExitStack() as cleanup:
                # The workers import their libraries while the rows are checked.
                unchecked = _pending(items)
                pool = _start_workers(unchecked, workers, cleanup)
                batch.check(items)
                release_memory()  # The workers need the memory that the checks took.
                pending = _pending(items)
                if pending != unchecked:  # The rows that are left may need other workers.
                    pool.close()
                    pool = _start_workers(pending, workers, cleanup)
                batch.render(pending, pool)
        finally:
            write_report(folder, items)
    return items


def _pending(items: list[BatchItem]) -> list[BatchItem]:
    return [item for item in items if item.status == "pending"]


def _start_workers(items: list[BatchItem], workers: int | None, cleanup: ExitStack) -> WorkerPool:
    environments = worker_environments([item.row.parse_options() for item in items], workers) if items else []
    functions = sorted({item.row.kind.make for item in items})
    return cleanup.enter_context(closing(WorkerPool(render, environments, preload=functions)))


@contextmanager
def _locked(folder: Path, items: list[BatchItem]) -> Iterator[None]:
    """Makes the output folders, and keeps other batches out."""
    with lock_folder(folder / ".journal.lock", "batch"):
        for parent in {item.row.output.parent for item in items}:
            with os_errors_as(InputError, f"Cannot write to {parent}"):
                parent.mkdir(parents=True, exist_ok=True)
        yield


@dataclass
class _Batch:
    journal: Journal
    fingerprints: Fingerprints
    surveys: Surveys
    settings: dict[str, Any]
    redo: bool
    overwrite: bool
    on_progress: OnProgress
    on_failure: Callable[[BatchItem], None]
    valid_portraits: set[tuple[Any, ...]] = field(default_factory=set)

    def choose_outputs(self, items: list[BatchItem]) -> None:
        for done, _ in enumerate(_in_threads(self._digest, items), 1):
            self.on_progress(Progress(Stage.CHECKING_ROWS, done / 2, len(items)))
        choose_default_outputs(items, self.journal)
        remove_drafts(item.row.output for item in items)  # A run that was killed may have left some.

    def keep_unchanged(self, items: list[BatchItem]) -> None:
        for item in _pending(items):
            self._keep_if_unchanged(item)

    def check(self, items: list[BatchItem]) -> None:
        for done, item in enumerate(_in_threads(self._check, items), 1):
            self.on_progress(Progress(Stage.CHECKING_ROWS, (len(items) + done) / 2, len(items)))
            if item.error:
                self.on_failure(item)

    def render(self, items: list[BatchItem], pool: WorkerPool) -> None:
        items = sorted(items, key=lambda item: -item.frames)  # A long one that started last would run alone.
        # The workers are ended first, so that none writes to a draft while it is removed.
        with ExitStack() as cleanup, closing(pool):
            self.surveys.prepare(items, pool, self.on_progress, self._fail)
            self._render(_pending(items), pool, cleanup)

    def _render(self, items: list[BatchItem], pool: WorkerPool, cleanup: ExitStack) -> None:
        total, finished = sum(item.frames for item in items), 0
        # Each task has an entry here. Closing its stack moves its draft to the output.
        drafts: list[tuple[BatchItem, ExitStack, Path]] = []

        def tasks() -> Iterator[Task]:
            for item in items:
                publishing = cleanup.enter_context(ExitStack())
                try:
                    draft = publishing.enter_context(atomic_output(item.row.output))
                except TalkfaceError as error:
                    self._fail(item, error)
                else:
                    drafts.append((item, publishing, draft))
                    yield self._task(item, draft)

        def report() -> None:
            under_way = sum(progress.done for progress in pool.progress if progress.stage is Stage.RENDERING)
            self.on_progress(Progress(Stage.RENDERING, finished + under_way, total))

        for index, outcome in pool.as_completed(tasks(), report):
            item, publishing, draft = drafts[index]
            finished += item.frames
            try:
                with publishing:
                    self._record(item, outcome, draft)
                item.status, item.result = "rendered", outcome
            except TalkfaceError as error:
                self._fail(item, error)

    def _fail(self, item: BatchItem, error: TalkfaceError) -> None:
        item.fail(error)
        self.on_failure(item)

    def _digest(self, item: BatchItem) -> None:
        item.fingerprint = self.fingerprints.of(item.row)
        self.journal.intact(item.row.output)  # This digests the video while there are threads to do it.

    def _keep_if_unchanged(self, item: BatchItem) -> None:
        output = item.row.output
        entry = self.journal.intact(output)
        if entry is None or entry.fingerprint != item.fingerprint:
            return
        if self.journal.is_unowned(entry):  # The video is this manifest's from now on.
            self.journal.add(item.row, item.fingerprint, entry.result, output)
        if not self.redo and (not item.row.captions or item.row.captions.exists()):
            item.status, item.result = "unchanged", entry.result

    def _check(self, item: BatchItem) -> None:
        arguments, options = item.row.arguments(), item.row.parse_options()
        # These decide whether a portrait can speak, so rows that share them check it only once.
        portrait = arguments.get("portrait"), options.engine, options.face, arguments.get("max_size")
        if "portrait" in arguments and portrait in self.valid_portraits:
            arguments["portrait"] = None
        check = import_function(item.row.kind.check)
        # The journal decides which caption files may be replaced, so the kind's own guard is turned off.
        item.frames = check(**arguments, models=self.settings["models"], overwrite=True)
        self.valid_portraits.add(portrait)
        check_replaceable(item.row, self.journal, self.overwrite)

    def _task(self, item: BatchItem, draft: Path) -> Task:
        item.fingerprint = self.fingerprints.of(item.row)  # its files may have changed while it waited
        arguments = item.row.arguments() | self.settings | {"output": _named_draft(item, draft)}
        if language := item.row.options().get("translate"):
            # The translation is saved beside the output, and not beside the draft.
            translation = translation_beside(item.row.output, language)
            arguments |= {"translation_file": translation, "overwrite": self.overwrite}
        call = Call(item.row.kind.make, arguments | self.surveys.arguments(item))
        return Task(call, item.stall_seconds, "The render")

    def _record(self, item: BatchItem, outcome: Any, draft: Path) -> None:
        """Journals a video before it takes its name, so that a kill cannot leave one that is unrecorded."""
        if isinstance(outcome, WorkerError):
            raise WorkerError(f"{outcome} If memory is short, lower --jobs.")
        if isinstance(outcome, TalkfaceError):
            raise outcome
        if self.fingerprints.of(item.row) != item.fingerprint:
            raise InputError("One of its files was changed during the render: run the batch again.")
        check_replaceable(item.row, self.journal, self.overwrite)
        with write_errors(item.row.output):
            _named_draft(item, draft).replace(draft)
            captions = item.row.captions and draft.with_name(item.row.captions.name)
            self.journal.add(item.row, item.fingerprint, outcome, draft, captions)
            if captions and item.row.captions:
                captions.replace(item.row.captions)


def _named_draft(item: BatchItem, draft: Path) -> Path:
    """Returns a draft with the output's own name, so that the render's errors give that name."""
    return draft.with_name(item.row.output.name)


def _in_threads(step: Callable[[BatchItem], None], items: list[BatchItem]) -> Iterator[BatchItem]:
    """Runs `step` on each pending item, which it may fail, and yields all the items in order."""

    def attempt(item: BatchItem) -> BatchItem:
        try:
            if item.status == "pending":
                step(item)
        except TalkfaceError as error:
            item.fail(error)
        return item

    with ThreadPoolExecutor(usable_cpus()) as pool:
        yield from pool.map(attempt, items)
