"""Runs one engine's jobs, one at a time, on a warm renderer. It takes none while that is not ready."""

import logging
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy.exc import OperationalError

from talkface.app.jobs.checkpoints import StoredCheckpoints
from talkface.app.jobs.inputs import Inputs
from talkface.app.jobs.job import Failure, JobRecord, require_usable
from talkface.app.jobs.node_folder import NodeFolder
from talkface.app.jobs.persistence.disk import disk_error
from talkface.app.jobs.persistence.storage import StorageError
from talkface.app.jobs.renderer import Interrupted, RenderProcess
from talkface.app.jobs.store import JobStore
from talkface.app.jobs.worker_registry import READY, STARTING, WorkerRegistry
from talkface.app.kinds import ANIMATE, KINDS, PRESENT, Kind, given_names
from talkface.app.public_errors import full_message, public_message
from talkface.app.render import Call
from talkface.pipelines.engines import ENGINES
from talkface.pipelines.errors import (
    InputError,
    LimitError,
    ModelError,
    OutputError,
    TalkfaceError,
    describe_os_error,
)
from talkface.pipelines.media.video.formats import DEFAULT_FORMAT
from talkface.pipelines.progress import Progress, Stage
from talkface.pipelines.runtime.processes.child import POLL_SECONDS

log = logging.getLogger(__name__)
T = TypeVar("T")

TRIAL_STALL_SECONDS = 1800  # A first render may download models and compile kernels.
FIRST_PAUSE_SECONDS = 2  # The pause after a failed trial starts at this, and doubles.
MAX_PAUSE_SECONDS = 60
REPORT_SECONDS = 0.2
DATABASE_RETRY_SECONDS = 0.5
STORAGE_RETRY_SECONDS = 2
# These say how far a job's progress, from 0 to 1, has come at the end of each stage.
PROGRESS_AFTER_TRACKING = 0.1  # This is for a driving video, or for loading a stored survey.
PROGRESS_AFTER_SURVEY = 0.4
PROGRESS_AFTER_RENDER = 0.99

# The trial render is a few small frames of the web page's example.
EXAMPLE = Path(str(files("talkface.app.web")))
TRIAL = {"portrait": EXAMPLE / "example.jpg", "audio": EXAMPLE / "example.mp3", "fps": 2, "max_size": 256}


