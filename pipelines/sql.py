"""A statement that galleries and the job database both need, on SQLite and on Postgres."""

from typing import Any

import sqlalchemy as sa


def upsert(connection: sa.Connection, table: sa.Table) -> Any:
    """Returns an INSERT that takes ON CONFLICT, which SQLAlchemy offers only for each dialect separately."""
    return getattr(sa.dialects, connection.dialect.name).insert(table)
