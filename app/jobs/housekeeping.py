"""Runs periodic maintenance: recovers dead nodes' work, and deletes expired jobs and what they leave."""

import logging
import time

import sqlalchemy as sa

from talkface.app.jobs.persistence import sqlite_file
from talkface.app.jobs.persistence.database import installation, is_sqlite, jobs, leftovers
from talkface.app.jobs.persistence.queries import execute, fetch_rows
from talkface.app.jobs.store import JobStore
from talkface.app.jobs.worker_registry import WorkerRegistry

log = logging.getLogger(__name__)

BATCH_ROWS = 500  # Each round of a task handles at most this many rows.
# Writers wait while SQLite's file is rewritten, so that may take only this share of the time.
MAX_REWRITE_SHARE = 0.01


class Housekeeper:
    def __init__(self, store: JobStore, registry: WorkerRegistry, node: str) -> None:
        self.store, self.registry, self.node = store, registry, node
        self._next_rewrite = 0.0

    def recover_dead_nodes(self, *, trust_leases: bool) -> None:
        """Requeues the work of nodes that have left, or whose lease has expired.

        After a database outage every lease looks expired, so `trust_leases` is false until the nodes have had
        time to renew them.
        """
        for node, left_cleanly in self.registry.overdue():
            if left_cleanly or trust_leases:
                self.store.mark_as_queued(node)
                if self.store.queues.recover(node) and not left_cleanly:
                    log.warning("requeued a dead node's work", extra={"node": node})
                self.registry.forget(node)

    def clean_up(self) -> None:
        # One node is enough, and two do no harm. On a full disk none can renew its lease.
        if self.registry.first() in (self.node, None):
            self._delete_expired_jobs()
            self._delete_stray_files()
            self._delete_finished_entries()
            if is_sqlite(self.store.database) and time.monotonic() > self._next_rewrite:
                self._erase_deleted_rows()

    def _delete_expired_jobs(self) -> None:
        expired = jobs.c.expires_at < time.time()
        if ids := self._batch(sa.select(jobs.c.id).where(expired)):
            self.store.delete(*ids, only_if=expired)

    def _delete_stray_files(self) -> None:
        for id in self._batch(sa.select(leftovers.c.job).where(leftovers.c.due < time.time())):
            self.store.delete_unused_files(id)

    def _delete_finished_entries(self) -> None:
        if workflows := self.store.queues.finished(BATCH_ROWS):
            # An unforeseen error may have ended an entry before its job.
            self.store.replace_entries(workflows)
            self.store.queues.client.delete_workflows(workflows)

    def _erase_deleted_rows(self) -> None:
        """Rewrites SQLite's file if rows have been deleted since the last rewrite."""
        database, began = self.store.database, time.monotonic()
        [(deletions,)] = fetch_rows(database, sa.select(installation.c.unerased))
        if not deletions:
            return
        try:
            if sqlite_file.rewrite(database):
                execute(database, installation.update().values(unerased=installation.c.unerased - deletions))
        finally:
            self._next_rewrite = began + (time.monotonic() - began) / MAX_REWRITE_SHARE

    def _batch(self, query: sa.Select[str]) -> list[str]:
        return [id for (id,) in fetch_rows(self.store.database, query.limit(BATCH_ROWS))]
