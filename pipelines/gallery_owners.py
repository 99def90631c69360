"""Manages whole galleries in a database where each owner has one, as the service's API keys do.

The functions take a connection, so that a caller can change its own tables in the same transaction.
"""

import secrets

import sqlalchemy as sa

from talkface.pipelines.errors import WrongRecognizerError
from talkface.pipelines.identity.store import faces, galleries


def declare_gallery_tables(metadata: sa.MetaData) -> None:
    """Adds the galleries' tables to another database's schema."""
    for table in (galleries, faces):
        table.to_metadata(metadata)


def count_people(connection: sa.Connection) -> dict[str, int]:
    """Returns the number of people in each owner's gallery."""
    query = sa.select(faces.c.owner, sa.func.count(faces.c.name.distinct())).group_by(faces.c.owner)
    return dict(connection.execute(query).all())


def erase_gallery(connection: sa.Connection, owner: str) -> None:
    for table in (galleries, faces):
        connection.execute(table.delete().where(table.c.owner == owner))


def transfer_gallery(connection: sa.Connection, old: str, new: str) -> None:
    """Merges the `old` owner's gallery into the `new` owner's, unless their recognisers differ."""
    # A new revision makes servers read the gallery again, and writing it keeps out other writers.
    revision = secrets.token_hex(16)
    revise = galleries.update().where(galleries.c.owner.in_([old, new])).values(revision=revision)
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
