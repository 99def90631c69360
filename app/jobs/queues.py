"""Queues jobs and webhooks with DBOS, which gives each entry to one node and requeues a dead node's.

There is one queue for each engine, and one for webhooks. Each API key is a partition, and a node with room
picks among the waiting partitions at random, so a key's backlog does not hold up another key.
"""

from collections.abc import Callable, Collection

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from talkface.app.jobs.job import Event, JobRecord

APPLICATION = "talkface"
# DBOS runs only the workflows of its own version, so a new value would strand the queue at an upgrade.
VERSION = "1"
WEBHOOKS = "webhooks"  # This is the queue's name.
MAX_CONCURRENT_WEBHOOKS = 64  # This limit and the next apply to each node.
MAX_CONCURRENT_WEBHOOKS_PER_KEY = 8
WEBHOOK_POLL_SECONDS = 0.5
FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]

RunJob = Callable[[str, str, str], None]  # It takes the job's id, its engine and its entry's id.
# It takes the job's id, the event, the message's id and the number of failures so far.
SendWebhook = Callable[[str, Event, str, int], None]


def partition_of(owner: str) -> str:
    return owner or "-"  # A server without keys has one owner, whose name is empty.


class Queues:
    """Adds entries, from any process.

    They are stored, so their arguments are part of the database's format.
    """

    def __init__(self, database: sa.Engine) -> None:
        self.database = database
        self.client = DBOSClient(
            system_database_engine=database,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def add_job(self, connection: sa.Connection, job: JobRecord, *, first: bool) -> None:
        """Queues the job. With `first`, it goes before its key's other jobs."""
        options = _options("render", job.engine, job)
        options |= {"workflow_id": job.workflow, "priority": 1 if first else 2}
        self.client.enqueue_in_transaction(connection, options, job.id, job.engine)

    def add_webhook(
        self,
        connection: sa.Connection,
        job: JobRecord,
        event: Event,
        message_id: str,
        failures: int = 0,
        delay_seconds: float = 0,
    ) -> None:
        options = _options("deliver", WEBHOOKS, job)
        if delay_seconds:
            options["delay_seconds"] = delay_seconds
        self.client.enqueue_in_transaction(connection, options, job.id, event, message_id, failures)

    def finished(self, limit: int) -> list[str]:
        entries = self.client.list_workflows(
            status=FINISHED, limit=limit, load_input=False, load_output=False
        )
        return [entry.workflow_id for entry in entries]

    def listen(
        self, node: str, engines: Collection[str], poll_seconds: float, run_job: RunJob, send: SendWebhook
    ) -> None:
        """Requeues the entries that `node` had, and then runs entries, one at a time for each engine."""
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": VERSION,
                "executor_id": node,
                "system_database_engine": self.database,
                "serializer": DBOSPortableJSONSerializer(),
                "use_listen_notify": False,
                "run_migrations": False,
                "log_level": "WARNING",
            }
        )

        @DBOS.workflow(name="render", max_recovery_attempts=None)  # The job counts its own tries.
        def render(id: str, engine: str) -> None:
            DBOS.run_step(None, run_job, id, engine, str(DBOS.workflow_id))

        @DBOS.workflow(name="deliver")
        def deliver(id: str, event: Event, message_id: str, failures: int) -> None:
            # These retries outlast a database outage.
            persistent = {"retries_allowed": True, "max_attempts": 20}
            DBOS.run_step(persistent, send, id, event, message_id, failures)  # type: ignore[call-overload]

        # Queues are registered before the launch, after which DBOS looks for new ones only once a second.
        self.client.register_queue(
            WEBHOOKS,
            worker_concurrency=MAX_CONCURRENT_WEBHOOKS,
            partition_worker_concurrency=MAX_CONCURRENT_WEBHOOKS_PER_KEY,
            polling_interval_sec=max(poll_seconds, WEBHOOK_POLL_SECONDS),
        )
        for engine in engines:
            self.client.register_queue(
                engine,
                worker_concurrency=1,
                partition_worker_concurrency=1,  # This limit is what makes DBOS choose among partitions.
                polling_interval_sec=poll_seconds,
            )
        DBOS.listen_queues([WEBHOOKS, *engines])
        DBOS.launch()

    def poll_now(self, engine: str) -> None:
        DBOS.wake_queue(engine)

    def recover(self, node: str) -> bool:
        """Requeues a dead node's entries in their old order, and returns whether there were any."""
        return bool(DBOS.recover_workflows([node]))

    def stop_listening(self) -> None:
        # A worker holds on to its last entry so as to get no other. DBOS would call that an error.
        DBOS.logger.disabled = True
        DBOS.destroy()


def _options(workflow: str, queue: str, job: JobRecord) -> EnqueueOptions:
    return EnqueueOptions(
        workflow_name=workflow,
        queue_name=queue,
        queue_partition_key=partition_of(job.owner),
        app_version=VERSION,
    )
