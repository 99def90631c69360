"""The job database: its tables, its format version, and how to open it."""

import secrets
import sqlite3
from typing import Any

import sqlalchemy as sa
from dbos import DBOS
from filelock import FileLock

from talkface.app.settings import Settings
from talkface.pipelines.errors import InputError, TalkfaceError

# A release that changes a table raises this, and upgrades older databases in `_prepare`.
FORMAT = 1

metadata = sa.MetaData()

installation = sa.Table(
    "talkface_installation",
    metadata,
    sa.Column("format", sa.Integer, nullable=False),
    sa.Column("secret", sa.Text, nullable=False),
)

# The columns of job.Record. Times are seconds since 1970.
jobs = sa.Table(
    "talkface_jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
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
)

# Jobs that may have files to delete. A row is written first, so a crash cannot strand an upload.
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

# Running totals for /metrics, which outlive the jobs.
totals = sa.Table(
    "talkface_totals",
    metadata,
    sa.Column("engine", sa.Text, primary_key=True),
    sa.Column("status", sa.Text, primary_key=True),
    sa.Column("jobs", sa.BigInteger, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
)


class DatabaseError(TalkfaceError):
    code = "database_unavailable"


def open_database(settings: Settings) -> sa.Engine:
    """Connects, and makes the tables if they are new."""
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = _connect(settings)
    try:
        with FileLock(settings.data_dir / "setup.lock"):
            _prepare(database)
            DBOS.migrate(database.url.render_as_string(hide_password=False))
    except sa.exc.DBAPIError as error:
        cause = str(error.orig).splitlines()[0]
        raise DatabaseError(f"Cannot open the job database {database.url}: {cause}") from None
    return database


def upsert(connection: sa.Connection, table: sa.Table) -> Any:
    """An INSERT that takes ON CONFLICT, which SQLAlchemy offers for each dialect apart."""
    return getattr(sa.dialects, connection.dialect.name).insert(table)


def _connect(settings: Settings) -> sa.Engine:
    if settings.database_url is None:
        url = sa.URL.create("sqlite", database=str(settings.data_dir.resolve() / "jobs.sqlite"))
        database = sa.create_engine(url, hide_parameters=True, connect_args={"timeout": 30}, pool_size=10)
        sa.event.listen(database, "connect", _configure_sqlite)
        return database
    if not settings.database_url.startswith(("postgres://", "postgresql://", "postgresql+psycopg://")):
        raise InputError("The database URL must look like postgresql://USER:PASSWORD@HOST/DATABASE.")
    url = sa.make_url(settings.database_url).set(drivername="postgresql+psycopg")
    timeouts = {"connect_timeout": 5, "tcp_user_timeout": 10_000}
    return sa.create_engine(url, hide_parameters=True, connect_args=timeouts, pool_pre_ping=True)


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = "IMMEDIATE"
    connection.execute("PRAGMA journal_mode=WAL")  # readers never wait for a writer
    connection.execute("PRAGMA foreign_keys=ON")  # DBOS deletes by cascade


def _prepare(database: sa.Engine) -> None:
    with database.begin() as connection:
        if connection.dialect.name == "postgresql":  # other machines may be starting too
            connection.execute(sa.text("SELECT pg_advisory_xact_lock(hashtext('talkface'))"))
        installation.create(connection, checkfirst=True)
        found = connection.scalar(sa.select(installation.c.format))
        if found is None:
            metadata.create_all(connection)
            connection.execute(installation.insert().values(format=FORMAT, secret=secrets.token_hex(32)))
        elif found > FORMAT:
            raise DatabaseError(
                f"The job database has format {found}, from a later talkface. Upgrade this one."
            )