class Worker:
    def __init__(
        self,
        engine: str,
        store: JobStore,
        registry: WorkerRegistry,
        folder: NodeFolder,
        stopping: threading.Event,
        state_changed: threading.Event,
    ) -> None:
        self.engine, self.store, self.registry, self.settings = engine, store, registry, store.settings
        self.node, self.scratch = folder.id, folder.scratch / engine
        self.stopping, self._state_changed = stopping, state_changed
        self.state = STARTING
        self.device: str = self.settings.device
        self.renderer = RenderProcess(self.scratch)
        self._renderer_lock = threading.Lock()
        self._closed = threading.Event()

    @property
    def ready(self) -> bool:
        return self.state == READY and self.renderer.child.alive and not self.stopping.is_set()

    def keep_warm(self) -> None:
        """Gives each new render process a trial before it gets jobs, until the node stops."""
        pause = FIRST_PAUSE_SECONDS
        while not self.stopping.wait(POLL_SECONDS):
            with self._renderer_lock:
                failed = not self.ready and not self._warm_up()
            if failed:
                self.stopping.wait(pause)
            pause = min(2 * pause, MAX_PAUSE_SECONDS) if failed else FIRST_PAUSE_SECONDS
        with self._renderer_lock:  # Taking the lock makes the node wait until the running job is requeued.
            self.renderer.close()

    def run_entry(self, id: str, workflow: str) -> None:
        """Runs a queue entry. DBOS offers this worker no other until this returns.

        That is the only way to pause a queue for one node. So a worker that is not ready passes on the first
        job that it is offered, and stays in here until it is.
        """
        if self.ready:
            with self._renderer_lock:
                if job := self._despite_outage(self.store.start_try, id, workflow, self.node):
                    self._run_attempt(job)
        else:
            self._despite_outage(self.store.replace_entries, [workflow])
        while not self.ready and not self._closed.wait(POLL_SECONDS):
            pass

    def close(self) -> None:
        """Ends the render process. Call this once the queue offers no more entries."""
        self.renderer.close()
        self._closed.set()

    def _run_attempt(self, job: JobRecord) -> None:
        log.info("job started", extra={"job": job.id, "try": job.tries, "pid": self.renderer.child.pid})
        avatar = self._despite_outage(self.store.get, job.avatar) if job.avatar else None
        inputs = Inputs(self.scratch / str(job.attempt), (avatar.inputs if avatar else {}) | job.inputs)
        try:
            result = self._render(job, require_usable(avatar) if job.avatar else None, inputs)
        except Interrupted:
            # The node is stopping. If the job was canceled instead, the refund changes nothing.
            self._despite_outage(self.store.refund_try, job)
        except (TalkfaceError, OSError) as raised:
            error = _as_public_error(raised)
            message = inputs.reword(public_message(error))
            self._record_failure(job, error, Failure(code=error.code, message=message))
        else:
            self._despite_outage(self.store.succeed, job, result)

    def _render(self, job: JobRecord, avatar: JobRecord | None, inputs: Inputs) -> dict[str, Any]:
        stall = self.settings.stall_seconds or ENGINES[self.engine].stall_seconds
        kind, output = KINDS[job.kind], inputs.folder / job.output
        checkpoints = StoredCheckpoints(self.store, job, inputs.folder)
        try:
            inputs.folder.mkdir(parents=True)
            survey = self._fetch(job, avatar, inputs.folder)
            arguments = job.options | inputs.arguments() | self._worker_arguments(kind) | {"output": output}
            arguments |= kind.applicable_defaults(self.settings.operator_options, given_names(arguments))
            if job.captions:
                arguments["captions"] = inputs.folder / job.captions
            arguments |= {f"{field}_file": inputs.folder / name for field, name in job.editable_files.items()}
            if kind is PRESENT or job.options.get("translate"):
                checkpoints.restore()
                arguments["cache" if kind is PRESENT else "checkpoints"] = checkpoints.folder
            function, tracking_share = kind.make, PROGRESS_AFTER_TRACKING
            if job.is_avatar:
                function, tracking_share = str(kind.prepare), PROGRESS_AFTER_RENDER
            elif survey:
                arguments["survey"] = survey
            elif kind.prepare:
                tracking_share = PROGRESS_AFTER_SURVEY
            reporter = self._reporter(job, tracking_share, inputs.folder, checkpoints)
            result = self.renderer.render(Call(function, arguments), stall, reporter)
            self._check_size(output)
            return self._store_outputs(job, result, inputs.folder)
        finally:  # This precedes any write to the database, which may be on the same full disk.
            checkpoints.save()
            self._remove_scratch(inputs.folder)

    def _store_outputs(self, job: JobRecord, result: dict[str, Any], folder: Path) -> dict[str, Any]:
        """Returns the result with the addresses of its files in place of the worker's paths."""
        # A job that was given a translation or a transcript as its script saves no new one.
        unsaved = {name for field, name in job.editable_files.items() if not result[field]}
        for name in job.outputs:
            if name not in unsaved:
                self.store.storage.put(job.id, name, folder / name)
        return result | {
            field: f"/v1/videos/{job.id}/{field}" for field in job.editable_files if result[field]
        }

    def _fetch(self, job: JobRecord, avatar: JobRecord | None, folder: Path) -> Path | None:
        """Copies the job's files into `folder`, and returns the avatar's survey if it has one yet."""
        try:
            for each in filter(None, (job, avatar)):
                self.store.fetch(each, folder)
            if not (avatar and avatar.result):
                return None
            self.store.storage.get(avatar.id, avatar.output, folder / avatar.output)
            return folder / avatar.output
        except FileNotFoundError:
            if not self._despite_outage(self.store.is_current, job):
                raise Interrupted from None
            message = "The job's inputs are not in the worker's storage. Is --storage shared?"
            raise StorageError(message) from None
        except StorageError as error:  # A storage outage does not cost the job a try.
            log.warning("storage unavailable", extra={"cause": str(error)})
            self.stopping.wait(STORAGE_RETRY_SECONDS)
            raise Interrupted from None

    def _reporter(
        self, job: JobRecord, tracking_share: float, folder: Path, checkpoints: StoredCheckpoints
    ) -> Callable[[Progress], bool]:
        """Returns a callback that records the job's progress, and says whether its render should go on."""
        spans = {
            Stage.TRACKING: (0, tracking_share),
            Stage.RENDERING: (tracking_share, PROGRESS_AFTER_RENDER),
        }
        interval = max(REPORT_SECONDS, self.settings.poll_seconds)
        due, fraction, reported = 0.0, 0.0, ("", 0.0)

        def should_continue(progress: Progress) -> bool:
            nonlocal due, fraction, reported
            if self.stopping.is_set():
                return False
            if time.monotonic() < due:
                return True
            due = time.monotonic() + interval
            checkpoints.save_if_due()
            # An unfinished video, in its subfolder, may be moved at any moment.
            with suppress(FileNotFoundError):
                self._check_size(*folder.glob("*/*"))
            if progress.stage in spans and progress.total:
                start, end = spans[progress.stage]
                fraction = round(start + (end - start) * progress.done / progress.total, 3)
            before, reported = reported, (progress.stage, fraction)
            try:
                return self.store.is_current(job) if before == reported else self.store.report(job, *reported)
            except OperationalError:  # The database will be back, and the render is worth keeping.
                return True

        return should_continue

    def _check_size(self, *files: Path) -> None:
        """Stops a video that outgrows its estimate, as a noisy picture can by many times."""
        if any(file.stat().st_size > self.settings.limits.output_bytes for file in files):
            limit = self.settings.max_output_gb
            raise LimitError(f"The video grew past the limit of {limit:g} GB. Ask for a smaller one.")

    def _record_failure(self, job: JobRecord, error: TalkfaceError, failure: Failure) -> None:
        if self.stopping.is_set():  # The stop signal also reached ffmpeg, and probably caused this.
            self._despite_outage(self.store.refund_try, job)
            return
        if not isinstance(error, InputError | ModelError):
            log.warning("replacing the renderer", extra={"job": job.id, "cause": failure.message})
            self.renderer.close()
            self._set_state(STARTING)
        # A model that only some jobs need is worth another try only on another worker, which may have it.
        lacks_model = isinstance(error, ModelError) and not self._despite_outage(self._has_peer)
        if isinstance(error, InputError | OutputError) or lacks_model:
            self._despite_outage(self.store.fail, job, failure)
            return
        self._despite_outage(self.store.fail_try, job, failure)
        # The fault may be this worker's, so it sits out the job's next try if another worker can make it.
        while self._despite_outage(self._is_waiting_for_peer, job) and not self.stopping.wait(
            DATABASE_RETRY_SECONDS
        ):
            pass

    def _is_waiting_for_peer(self, job: JobRecord) -> bool:
        latest = self.store.get(job.id)
        untouched = latest is not None and (latest.status, latest.tries) == ("queued", job.tries)
        return untouched and self._has_peer()

    def _has_peer(self) -> bool:
        return self.engine in self.registry.ready(except_node=self.node)

    def _warm_up(self) -> bool:
        """Runs a trial render, records the worker's new state, and returns whether it is ready."""
        if self.state == READY:  # Its render process has died.
            self._set_state(STARTING)
        try:
            self._run_trial()
        except Interrupted:
            return False
        except (TalkfaceError, OSError) as error:
            log.error("engine does not work", extra={"engine": self.engine, "cause": full_message(error)})
            self._set_state(public_message(_as_public_error(error)))
            self.renderer.close()  # A failed device may need a new process.
            return False
        log.info("worker ready", extra={"engine": self.engine, "pid": self.renderer.child.pid})
        self._set_state(READY)
        return True

    def _run_trial(self) -> None:
        folder = self.scratch / "trial"
        arguments = {**TRIAL, **ENGINES[self.engine].trial_options, **self._worker_arguments(ANIMATE)}
        call = Call(ANIMATE.make, arguments | {"output": folder / f"trial{DEFAULT_FORMAT.suffix}"})
        self._remove_scratch(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            result = self.renderer.render(call, TRIAL_STALL_SECONDS, lambda _: not self.stopping.is_set())
        finally:
            self._remove_scratch(folder)
        # The device is fixed now, so that a GPU that fails later is not swapped for the CPU.
        self.device = result["device"]

    def _worker_arguments(self, kind: Kind) -> dict[str, Any]:
        options = {"engine": self.engine, "device": self.device, "recognizer": self.settings.recognizer}
        accepted = {name: value for name, value in options.items() if name in kind.options.model_fields}
        return accepted | {"models": self.settings.models, "limits": self.settings.limits}

    def _remove_scratch(self, folder: Path) -> None:
        """Deletes `folder`, and also the temporary files of a render process that was killed."""
        shutil.rmtree(folder if self.renderer.child.alive else self.scratch, ignore_errors=True)
        # The folder has become read-only, so the worker is unready until a trial succeeds.
        if folder.exists():
            self.renderer.close()

    def _set_state(self, state: str) -> None:
        self.state = state
        self._state_changed.set()

    def _despite_outage(self, call: Callable[..., T], *arguments: Any) -> T:
        """Calls `call` again until the database answers or the node stops."""
        while True:
            try:
                return call(*arguments)
            except OperationalError:
                if self.stopping.wait(DATABASE_RETRY_SECONDS):
                    raise


def _as_public_error(error: TalkfaceError | OSError) -> TalkfaceError:
    """Rewords an error for a job's owner, without the server's paths."""
    if isinstance(error, StorageError):
        log.warning("storage unavailable", extra={"cause": str(error)})
        return StorageError("The worker cannot use the file storage. Its log has more.")
    if isinstance(error, TalkfaceError):
        return error
    return disk_error(error) or StorageError(f"The worker cannot use its files: {describe_os_error(error)}.")
