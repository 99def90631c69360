"""Runs single statements, which need no transaction around several steps."""

from collections.abc import Sequence
from typing import TypeVarTuple

import sqlalchemy as sa

Columns = TypeVarTuple("Columns")


def fetch_rows(database: sa.Engine, query: sa.Select[*Columns]) -> Sequence[sa.Row[*Columns]]:
    with database.connect() as connection:
        return connection.execute(query).all()


def execute(database: sa.Engine, statement: sa.Executable) -> None:
    """Runs one statement in a transaction of its own."""
    with database.begin() as connection:
        connection.execute(statement)
