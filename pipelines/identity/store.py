"""Stores named people's embeddings in a SQL database, in which each owner has a separate gallery.

The tables are part of two formats: a gallery file's, and the job database's.
"""

import hashlib
import re
import secrets
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sqlalchemy as sa

from talkface.pipelines.arrays import Floats
from talkface.pipelines.errors import InputError, LimitError, UnknownPersonError, WrongRecognizerError
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.identity.identification import EmbeddingIndex, name_key
from talkface.pipelines.sql import upsert

MAX_NAME_CHARACTERS = 200
MAX_FACES = 1_000_000  # This is the limit for one gallery.
MAX_CACHED_INDEXES = 8  # This many galleries stay in memory.
VECTOR_DTYPE = np.dtype("<f4")

metadata = sa.MetaData()

# A gallery has a row while it has a face.
galleries = sa.Table(
    "talkface_galleries",
    metadata,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("recognizer", sa.Text, nullable=False),
    sa.Column("recognizer_digest", sa.Text, nullable=False),
    sa.Column("revision", sa.Text, nullable=False),  # Each change sets a new random value.
)

faces = sa.Table(
    "talkface_gallery_faces",
    metadata,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    # This is a hash of the vector, so that a repeated photo adds nothing.
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("vector", sa.LargeBinary, nullable=False),
)


@dataclass(frozen=True)
class Person:
    """An entry of a gallery, as users see it listed."""

    name: str
    faces: int  # This counts their stored embeddings.


def clean_name(name: str) -> str:
    """Validates a name, and returns it in Unicode's composed form and without spaces at the ends."""
    name = unicodedata.normalize("NFC", name).strip()
    if not 0 < len(name) <= MAX_NAME_CHARACTERS:
        raise InputError(f"A name must have from 1 to {MAX_NAME_CHARACTERS} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError("A name must be one line of text, without control characters.")
    return name


class GalleryStore:
    """The galleries of one database. Threads may share it, and it sees what other processes commit."""

    def __init__(self, database: sa.Engine) -> None:
        self._database = database
        # For an owner, this returns a dictionary that holds at most one index, under its revision.
        self._cache_for: Callable[[str], dict[str, EmbeddingIndex]] = lru_cache(MAX_CACHED_INDEXES)(
            lambda _: {}
        )

    def add(self, owner: str, name: str, vectors: Sequence[Floats], recognizer: Recognizer) -> Person:
        """Adds embeddings to the person of this name, who may be new."""
        name, blobs = clean_name(name), [vector.astype(VECTOR_DTYPE).tobytes() for vector in vectors]
        rows = [{"digest": hashlib.sha256(blob).hexdigest()[:16], "vector": blob} for blob in blobs]
        revised = {"revision": secrets.token_hex(16)}
        new = {"owner": owner, "recognizer": recognizer.name, "recognizer_digest": recognizer.digest}
        with self._database.begin() as connection:
            # This write also keeps out the gallery's other writers.
            revise = upsert(connection, galleries).values(new | revised)
            revise = revise.on_conflict_do_update(index_elements=["owner"], set_=revised)
            _check_recognizer(connection.execute(revise.returning(galleries)).one(), recognizer)
            spellings = _spellings(connection, owner, name) or [name]
            insert = upsert(connection, faces).values(owner=owner, name=spellings[0])
            connection.execute(insert.on_conflict_do_nothing(), rows)
            if _count(connection, owner) > MAX_FACES:
                raise LimitError(f"A gallery holds at most {MAX_FACES:,} faces. Remove someone first.")
            return Person(spellings[0], _count(connection, owner, faces.c.name.in_(spellings)))

    def remove(self, owner: str, name: str) -> None:
        """Removes a person. A gallery that becomes empty forgets its recogniser."""
        name, is_owned = clean_name(name), galleries.c.owner == owner
        with self._database.begin() as connection:
            connection.execute(galleries.update().where(is_owned).values(revision=secrets.token_hex(16)))
            if not (spellings := _spellings(connection, owner, name)):
                raise _unknown_person(name)
            connection.execute(faces.delete().where(faces.c.owner == owner, faces.c.name.in_(spellings)))
            connection.execute(galleries.delete().where(is_owned, ~sa.exists().where(faces.c.owner == owner)))
        self._cache_for(owner).clear()

    def get(self, owner: str, name: str) -> Person:
        """Returns the person of this name, in any case or spacing, or raises an `UnknownPersonError`."""
        name = clean_name(name)
        with self._database.connect() as connection:
            if spellings := _spellings(connection, owner, name):
                return Person(spellings[0], _count(connection, owner, faces.c.name.in_(spellings)))
        raise _unknown_person(name)

    def page(self, owner: str, limit: int | None = None, after: str = "") -> list[Person]:
        """Returns up to `limit` people whose names come after `after`, in the database's order."""
        query = sa.select(faces.c.name, sa.func.count()).where(faces.c.owner == owner, faces.c.name > after)
        with self._database.connect() as connection:
            rows = connection.execute(query.group_by(faces.c.name).order_by(faces.c.name).limit(limit))
            return [Person(*row) for row in rows]

    def index(self, owner: str, recognizer: Recognizer) -> EmbeddingIndex:
        """Returns an index of the gallery as it is now. Its vectors are read again only after a change."""
        cache = self._cache_for(owner)
        with self._database.connect() as connection:
            gallery = connection.execute(galleries.select().where(galleries.c.owner == owner)).first()
            if gallery is None:
                cache.clear()
                return EmbeddingIndex([], np.empty((0, 0), VECTOR_DTYPE))
            _check_recognizer(gallery, recognizer)
            if index := cache.get(gallery.revision):
                return index
            cache.clear()
            # It may have been emptied and begun again with another recogniser since.
            same = galleries.c.owner == owner, galleries.c.recognizer_digest == recognizer.digest
            query = sa.select(faces.c.name, faces.c.vector).where(faces.c.owner == owner)
            names, data = [], bytearray()
            for name, vector in connection.execute(query.where(sa.exists().where(*same))):
                names.append(name)
                data += vector
        vectors = np.frombuffer(data, VECTOR_DTYPE).reshape(len(names), -1 if names else 0)
        cache[gallery.revision] = index = EmbeddingIndex(names, vectors)
        return index


def _spellings(connection: sa.Connection, owner: str, name: str) -> list[str]:
    """Returns the stored names that differ from `name` only in case or spacing, in sorted order."""
    key = name_key(name)
    # SQL compares case reliably only in ASCII, so it just narrows the search. The letters that are left
    # out may have come from folding another character, as "ss" comes from "ß".
    pattern = "%".join(["", *re.findall(r"(?![afilnst])[a-z0-9]", key), ""])
    query = sa.select(faces.c.name).distinct().where(faces.c.owner == owner, faces.c.name.ilike(pattern))
    return sorted(stored for stored in connection.scalars(query) if name_key(stored) == key)


def _count(connection: sa.Connection, owner: str, *conditions: sa.ColumnElement[bool]) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(faces.c.owner == owner, *conditions)) or 0


def _check_recognizer(gallery: sa.Row[Any], recognizer: Recognizer) -> None:
    if gallery.recognizer_digest != recognizer.digest:
        raise WrongRecognizerError(
            f"The gallery was made with another recogniser ({gallery.recognizer}) than the one in use "
            f"({recognizer.name}). Use that one, or remove everyone and add their photos again."
        )


def _unknown_person(name: str) -> UnknownPersonError:
    return UnknownPersonError(f"The gallery has nobody named {name}.")
