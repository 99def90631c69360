"""Tells callers about their jobs, signed as the Standard Webhooks specification says."""

import base64
import hmac
import logging
from datetime import UTC, datetime

import sqlalchemy as sa
from standardwebhooks import Webhook

from talkface.app.jobs import outbound
from talkface.app.jobs.database import installation
from talkface.app.jobs.job import ACTIVE, Event, Record
from talkface.app.jobs.predictions import as_prediction
from talkface.app.jobs.storage import StorageError
from talkface.app.jobs.store import Store

log = logging.getLogger(__name__)

RETRY_SECONDS = (1, 5, 30, 300, 1800, 7200, 18000, 36000)


def signing_secret(database: sa.Engine, owner: str) -> str:
    """Each API key has its own, so that no caller can forge another's webhook."""
    with database.connect() as connection:
        root = connection.execute(sa.select(installation.c.secret)).scalar_one()
    return f"whsec_{base64.b64encode(hmac.digest(root.encode(), owner.encode(), 'sha256')).decode()}"


def deliver(store: Store, id: str, event: Event, message: str, failures: int) -> None:
    """One try. The next is a delayed queue entry, which outlives this process."""
    job = store.get(id)
    if job is None or (job.status in ACTIVE) != (event == "start"):
        return  # deleted, or overtaken by a later event
    try:
        _send(store, job, message)
    except (outbound.UrlError, StorageError, OSError) as error:
        again = failures < len(RETRY_SECONDS)
        log.warning("webhook failed", extra={"job": id, "cause": str(error), "will_retry": again})
        if again:
            with store.database.begin() as connection:
                store.enqueue_webhook(
                    connection, id, event, message, failures + 1, delay=RETRY_SECONDS[failures]
                )


def _send(store: Store, job: Record, message: str) -> None:
    body = (as_prediction(job, store.storage) if job.prediction_id else job.public()).model_dump_json()
    now = datetime.now(UTC)
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(signing_secret(store.database, job.owner)).sign(message, now, body),
    }
    networks = store.settings.networks
    with outbound.request("POST", str(job.webhook_url), networks, content=body, headers=headers):
        log.info("webhook delivered", extra={"job": job.id})
