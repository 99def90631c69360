"""Keeps a gallery of named people, and identifies them in pictures."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from platformdirs import user_data_path

from talkface.pipelines.analysis import PICTURES_AT_ONCE, Analysis, Source, analyze_image, choose_face
from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, OptionError, OutputError, os_errors_as
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.loading import recognizer_for
from talkface.pipelines.identity.identification import Candidate, Identity
from talkface.pipelines.identity.store import GalleryStore, Person, clean_name, metadata
from talkface.pipelines.limits import Limits
from talkface.pipelines.options.faces import (
    AnalyzeOptions,
    CandidateOptions,
    DetectionOptions,
    EnrolOptions,
    IdentifyOptions,
    ModelOptions,
)
from talkface.pipelines.progress import OnProgress, Progress, Stage, ignore_progress
from talkface.pipelines.runtime.files import StrPath, optional_path
from talkface.pipelines.runtime.parallel import map_in_background

__all__ = ["Candidate", "Gallery", "GalleryStore", "Identity", "OwnerGallery", "Person", "clean_name"]

APPLICATION_ID = int.from_bytes(b"tfGa")  # This marks the header of a gallery's SQLite file.
VERSION = 1
BUSY_SECONDS = 30  # This is the longest wait for another writer.
FILE_OWNER = ""  # A file holds one gallery, which is stored under this owner.


@dataclass(frozen=True)
class IdentifiedFace(Identity):
    """A face in a picture, with its identity."""

    face: Face

    def to_dict(self) -> dict[str, Any]:
        return self.face.to_dict() | super().to_dict()


@dataclass(frozen=True)
class OwnerGallery:
    """One owner's gallery in a database, with the models that embed faces for it."""

    store: GalleryStore
    owner: str
    model_options: ModelOptions
    models: Path | None
    limits: Limits

    def add(
        self, name: str, photos: Sequence[Source], options: EnrolOptions, on_progress: OnProgress
    ) -> Person:
        """Embeds one face from each photo, and stores them all under `name`."""
        name, recognizer = clean_name(name), recognizer_for(self.model_options, self.models)
        if not photos:
            raise InputError("Give at least one photo of the person.")

        def embed(photo: Source, context: Context) -> Floats:
            analysis = self._analyze(photo, options, context)
            if options.face is None and len(analysis.faces) > 1:
                raise OptionError(
                    f"There are {len(analysis.faces)} faces in {analysis.name}: "
                    "pick one with the face option, counted from 0, largest first."
                )
            return analysis.embed(choose_face(analysis.faces, options.face or 0, analysis.name), recognizer)

        context, threads = Context(self.limits, self.models, on_progress), min(len(photos), PICTURES_AT_ONCE)
        with closing(map_in_background(embed, photos, context, threads)) as started:
            vectors = [result() for _, result in started]
        return self.store.add(self.owner, name, vectors, recognizer)

    def identify(
        self, image: Source | Analysis, options: IdentifyOptions, on_progress: OnProgress
    ) -> list[IdentifiedFace]:
        """Returns each face of the picture with its identity, largest first."""
        recognizer = recognizer_for(self.model_options, self.models)
        identified: list[IdentifiedFace] = []
        index = self.store.index(self.owner, recognizer)
        context = Context(self.limits, self.models, on_progress)
        analysis = image if isinstance(image, Analysis) else self._analyze(image, options, context)
        for face in analysis.faces:
            on_progress(Progress(Stage.CHECKING, len(identified), len(analysis.faces)))
            identity = index.identify(analysis.embed(face, recognizer), recognizer, options)
            identified.append(IdentifiedFace(identity.name, identity.candidates, face))
        return identified

    def _analyze(self, image: Source, options: DetectionOptions, context: Context) -> Analysis:
        parsed = AnalyzeOptions(landmarks=False, **DetectionOptions.pick(options).model_dump())
        return analyze_image(image, self.model_options, parsed, context)


class Gallery:
    """A file of named people's embeddings, which keeps no photos. Threads and processes may share it.

    `path` is by default in the user's data folder. `options` are the fields of `ModelOptions`.
    """

    def __init__(
        self,
        path: StrPath | None = None,
        *,
        models: StrPath | None = None,
        limits: Limits = Limits(),
        **options: Any,
    ) -> None:
        parsed = ModelOptions.parse(options)
        self.path = Path(path or user_data_path("talkface") / "gallery.sqlite").expanduser().absolute()
        url = sa.URL.create("sqlite", database=str(self.path))
        self._database = sa.create_engine(
            url, poolclass=sa.NullPool, hide_parameters=True, connect_args={"timeout": BUSY_SECONDS}
        )
        self._store = GalleryStore(self._database)
        self._gallery = OwnerGallery(self._store, FILE_OWNER, parsed, optional_path(models), limits)
        with os_errors_as(InputError, f"Cannot open the gallery {self.path}"):
            if not path:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(0o600)
        with self._database_errors():
            self._create_or_validate()

    def add(
        self, name: str, *photos: Source, on_progress: OnProgress = ignore_progress, **options: Any
    ) -> Person:
        """Adds a person, or more photos of one. If a photo is refused, none is added.

        `options` are the fields of `EnrolOptions`.
        """
        with self._database_errors():
            return self._gallery.add(name, photos, EnrolOptions.parse(options), on_progress)

    def people(self) -> list[Person]:
        """Returns everyone in the gallery, in the order of their names."""
        with self._database_errors():
            return self._store.page(FILE_OWNER)

    def is_empty(self) -> bool:
        """Tells whether the gallery has nobody in it."""
        with self._database_errors():
            return not self._store.page(FILE_OWNER, limit=1)

    def remove(self, name: str) -> None:
        """Removes a person, and erases their embeddings from the file."""
        with self._database_errors():
            self._store.remove(FILE_OWNER, name)
            with self._database.connect() as connection:
                connection.exec_driver_sql("VACUUM")  # Free pages would otherwise keep the vectors.

    def identify(
        self, image: Source | Analysis, *, on_progress: OnProgress = ignore_progress, **options: Any
    ) -> list[IdentifiedFace]:
        """Identifies each face of a picture or of an `Analysis`, largest first.

        `options` are the fields of `IdentifyOptions`.
        """
        if isinstance(image, Analysis):
            CandidateOptions.parse(options)  # This refuses detection options, since detection is done.
        with self._database_errors():
            return self._gallery.identify(image, IdentifyOptions.parse(options), on_progress)

    def _create_or_validate(self) -> None:
        """Creates the tables in an empty file, and refuses a file that is not a gallery of this version."""
        with self._database.begin() as connection:
            execute = connection.exec_driver_sql
            if not execute("PRAGMA page_count").scalar():
                execute("BEGIN IMMEDIATE")  # Another process may be creating the tables too.
                metadata.create_all(connection)
                execute(f"PRAGMA application_id={APPLICATION_ID}")
                execute(f"PRAGMA user_version={VERSION}")
            if execute("PRAGMA application_id").scalar() != APPLICATION_ID:
                raise InputError(f"{self.path} is not a gallery: choose another file.")
            if (version := execute("PRAGMA user_version").scalar()) != VERSION:
                raise InputError(
                    f"{self.path} has version {version}, from a later talkface. Upgrade this one."
                )

    @contextmanager
    def _database_errors(self) -> Iterator[None]:
        """Turns the database's errors into ours, which name the file."""
        try:
            yield
        except sa.exc.DBAPIError as error:
            kind = OutputError if isinstance(error, sa.exc.OperationalError) else InputError
            raise kind(f"Cannot use the gallery {self.path}: {error.orig}.") from None
