"""Collects Prometheus metrics, and logs a line for each request."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPMethod

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from talkface.app.jobs.job import ACTIVE
from talkface.app.jobs.node import Node
from talkface.app.jobs.persistence.database import jobs, totals
from talkface.app.jobs.persistence.queries import fetch_rows
from talkface.pipelines.engines import ENGINES

log = logging.getLogger(__name__)

PROBES = {"/healthz", "/readyz", "/health-check", "/metrics"}


def make_registry(node: Node) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_JobCollector(node))
    return registry


class RequestMetrics:
    """Records a request by its route and never by its URL, which can hold anything."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self.app = app
        help, labels = "Time to the first byte of the answer.", ["method", "route", "status"]
        self.seconds = Histogram("talkface_http_request_seconds", help, labels, registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def send_and_record(message: Message) -> None:
            await send(message)
            if message["type"] == "http.response.start":
                seconds, route = time.perf_counter() - began, getattr(scope.get("route"), "path", "other")
                method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
                labels = {"method": method, "route": route, "status": message["status"]}
                self.seconds.labels(**labels).observe(seconds)
                if route not in PROBES:
                    log.info("request", extra=labels | {"ms": round(1000 * seconds, 1)})

        await self.app(scope, receive, send_and_record)


class _JobCollector(Collector):
    """Reads the whole service's figures from the database, so every API server reports the same."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def collect(self) -> Iterator[Metric]:
        families = []
        with suppress(sa.exc.OperationalError):
            families = [*self._queue(), *self._totals()]
        yield GaugeMetricFamily("talkface_database_up", "Whether the job database answers.", bool(families))
        yield from families

    def _queue(self) -> Iterator[Metric]:
        group = (jobs.c.engine, jobs.c.status)
        query = sa.select(*group, sa.func.count(), sa.func.min(jobs.c.created_at))
        rows = fetch_rows(self.node.store.database, query.where(jobs.c.status.in_(ACTIVE)).group_by(*group))
        found = {(engine, status): (count, time.time() - since) for engine, status, count, since in rows}
        ready = self.node.registry.ready()
        active = GaugeMetricFamily("talkface_jobs", "Unfinished jobs.", labels=["engine", "status"])
        oldest = GaugeMetricFamily("talkface_oldest_queued_seconds", "The longest wait.", labels=["engine"])
        workers = GaugeMetricFamily("talkface_workers", "Warm workers.", labels=["engine"])
        for engine in ENGINES:
            for status in ACTIVE:
                active.add_metric([engine, status], found.get((engine, status), (0, 0))[0])
            oldest.add_metric([engine], found.get((engine, "queued"), (0, 0))[1])
            workers.add_metric([engine], ready.get(engine, 0))
        yield from (active, oldest, workers)

    def _totals(self) -> Iterator[Metric]:
        labels = ["engine", "status"]
        finished = CounterMetricFamily("talkface_jobs_finished", "Jobs that have ended.", labels=labels)
        seconds = CounterMetricFamily("talkface_job_seconds", "Time of their last tries.", labels=labels)
        for row in fetch_rows(self.node.store.database, totals.select()):
            finished.add_metric([row.engine, row.status], row.jobs)
            seconds.add_metric([row.engine, row.status], row.seconds)
        yield from (finished, seconds)
