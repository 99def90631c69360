"""Counts what each API key has stored, and lets an operator erase it or hand it to another key.

The owner of a row is its key's digest, or the empty string if the server asked for no key.
"""

import time
from collections import defaultdict
from dataclasses import dataclass

import sqlalchemy as sa

from talkface.app.jobs.persistence import sqlite_file
from talkface.app.jobs.persistence.database import is_sqlite, jobs, leftovers, note_deletion
from talkface.app.jobs.persistence.queries import execute
from talkface.app.jobs.store import JobStore
from talkface.pipelines.gallery_owners import count_people, erase_gallery, transfer_gallery

ERASE_BATCH_JOBS = 500  # This many are deleted in one transaction.


@dataclass
class StoredData:
    """How many of each thing an owner has."""

    avatars: int = 0
    jobs: int = 0
    people: int = 0

    def __str__(self) -> str:
        return f"avatars: {self.avatars}, jobs: {self.jobs}, people: {self.people}"


def stored_data(database: sa.Engine) -> dict[str, StoredData]:
    """Counts the data of every owner that has any."""
    job_counts = sa.select(jobs.c.owner, sa.func.count().filter(jobs.c.is_avatar), sa.func.count())
    data: defaultdict[str, StoredData] = defaultdict(StoredData)
    with database.connect() as connection:
        for owner, avatars, rows in connection.execute(job_counts.group_by(jobs.c.owner)):
            data[owner] = StoredData(avatars, rows - avatars)
        for owner, people in count_people(connection).items():
            data[owner].people = people
    return dict(data)


def erase(store: JobStore, owner: str) -> None:
    """Deletes the owner's avatars, jobs and people, as its own DELETE requests would."""
    while found := store.find(jobs.c.owner == owner, limit=ERASE_BATCH_JOBS):
        for job in found:
            store.cancel(job)
        store.delete(*(job.id for job in found))
        # The service looks for the files again, in case this process was not given its storage.
        rows = [{"job": job.id, "due": time.time()} for job in found]
        execute(store.database, leftovers.insert().values(rows))
    with store.database.begin() as connection:
        erase_gallery(connection, owner)
    note_deletion(store.database)
    if is_sqlite(store.database):  # Housekeeping would do this, but no server need be running.
        sqlite_file.rewrite(store.database)


def transfer(database: sa.Engine, old: str, new: str) -> None:
    """Gives all of one owner's data to another, or none of it if their galleries cannot be merged."""
    with database.begin() as connection:
        transfer_gallery(connection, old, new)
        # A fingerprint covers the owner, so the new key's requests could never count as repeats. Only a
        # prediction keeps its idempotency key, by which it is found, unless the new owner uses that too.
        others = jobs.alias()
        in_use = sa.exists().where(others.c.owner == new, others.c.idempotency_key == jobs.c.idempotency_key)
        kept_key = sa.case((jobs.c.prediction_id.is_not(None) & ~in_use, jobs.c.idempotency_key))
        update = jobs.update().where(jobs.c.owner == old)
        connection.execute(update.values(owner=new, idempotency_key=kept_key))
