"""Runs one process of the service. Every node sends webhooks and does housekeeping, and some also render."""

import logging
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from sqlalchemy.exc import OperationalError

from talkface.app.jobs import node_folder, webhooks
from talkface.app.jobs.housekeeping import Housekeeper
from talkface.app.jobs.job import Event
from talkface.app.jobs.persistence.database import explaining_failure, open_database
from talkface.app.jobs.persistence.sqlite_file import reserve_freed
from talkface.app.jobs.persistence.storage import open_storage
from talkface.app.jobs.store import JobStore
from talkface.app.jobs.worker import Worker
from talkface.app.jobs.worker_registry import WorkerRegistry
from talkface.app.logs import configure_logs
from talkface.app.settings import Settings, items
from talkface.app.writable_folders import using_data_folder
from talkface.pipelines.engines import runnable_engines

log = logging.getLogger(__name__)

STOP_SECONDS = 15  # Each thread gets this long to end.
ROUNDS_PER_LEASE = 6  # Heartbeats and housekeeping run this many times in each lease.
MAX_ROUND_SECONDS = 5


class Node:
    """A context manager that runs the background threads.

    Leaving it requeues the running jobs without using up a try.
    """

    def __init__(self, settings: Settings, *, render: bool) -> None:
        self.settings = settings
        configure_logs()
        with using_data_folder(settings.data_dir):
            database = open_database(settings)
            self.folder = node_folder.NodeFolder(settings.data_dir)
        self.id = self.folder.id
        self.store = JobStore(database, open_storage(settings), settings)
        self.registry = WorkerRegistry(database)
        self.housekeeper = Housekeeper(self.store, self.registry, self.id)
        self.stopping = threading.Event()
        self._state_changed = threading.Event()
        engines = (items(settings.engines) or runnable_engines(settings.models)) if render else []
        self.workers = {
            engine: Worker(engine, self.store, self.registry, self.folder, self.stopping, self._state_changed)
            for engine in dict.fromkeys(engines)
        }
        self._connected_since = time.monotonic()
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        tempfile.tempdir = str(self.folder.uploads)  # Files here are swept up even if the process is killed.
        try:
            with explaining_failure(self.store.database), reserve_freed(self.settings.data_dir):
                self._join()
        except BaseException:
            self._stop()
            raise
        self._start(self._repeat, self._state_changed, self._renew_lease)
        self._start(self._repeat, self.stopping, self._sweep, self._recover, self.housekeeper.clean_up)
        log.info("node started", extra={"node": self.id})
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        log.info("node stopped", extra={"node": self.id})

    def _stop(self) -> None:
        self.stopping.set()
        self._state_changed.set()
        for thread in self._threads:
            thread.join(STOP_SECONDS)  # Work that is cut short is recovered, as after a crash.
        self.store.queues.stop_listening()
        for worker in self.workers.values():
            worker.close()
        with suppress(OperationalError):
            self.registry.leave(self.id)
        self.folder.close()

    def wake(self, engine: str) -> None:
        """Makes this node poll an engine's queue at once, so that a new job need not wait."""
        if engine in self.workers:
            self.store.queues.poll_now(engine)

    def _join(self) -> None:
        self._renew_lease()
        self.store.mark_as_queued(self.id)
        # Only an explicit setting applies, or a process without it would delete what the others keep.
        if "retention_days" in self.settings.model_fields_set:
            self.store.shorten_retention()
        for worker in self.workers.values():
            self._start(worker.keep_warm)
        self.store.queues.listen(self.id, self.workers, self.settings.poll_seconds, self._run_job, self._send)

    def _run_job(self, id: str, engine: str, workflow: str) -> None:
        self.workers[engine].run_entry(id, workflow)

    def _send(self, id: str, event: Event, message_id: str, failures: int) -> None:
        webhooks.deliver(self.store, id, event, message_id, failures, self.stopping)

    def _start(self, target: Callable[..., None], *arguments: object) -> None:
        thread = threading.Thread(target=target, args=arguments, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _repeat(self, wake: threading.Event, *tasks: Callable[[], None]) -> None:
        """Runs the tasks in rounds until the node stops. Setting `wake` starts the next round early."""
        while not self.stopping.is_set():
            for task in tasks:
                try:
                    task()
                except OperationalError as error:
                    self._connected_since = time.monotonic()
                    log.warning("database unavailable", extra={"cause": str(error.orig)})
                except Exception:
                    log.exception("chore failed")
            wake.wait(min(self.settings.lease_seconds / ROUNDS_PER_LEASE, MAX_ROUND_SECONDS))

    def _renew_lease(self) -> None:
        self._state_changed.clear()
        states = {engine: worker.state for engine, worker in self.workers.items()}
        self.registry.renew_lease(self.id, states, self.settings.lease_seconds)

    def _sweep(self) -> None:
        node_folder.sweep(self.settings.data_dir)

    def _recover(self) -> None:
        steady = time.monotonic() - self._connected_since > self.settings.lease_seconds
        self.housekeeper.recover_dead_nodes(trust_leases=steady)
