"""Runs single statements, which need no transaction around several steps."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa


def fetch_rows(database: sa.Engine, query: sa.Executable) -> Sequence[sa.Row[Any]]:
    with database.connect() as connection:
        return connection.execute(query).all()


def execute(database: sa.Engine, statement: sa.Executable) -> None:
    """Runs one statement in a transaction of its own."""
    with database.begin() as connection:
        connection.execute(statement)
