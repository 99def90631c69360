"""Declares the job database's tables and format version, and opens and upgrades it.

To change the format, edit the tables and add an entry to `UPGRADES`. Tables, columns and indexes that an
older database lacks are made from their declarations, so a new column is nullable or has a `server_default`.
"""

import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa
from dbos import DBOS

from talkface.app.jobs.persistence import sqlite_file
from talkface.app.jobs.persistence.queries import execute
from talkface.app.jobs.queues import partition_of
from talkface.app.settings import Settings
from talkface.pipelines.errors import InputError, TalkfaceError
from talkface.pipelines.gallery_owners import declare_gallery_tables

metadata = sa.MetaData()

installation = sa.Table(
    "talkface_installation",
    metadata,
    sa.Column("format", sa.Integer, nullable=False),
    sa.Column("secret", sa.Text, nullable=False),
    # This counts the deletions since SQLite's file was last rewritten.
    sa.Column("unerased", sa.Integer, nullable=False, server_default="1"),
)

# The columns are the fields of `JobRecord`. Times are seconds since 1970.
jobs = sa.Table(
    "talkface_jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False, server_default="animate"),
    sa.Column("is_avatar", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("avatar", sa.Text),
    sa.Column("name", sa.Text),
    *(sa.Column(name, sa.Text, nullable=False) for name in ("owner", "status", "engine", "fingerprint")),
    *(sa.Column(name, sa.Text) for name in ("stage", "idempotency_key", "webhook_url", "prediction_id")),
    *(sa.Column(name, sa.Text) for name in ("workflow", "attempt", "node")),
    *(sa.Column(name, sa.JSON) for name in ("options", "inputs", "result", "error")),
    sa.Column("webhook_events", sa.JSON, default=["completed"]),
    *(sa.Column(name, sa.Integer, nullable=False, default=0) for name in ("tries", "revision")),
    sa.Column("progress", sa.Double, nullable=False, default=0),
    *(sa.Column(name, sa.Double) for name in ("created_at", "started_at", "finished_at", "expires_at")),
    sa.UniqueConstraint("owner", "idempotency_key"),
    sa.Index("talkface_jobs_by_owner", "owner", "id"),
    sa.Index("talkface_jobs_by_status", "status", "owner"),
    sa.Index("talkface_jobs_by_expiry", "expires_at"),
    sa.Index("talkface_jobs_by_is_avatar", "is_avatar", "owner", "id"),
)

# These jobs may have files to delete. A row is written first, so a crash cannot strand an upload.
leftovers = sa.Table(
    "talkface_leftovers",
    metadata,
    sa.Column("job", sa.Text, nullable=False, index=True),
    sa.Column("due", sa.Double, nullable=False),
)

nodes = sa.Table(
    "talkface_nodes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("alive_until", sa.Double, nullable=False),
    sa.Column("engines", sa.JSON, nullable=False),
)

# These running totals for /metrics outlive the jobs.
totals = sa.Table(
    "talkface_totals",
    metadata,
    sa.Column("engine", sa.Text, primary_key=True),
    sa.Column("status", sa.Text, primary_key=True),
    sa.Column("jobs", sa.BigInteger, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
)

declare_gallery_tables(metadata)


def _partition_queue_entries(connection: sa.Connection) -> None:
    """Gives each entry its owner's partition, since a partitioned queue never offers one without."""
    schema = None if is_sqlite(connection) else "dbos"
    if not sa.inspect(connection).has_table("workflow_input", schema):  # The first start was cut short.
        return
    entries, inputs = (
        sa.Table(name, sa.MetaData(schema), autoload_with=connection)
        for name in ("workflow_status", "workflow_input")
    )
    for workflow, arguments in connection.execute(sa.select(inputs.c.workflow_uuid, inputs.c.inputs)).all():
        job = json.loads(arguments)["positionalArgs"][0]
        owner = connection.scalar(sa.select(jobs.c.owner).where(jobs.c.id == job))
        entry = entries.update().where(entries.c.workflow_uuid == workflow)
        connection.execute(entry.values(queue_partition_key=partition_of(owner or "")))


# Each format has a function that converts the previous format's data, or None if it only adds to the tables.
UPGRADES: dict[int, Callable[[sa.Connection], None] | None] = {
    2: _partition_queue_entries,
    3: None,  # Format 3 adds avatars.
    4: None,  # Format 4 adds galleries.
    5: None,  # Format 5 adds avatars' names.
}
FORMAT = max(UPGRADES)


class DatabaseError(TalkfaceError):
    code = "database_unavailable"


def open_database(settings: Settings) -> sa.Engine:
    """Connects, and makes or upgrades the tables."""
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with sqlite_file.reserve_freed(settings.data_dir):
        database = _connect(settings)
        with explaining_failure(database):
            _prepare(database)
            DBOS.migrate(database.url.render_as_string(hide_password=False))
    return database


@contextmanager
def explaining_failure(database: sa.Engine) -> Iterator[None]:
    """Turns a driver's error into a `DatabaseError` for the operator of a process that is starting."""
    try:
        yield
    except sa.exc.DBAPIError as error:
        cause = str(error.orig).splitlines()[0]
        raise DatabaseError(f"Cannot open the job database {database.url}: {cause}") from None


def is_sqlite(database: sa.Engine | sa.Connection) -> bool:
    return database.dialect.name == "sqlite"


def clock(database: sa.Engine | sa.Connection) -> sa.ColumnElement[float]:
    """Returns an expression for the database's own time, since the machines' clocks may disagree."""
    sqlite, postgres = "(julianday('now') - 2440587.5) * 86400", "extract(epoch from now())"
    return sa.literal_column(sqlite if is_sqlite(database) else postgres, sa.Double)


def note_deletion(database: sa.Engine) -> None:
    """Has housekeeping rewrite SQLite's file, which may still hold copies of deleted rows."""
    if is_sqlite(database):
        execute(database, installation.update().values(unerased=installation.c.unerased + 1))
        with suppress(sa.exc.OperationalError):
            sqlite_file.empty_log(database)


def _connect(settings: Settings) -> sa.Engine:
    if settings.database_url is None:
        return sqlite_file.connect(settings.data_dir)
    if not settings.database_url.startswith(("postgres://", "postgresql://", "postgresql+psycopg://")):
        raise InputError("The database URL must look like postgresql://USER:PASSWORD@HOST/DATABASE.")
    url = sa.make_url(settings.database_url).set(drivername="postgresql+psycopg")
    timeouts = {"connect_timeout": 5, "tcp_user_timeout": 10_000}
    return sa.create_engine(url, hide_parameters=True, connect_args=timeouts, pool_pre_ping=True)


def _prepare(database: sa.Engine) -> None:
    """Makes or upgrades the tables in one transaction, so an interrupted upgrade changes nothing."""
    with database.begin() as connection:
        if is_sqlite(connection):  # Its driver begins no transaction for a change of tables.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:  # Other machines may be starting too.
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('talkface'))")
        installation.create(connection, checkfirst=True)
        stored_format = connection.scalar(sa.select(installation.c.format))
        if stored_format is None:
            metadata.create_all(connection)
            connection.execute(installation.insert().values(format=FORMAT, secret=secrets.token_hex(32)))
        elif stored_format < FORMAT:
            _upgrade(connection, stored_format)
        elif stored_format > FORMAT:
            raise DatabaseError(
                f"The job database has format {stored_format}, from a later talkface. Upgrade this one."
            )


def _upgrade(connection: sa.Connection, stored_format: int) -> None:
    # Nodes of the earlier release would go on writing in the old format.
    live_nodes = sa.select(nodes.c.id).where(nodes.c.alive_until > clock(connection))
    if alive := connection.scalars(live_nodes).all():
        raise DatabaseError(
            f"The job database needs an upgrade, but an earlier talkface still uses it: {', '.join(alive)}. "
            "Stop those processes and start again. A killed one counts until its --lease-seconds are over."
        )
    _add_missing_schema(connection)
    for format, change_data in UPGRADES.items():
        if format > stored_format and change_data:
            change_data(connection)
    connection.execute(installation.update().values(format=FORMAT))


def _add_missing_schema(connection: sa.Connection) -> None:
    metadata.create_all(connection)
    for table in metadata.tables.values():
        present = {column["name"] for column in sa.inspect(connection).get_columns(table.name)}
        for column in table.columns:
            if column.name not in present:
                definition = sa.schema.CreateColumn(column).compile(connection)
                connection.exec_driver_sql(f"ALTER TABLE {table.name} ADD COLUMN {definition}")
        for index in table.indexes:
            index.create(connection, checkfirst=True)
