"""A statement that galleries and the job database both need, on SQLite and on Postgres."""

from typing import Any

import sqlalchemy as sa


def upsert(database: sa.Engine | sa.Connection, table: sa.Table) -> Any:
    """Returns an INSERT that takes ON CONFLICT, which SQLAlchemy offers only for each dialect separately."""
    return getattr(sa.dialects, database.dialect.name).insert(table)
