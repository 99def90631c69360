"""Chores that nobody asks for: dead nodes' work, expired jobs, stray files, old queue entries."""

import logging
import time

import sqlalchemy as sa
from dbos import DBOS

from talkface.app.jobs.database import jobs, leftovers
from talkface.app.jobs.roster import Roster
from talkface.app.jobs.store import Store

log = logging.getLogger(__name__)

BATCH = 500
FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


def recover_dead_nodes(store: Store, roster: Roster, *, trust_silence: bool) -> None:
    """Just after a database outage every node looks dead; `trust_silence` is false until they could speak."""
    for node, said_goodbye in roster.overdue():
        if said_goodbye or trust_silence:
            store.abandon(node)
            if DBOS.recover_workflows([node]) and not said_goodbye:
                log.warning("requeued a dead node's work", extra={"node": node})
            roster.forget(node)


def clean_up(store: Store) -> None:
    now = time.time()
    expired = jobs.c.expires_at < now
    with store.database.connect() as connection:
        old = connection.scalars(sa.select(jobs.c.id).where(expired).limit(BATCH)).all()
        untidy = connection.scalars(
            sa.select(leftovers.c.job).where(leftovers.c.due < now).limit(BATCH)
        ).all()
    for id in old:
        store.delete(id, expired)
    for id in untidy:
        store.tidy(id)

    finished = DBOS.list_workflows(status=FINISHED, limit=BATCH, load_input=False, load_output=False)
    if workflows := [workflow.workflow_id for workflow in finished]:
        store.requeue(workflows)  # one that an unforeseen error ended leaves its job unfinished
        DBOS.delete_workflows(workflows)
