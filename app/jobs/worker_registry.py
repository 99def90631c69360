"""Records which nodes are alive and which engines they run. DBOS has no heartbeat, so each holds a lease."""

from collections import Counter

import sqlalchemy as sa

from talkface.app.jobs.persistence.database import clock, nodes
from talkface.app.jobs.persistence.queries import execute, fetch_rows
from talkface.pipelines.sql import upsert

# An engine's state on one worker is one of these, or else a sentence that says why it does not work.
READY = "ready"
STARTING = "starting"


class WorkerRegistry:
    def __init__(self, database: sa.Engine) -> None:
        self.database = database
        self.now = clock(database)

    def renew_lease(self, node: str, engines: dict[str, str], seconds: float) -> None:
        """Counts `node` as alive for so many seconds more."""
        values = {"engines": engines, "alive_until": self.now + seconds}
        insert = upsert(self.database, nodes).values(id=node, **values)
        execute(self.database, insert.on_conflict_do_update(index_elements=["id"], set_=values))

    def overdue(self) -> list[tuple[str, bool]]:
        """Returns the nodes whose lease has ended, and whether each one left cleanly."""
        query = sa.select(nodes.c.id, nodes.c.alive_until).where(nodes.c.alive_until < self.now)
        return [(node, until == 0) for node, until in fetch_rows(self.database, query)]

    def leave(self, node: str) -> None:
        execute(self.database, nodes.update().where(nodes.c.id == node).values(alive_until=0))

    def forget(self, node: str) -> None:
        execute(self.database, nodes.delete().where(nodes.c.id == node, nodes.c.alive_until < self.now))

    def first(self) -> str | None:
        """Returns the live node whose id sorts first."""
        query = sa.select(sa.func.min(nodes.c.id)).where(nodes.c.alive_until >= self.now)
        return fetch_rows(self.database, query)[0][0]

    def states(self, except_node: str = "") -> Counter[tuple[str, str]]:
        """Counts the live workers by engine and state."""
        query = sa.select(nodes.c.engines).where(nodes.c.alive_until >= self.now, nodes.c.id != except_node)
        return Counter(pair for row in fetch_rows(self.database, query) for pair in row.engines.items())

    def ready(self, except_node: str = "") -> dict[str, int]:
        """Counts the warm workers of each engine."""
        states = self.states(except_node)
        return {engine: count for (engine, state), count in states.items() if state == READY}

    def why_unavailable(self, engine: str) -> str | None:
        """Says why no worker will run `engine`, or returns None if one will."""
        states = {state for name, state in self.states() if name == engine}
        if states & {READY, STARTING}:
            return None
        if states:
            return f"No worker can run the {engine} engine: {min(states)}"
        return f"No worker runs the {engine} engine. The server's operator must start one."
