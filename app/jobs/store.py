"""Makes every change to a job. Each is one transaction, together with the queue entries that it needs."""

import logging
import secrets
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from talkface.app.jobs import node_folder
from talkface.app.jobs.inputs import Inputs, stored_name
from talkface.app.jobs.job import ACTIVE, AVATAR_DELETED, CHECKPOINTS, Event, Failure, JobRecord, Status
from talkface.app.jobs.persistence import sqlite_file
from talkface.app.jobs.persistence.database import installation, is_sqlite, jobs, leftovers, totals
from talkface.app.jobs.persistence.disk import is_full_disk
from talkface.app.jobs.persistence.queries import execute, fetch_rows
from talkface.app.jobs.persistence.storage import Storage, StorageError
from talkface.app.jobs.queues import Queues
from talkface.app.kinds import KINDS, PRESENT
from talkface.app.settings import Settings
from talkface.pipelines.errors import TalkfaceError, WorkerError
from talkface.pipelines.sql import upsert

log = logging.getLogger(__name__)

# Tries are counted in the job's row, because DBOS also counts a delivery that a graceful stop ended.
MAX_TRIES = 3
TRANSFER_SECONDS = 3600  # A file on its way to the storage has arrived after this long, or never will.
DAY_SECONDS = 86400

Condition = sa.ColumnElement[bool]
ALWAYS = sa.true()
WAITING = {"status": "queued", "stage": None, "progress": 0, "started_at": None}


class QueueFullError(TalkfaceError):
    code = "queue_full"


class TooManyAvatarsError(TalkfaceError):
    code = "too_many_avatars"


def _is_current(job: JobRecord) -> Condition:
    """Matches the job's row until it is canceled, deleted or given to another worker."""
    return sa.and_(jobs.c.id == job.id, jobs.c.attempt == job.attempt, jobs.c.status == "running")


def _stored_inputs(job: JobRecord) -> set[str]:
    return {stored_name(*pair) for pair in job.inputs.items()}


def _add_to_totals(connection: sa.Connection, job: JobRecord, seconds: float) -> None:
    insert = upsert(connection, totals).values(engine=job.engine, status=job.status, jobs=1, seconds=seconds)
    increase = {"jobs": totals.c.jobs + 1, "seconds": totals.c.seconds + seconds}
    connection.execute(insert.on_conflict_do_update(index_elements=["engine", "status"], set_=increase))


