"""What each API key has stored, and how an operator erases it or hands it to another key.

The owner of a row is its key's digest, or the empty string if the server asked for no key.
"""

import secrets
import time
from collections import defaultdict
from dataclasses import dataclass

import sqlalchemy as sa

from talkface.app.jobs.persistence import sqlite_file
from talkface.app.jobs.persistence.database import is_sqlite, jobs, leftovers, note_deletion
from talkface.app.jobs.store import Store
from talkface.pipelines.errors import WrongRecognizerError
from talkface.pipelines.identity.store import faces, galleries

ERASE_BATCH = 500  # jobs that are deleted in one transaction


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
    people_counts = sa.select(faces.c.owner, sa.func.count(faces.c.name.distinct()))
    data: defaultdict[str, StoredData] = defaultdict(StoredData)
    with database.connect() as connection:
        for owner, avatars, rows in connection.execute(job_counts.group_by(jobs.c.owner)):
            data[owner] = StoredData(avatars, rows - avatars)
        for owner, people in connection.execute(people_counts.group_by(faces.c.owner)):
            data[owner].people = people
    return dict(data)


def erase(store: Store, owner: str) -> None:
    """Deletes the owner's avatars, jobs and people, as its own DELETE requests would."""
    while found := store.find(jobs.c.owner == owner, limit=ERASE_BATCH):
        for job in found:
            store.cancel(job)
        store.delete(*(job.id for job in found))
        # The service looks for the files again, in case this process was not given its storage.
        with store.database.begin() as connection:
            connection.execute(leftovers.insert(), [{"job": job.id, "due": time.time()} for job in found])
    with store.database.begin() as connection:
        for table in (galleries, faces):
            connection.execute(table.delete().where(table.c.owner == owner))
    note_deletion(store.database)
    if is_sqlite(store.database):  # housekeeping would do this, but no server need be running
        sqlite_file.rewrite(store.database)


def transfer(database: sa.Engine, old: str, new: str) -> None:
    """Gives all of one owner's data to another, or none of it if their galleries cannot be merged."""
    with database.begin() as connection:
        _transfer_people(connection, old, new)
        # A fingerprint covers the owner, so the new key's requests could never count as repeats. Only a
        # prediction keeps its idempotency key, by which it is found, unless the new owner uses that too.
        others = jobs.alias()
        in_use = sa.exists().where(others.c.owner == new, others.c.idempotency_key == jobs.c.idempotency_key)
        kept_key = sa.case((jobs.c.prediction_id.is_not(None) & ~in_use, jobs.c.idempotency_key))
        connection.execute(
            jobs.update().where(jobs.c.owner == old).values(owner=new, idempotency_key=kept_key)
        )


def _transfer_people(connection: sa.Connection, old: str, new: str) -> None:
    # A new revision makes servers read the gallery again, and writing it keeps out other writers.
    revise = (
        galleries.update().where(galleries.c.owner.in_([old, new])).values(revision=secrets.token_hex(16))
    )
    found = connection.execute(revise.returning(galleries)).all()
    if len({gallery.recognizer_digest for gallery in found}) > 1:
        raise WrongRecognizerError(
            "The two keys' people were added with different recognisers, so they cannot be merged. "
            "Nothing was moved. Remove the receiving key's people first."
        )
    if len(found) > 1:
        connection.execute(galleries.delete().where(galleries.c.owner == old))
    others = faces.alias()
    same_face = others.c.owner == new, others.c.name == faces.c.name, others.c.digest == faces.c.digest
    connection.execute(faces.delete().where(faces.c.owner == old, sa.exists().where(*same_face)))
    for table in (galleries, faces):
        connection.execute(table.update().where(table.c.owner == old).values(owner=new))
