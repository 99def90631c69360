"""The queues, which are DBOS's. It gives each entry to one node, and puts back those of a node that has died.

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

RunJob = Callable[[str, str, str], None]  # of the job's id, its engine and its entry's id
SendWebhook = Callable[[str, Event, str, int], None]  # of the job's id, event, message id and failures so far


def partition_of(owner: str) -> str:
    return owner or "-"  # a server without keys has one owner, whose name is empty


class Queues:
    """Any process may add entries. They are stored, so their arguments are part of the database's format."""

    def __init__(self, database: sa.Engine) -> None:
        self.database = database
        self.client = DBOSClient(
            system_database_engine=database,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def add_job(self, connection: sa.Connection, job: JobRecord, *, first: bool) -> None:
        """`first` puts it before its key's other jobs."""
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
        """Takes entries from now on, one at a time for each engine. First puts back those that `node` had."""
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

        @DBOS.workflow(name="render", max_recovery_attempts=None)  # the job counts its tries
        def render(id: str, engine: str) -> None:
            DBOS.run_step(None, run_job, id, engine, str(DBOS.workflow_id))

        @DBOS.workflow(name="deliver")
        def deliver(id: str, event: Event, message_id: str, failures: int) -> None:
            persistent = {"retries_allowed": True, "max_attempts": 20}  # through a database outage
            DBOS.run_step(persistent, send, id, event, message_id, failures)  # type: ignore[call-overload]

        # Registered first: after its launch, DBOS looks for new queues only once a second.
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
                partition_worker_concurrency=1,  # a limit on partitions is what makes DBOS choose among them
                polling_interval_sec=poll_seconds,
            )
        DBOS.listen_queues([WEBHOOKS, *engines])
        DBOS.launch()

    def poll_now(self, engine: str) -> None:
        DBOS.wake_queue(engine)

    def recover(self, node: str) -> bool:
        """Puts back the entries that a dead node had, each in its old place. True if there were any."""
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
