"""Tells callers about their jobs, signed as the Standard Webhooks specification says."""

import asyncio
import base64
import hmac
import logging
import threading
import time
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import httpx
import sqlalchemy as sa

from talkface.app.jobs import outbound
from talkface.app.jobs.cancellation import canceled_by, until_set
from talkface.app.jobs.job import ACTIVE, Event, JobRecord
from talkface.app.jobs.persistence.database import installation
from talkface.app.jobs.persistence.queries import fetch_rows
from talkface.app.jobs.persistence.storage import StorageError
from talkface.app.jobs.predictions import prediction_json
from talkface.app.jobs.store import JobStore

log = logging.getLogger(__name__)

RETRY_SECONDS = (1, 5, 30, 300, 1800, 7200, 18000, 36000)
MAX_RETRY_AFTER_SECONDS = 86400
MIN_BYTES_PER_SECOND = 2**18  # A prediction contains its video, so a larger one gets more time.


def signing_secret(database: sa.Engine, owner: str) -> str:
    return f"whsec_{base64.b64encode(_signing_key(database, owner)).decode()}"


def _signing_key(database: sa.Engine, owner: str) -> bytes:
    """Derives a key for each owner, so that no caller can forge another's webhook."""
    [(root,)] = fetch_rows(database, sa.select(installation.c.secret))
    return hmac.digest(root.encode(), owner.encode(), "sha256")


def deliver(
    store: JobStore, id: str, event: Event, message_id: str, failures: int, stopping: threading.Event
) -> None:
    """Tries once to send a webhook. A retry is a delayed queue entry, which outlives this process."""
    job = store.get(id)
    if job is None or event not in job.webhook_events or (job.status in ACTIVE) != (event == "start"):
        return  # The job is deleted, or the event is unwanted or overtaken by a later one.
    if event == "completed" and not job.is_current(message_id):
        return  # The job was retried, and its new end has a message of its own.

    try:
        if asyncio.run(_send_unless_stopped(store, job, message_id, stopping)):
            log.info("webhook delivered", extra={"job": id})
        else:
            store.retry_webhook(job, event, message_id, failures, 0)
    except (outbound.UrlError, StorageError, OSError) as error:
        response = error.response if isinstance(error, outbound.StatusError) else None
        gone = response is not None and response.status_code == HTTPStatus.GONE
        will_retry = not gone and failures < len(RETRY_SECONDS)
        if gone:
            store.end_webhooks(job)
        elif will_retry:
            delay = max(RETRY_SECONDS[failures], retry_after(response) if response else 0)
            store.retry_webhook(job, event, message_id, failures + 1, delay)
        log.warning("webhook failed", extra={"job": id, "cause": str(error), "will_retry": will_retry})


def retry_after(response: httpx.Response) -> float:
    """Returns the seconds that Retry-After asks for, as a number or a date, or 0 if it asks for none."""
    text, seconds = response.headers.get("retry-after", ""), 0.0
    with suppress(ValueError, OverflowError):
        seconds = int(text) if text.isdecimal() else parsedate_to_datetime(text).timestamp() - time.time()
    return max(0, min(seconds, MAX_RETRY_AFTER_SECONDS))


async def _send_unless_stopped(
    store: JobStore, job: JobRecord, message_id: str, stopping: threading.Event
) -> bool:
    with canceled_by(until_set(stopping)) as scope:
        await _send(store, job, message_id)
    return not scope.cancelled_caught


async def _send(store: JobStore, job: JobRecord, message_id: str) -> None:
    """Posts the message. Its body is made twice, to sign and to send, so a video is never held in memory."""
    timestamp, size = str(int(time.time())), 0
    key = _signing_key(store.database, job.owner)
    signature = hmac.new(key, f"{message_id}.{timestamp}.".encode(), "sha256")
    async for chunk in _body(store, job):
        signature.update(chunk)
        size += len(chunk)
    headers = {
        "Content-Type": "application/json",
        "Content-Length": str(size),
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature.digest()).decode()}",
    }
    url, settings = str(job.webhook_url), store.settings
    seconds = settings.network_seconds + size / MIN_BYTES_PER_SECOND
    async with outbound.request(
        "POST", url, settings.networks, seconds, content=_body(store, job), headers=headers
    ):
        pass


async def _body(store: JobStore, job: JobRecord) -> AsyncIterator[bytes]:
    if not job.prediction_id:
        yield job.public().model_dump_json().encode()
        return
    with closing(prediction_json(job, store.storage)) as chunks:
        for chunk in chunks:
            yield chunk
            await asyncio.sleep(0)  # This lets a stop cancel the sending.