class JobStore:
    def __init__(self, database: sa.Engine, storage: Storage, settings: Settings) -> None:
        self.database, self.storage, self.settings = database, storage, settings
        self.queues = Queues(database)

    def find(self, *conditions: Condition, limit: int | None = None) -> list[JobRecord]:
        """Returns the matching jobs, newest first."""
        query = jobs.select().where(*conditions).order_by(jobs.c.id.desc()).limit(limit)
        return [JobRecord(**row._asdict()) for row in fetch_rows(self.database, query)]

    def get(self, id: str) -> JobRecord | None:
        return next(iter(self.find(jobs.c.id == id)), None)

    def with_key(self, owner: str, key: str) -> JobRecord | None:
        return next(iter(self.find(jobs.c.owner == owner, jobs.c.idempotency_key == key)), None)

    def revisions(self, ids: Collection[str]) -> dict[str, int]:
        query = sa.select(jobs.c.id, jobs.c.revision).where(jobs.c.id.in_(ids))
        return {row.id: row.revision for row in fetch_rows(self.database, query)}

    def check_capacity(self, owner: str, is_avatar: bool = False) -> None:
        check = self._check_avatar_capacity if is_avatar else self._check_queue_capacity
        with self.database.connect() as connection:
            check(connection, owner, adding=1)

    def fetch(self, job: JobRecord, folder: Path) -> None:
        """Copies the job's inputs into `folder`."""
        for name in _stored_inputs(job):
            self.storage.get(job.id, name, folder / name)

    # The API uses the following methods.

    def create(self, inputs: Inputs, **fields: Any) -> JobRecord:
        """Stores the inputs and queues a job. Raises `IntegrityError` if the idempotency key is in use."""
        now = time.time()
        id = f"{int(now * 1e6):014x}{secrets.token_hex(9)}"  # Ids sort by time.
        row = {"id": id, "status": "queued", "workflow": "", "inputs": inputs.names, "created_at": now}
        execute(self.database, leftovers.insert().values(job=id, due=now + TRANSFER_SECONDS))
        try:
            for role in inputs.names:
                self.storage.put(id, inputs.path(role).name, inputs.path(role))
            with self.database.begin() as connection:
                connection.execute(jobs.insert().values(row | fields))
                connection.execute(leftovers.delete().where(leftovers.c.job == id))
                job = self._admit(connection, id)
        except Exception:
            self.delete_unused_files(id)
            raise
        log.info(f"job {job.status}", extra={"job": id, "engine": job.engine})
        return job

    def cancel(self, job: JobRecord) -> None:
        def write() -> None:
            if self._finish(sa.and_(jobs.c.id == job.id, jobs.c.status.in_(ACTIVE)), "canceled"):
                self.delete_unused_files(job.id)
            if job.status == "queued":  # This spares a worker an entry with nothing to do.
                self.queues.client.cancel_workflow(job.workflow)

        self._write_despite_full_disk(write, [job.id])

    def retry(self, job: JobRecord) -> None:
        fresh = {"tries": 0, "error": None, "finished_at": None, "expires_at": None}
        failed = sa.and_(jobs.c.id == job.id, jobs.c.status == "failed")
        with self.database.begin() as connection:
            self._enqueue(connection, failed, first=False, **fresh)
            self._check_queue_capacity(connection, job.owner)

    def rename(self, avatar: JobRecord, name: str) -> None:
        self._change(jobs.c.id == avatar.id, name=name)

    def delete(self, *ids: str, only_if: Condition = ALWAYS) -> None:
        """Leaves nothing of the jobs. What cannot be removed now, housekeeping removes later."""

        def write() -> None:
            with self.database.begin() as connection:
                connection.execute(jobs.delete().where(jobs.c.id.in_(ids), only_if))
                connection.execute(leftovers.insert(), [{"job": id, "due": time.time()} for id in ids])
                if is_sqlite(connection):
                    connection.execute(installation.update().values(unerased=installation.c.unerased + 1))
            for id in ids:
                self.delete_unused_files(id)
            if is_sqlite(self.database):
                with suppress(sa.exc.OperationalError):
                    sqlite_file.empty_log(self.database)

        self._write_despite_full_disk(write, ids)
        node_folder.sweep(self.settings.data_dir)

    def fail_jobs_of(self, avatar: JobRecord) -> None:
        """Fails the unfinished jobs of a deleted avatar. A job that this misses is failed by its worker."""
        unfinished = jobs.c.status.in_(ACTIVE) & (jobs.c.owner == avatar.owner) & (jobs.c.avatar == avatar.id)
        for job in self.find(unfinished):
            if self._finish(unfinished & (jobs.c.id == job.id), "failed", error=AVATAR_DELETED.model_dump()):
                self.delete_unused_files(job.id)

    def shorten_retention(self) -> None:
        """Applies the current retention to the jobs that have already ended, where it is shorter."""
        expiry = jobs.c.finished_at + self.settings.retention_days * DAY_SECONDS
        execute(self.database, jobs.update().where(jobs.c.expires_at > expiry).values(expires_at=expiry))

    # Workers use the following methods.

    def start_try(self, id: str, workflow: str, node: str) -> JobRecord | None:
        """Starts the job on `node`. Returns None if it has ended, has a newer entry or has no try left."""
        runnable = sa.and_(jobs.c.id == id, jobs.c.workflow == workflow, jobs.c.status.in_(ACTIVE))
        start = {
            "status": "running",
            "tries": jobs.c.tries + 1,
            "attempt": secrets.token_hex(8),
            "node": node,
            "started_at": time.time(),
        }
        with self.database.begin() as connection:
            for job in self._update(connection, runnable & (jobs.c.tries < MAX_TRIES), **start):
                if job.tries == 1:
                    self._notify(connection, job, "start")
                return job
        message = "The job's worker died. The files may be what kills it, or memory may be short."
        self._give_up(id, runnable, Failure(code=WorkerError.code, message=message))
        return None

    def report(self, job: JobRecord, stage: str, progress: float) -> bool:
        """Records progress, and returns whether the render should go on."""
        return bool(self._change(_is_current(job), stage=stage, progress=progress))

    def is_current(self, job: JobRecord) -> bool:
        return bool(self.find(_is_current(job)))

    def succeed(self, job: JobRecord, result: dict[str, Any]) -> None:
        never_expires = {"expires_at": None} if job.is_avatar else {}
        self._finish(_is_current(job), "succeeded", result=result, progress=1, **never_expires)
        self.delete_unused_files(job.id)

    def fail(self, job: JobRecord, failure: Failure) -> None:
        self._finish(_is_current(job), "failed", error=failure.model_dump())
        self.delete_unused_files(job.id)

    def fail_try(self, job: JobRecord, failure: Failure) -> None:
        """Requeues the job after a failure that may not recur, unless that was its last try."""
        if job.tries >= MAX_TRIES:
            self._give_up(job.id, _is_current(job), failure)
        else:
            self._requeue(_is_current(job))

    def refund_try(self, job: JobRecord) -> None:
        """Requeues a job that was stopped through no fault of its own, without counting the try."""
        self._requeue(_is_current(job), tries=jobs.c.tries - 1)

    def replace_entries(self, workflows: Collection[str]) -> None:
        """Gives a new queue entry to each job that one of these has left unfinished."""
        ids = [workflow.partition(".")[0] for workflow in workflows]
        stranded = sa.and_(jobs.c.id.in_(ids), jobs.c.workflow.in_(workflows), jobs.c.status.in_(ACTIVE))
        self._requeue(stranded)

    def mark_as_queued(self, node: str) -> None:
        """Marks a dead node's running jobs as queued. DBOS requeues their entries."""
        self._change(sa.and_(jobs.c.status == "running", jobs.c.node == node), **WAITING)

    def retry_webhook(
        self, job: JobRecord, event: Event, message_id: str, failures: int, delay_seconds: float
    ) -> None:
        with self.database.begin() as connection:
            self.queues.add_webhook(connection, job, event, message_id, failures, delay_seconds)

    def end_webhooks(self, job: JobRecord) -> None:
        """Stops the job's webhooks, for a receiver that wants no more."""
        self._change(jobs.c.id == job.id, webhook_events=[])

    def delete_unused_files(self, id: str) -> None:
        """Deletes the files that the job no longer needs. After a failure, housekeeping tries again."""
        began = time.time()
        try:
            job = self.get(id)
            if job is None or job.status == "canceled":
                self.storage.delete(id, keep=set())
            elif job.status == "succeeded":
                inputs = _stored_inputs(job) if job.is_avatar else ()
                cache = [CHECKPOINTS] if job.kind == PRESENT.name else []  # The key's next job uses it.
                self.storage.delete(id, keep={*job.outputs, *inputs, *cache})
            elif job.status == "failed":
                self.storage.delete(id, keep={*_stored_inputs(job), CHECKPOINTS})  # A retry uses them.
            execute(self.database, leftovers.delete().where(leftovers.c.job == id, leftovers.c.due <= began))
        except (OSError, StorageError, sa.exc.OperationalError) as error:
            log.warning("files not deleted yet", extra={"job": id, "cause": str(error)})

    def _write_despite_full_disk(self, write: Callable[[], None], ids: Collection[str]) -> None:
        """Makes room, if need be, for a change that is going to remove these jobs' files anyway."""
        try:
            write()
        except sa.exc.OperationalError as error:
            if not is_full_disk(error.orig):
                raise
            with sqlite_file.reserve_freed(self.settings.data_dir):
                for id in ids:  # The reserve may have been used up already.
                    self.storage.delete(id, keep=set())
                write()

    def _admit(self, connection: sa.Connection, id: str) -> JobRecord:
        """Queues a new row, if its key has room for it."""
        this_job = jobs.c.id == id
        job = JobRecord(**connection.execute(jobs.select().where(this_job)).mappings().one())
        if job.is_avatar:
            # This lock makes concurrent requests count each other.
            connection.execute(installation.select().with_for_update())
            self._check_avatar_capacity(connection, job.owner)
            if not KINDS[job.kind].prepare:
                return self._update(connection, this_job, status="succeeded", progress=1)[0]
        self._check_queue_capacity(connection, job.owner)
        return self._enqueue(connection, this_job, first=False)[0]

    def _update(self, connection: sa.Connection, condition: Condition, **values: Any) -> list[JobRecord]:
        update = jobs.update().where(condition).values(revision=jobs.c.revision + 1, **values).returning(jobs)
        return [JobRecord(**row) for row in connection.execute(update).mappings()]

    def _enqueue(
        self, connection: sa.Connection, condition: Condition, first: bool, **values: Any
    ) -> list[JobRecord]:
        workflow = jobs.c.id + f".{secrets.token_hex(4)}"
        queued = self._update(connection, condition, **WAITING, workflow=workflow, **values)
        for job in queued:
            self.queues.add_job(connection, job, first=first)
        return queued

    def _change(self, condition: Condition, **values: Any) -> list[JobRecord]:
        """Does `_update` in a transaction of its own."""
        with self.database.begin() as connection:
            return self._update(connection, condition, **values)

    def _requeue(self, condition: Condition, **values: Any) -> None:
        """Gives the matching jobs new queue entries, ahead of their keys' other jobs."""
        with self.database.begin() as connection:
            self._enqueue(connection, condition, first=True, **values)

    def _give_up(self, id: str, condition: Condition, failure: Failure) -> None:
        error = {"code": failure.code, "message": f"Gave up after {MAX_TRIES} tries. {failure.message}"}
        if self._finish(condition, "failed", error=error):
            self.delete_unused_files(id)

    def _finish(self, condition: Condition, status: Status, **values: Any) -> bool:
        """Ends the job that matches `condition`, and returns whether there was one."""
        now = time.time()
        expiry = now + self.settings.retention_days * DAY_SECONDS
        values = {"stage": None, "finished_at": now, "expires_at": expiry} | values
        with self.database.begin() as connection:
            finished = self._update(connection, condition, status=status, **values)
            if not finished:
                return False
            [job] = finished
            seconds = now - job.started_at.timestamp() if job.started_at else 0
            _add_to_totals(connection, job, seconds)
            connection.execute(leftovers.insert().values(job=job.id, due=now))
            if status == "canceled" and job.started_at:  # Its worker may still store a video, and then die.
                connection.execute(leftovers.insert().values(job=job.id, due=now + TRANSFER_SECONDS))
            self._notify(connection, job, "completed")
        code = job.error and job.error.code
        log.info(f"job {status}", extra={"job": job.id, "seconds": round(seconds, 3), "code": code})
        return True

    def _notify(self, connection: sa.Connection, job: JobRecord, event: Event) -> None:
        if job.webhook_url and event in job.webhook_events:
            self.queues.add_webhook(connection, job, event, job.new_webhook_id())

    def _check_queue_capacity(self, connection: sa.Connection, owner: str, adding: int = 0) -> None:
        waiting = sa.select(sa.func.count()).where(jobs.c.status == "queued", jobs.c.owner == owner)
        if connection.execute(waiting).scalar_one() + adding > (limit := self.settings.max_queue):
            message = f"The queue is full: {limit} of your jobs may wait at once. Try again shortly."
            raise QueueFullError(message)

    def _check_avatar_capacity(self, connection: sa.Connection, owner: str, adding: int = 0) -> None:
        avatars = sa.select(sa.func.count()).where(jobs.c.is_avatar, jobs.c.owner == owner)
        if connection.execute(avatars).scalar_one() + adding > (limit := self.settings.max_avatars):
            raise TooManyAvatarsError(f"A key may keep {limit} avatars. Delete one to make room.")
