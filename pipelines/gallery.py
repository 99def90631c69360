"""Named people, and who among them is in a picture."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from platformdirs import user_data_path

from talkface.pipelines.analysis import Analysis, Source, analyze, choose_face
from talkface.pipelines.errors import InputError, OptionError, OutputError, os_errors_as
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.loading import recognizer_for
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.identity.identification import Identity
from talkface.pipelines.identity.store import GalleryStore, Person, clean_name, metadata
from talkface.pipelines.limits import Limits
from talkface.pipelines.options.faces import (
    CandidateOptions,
    DetectionOptions,
    EnrolOptions,
    IdentifyOptions,
    ModelOptions,
)
from talkface.pipelines.progress import OnProgress, Progress, Stage, ignore
from talkface.pipelines.runtime.files import optional_path

APPLICATION_ID = int.from_bytes(b"tfGa")  # in the header of a gallery's SQLite file
VERSION = 1
BUSY_SECONDS = 30  # the longest wait for another writer


@dataclass(frozen=True)
class IdentifiedFace(Identity):
    face: Face

    def to_dict(self) -> dict[str, Any]:
        return self.face.to_dict() | super().to_dict()


@dataclass(frozen=True)
class Registry:
    """One owner's people in a database, with the models that read their photos."""

    people: GalleryStore
    owner: str
    chosen: ModelOptions
    models: Path | None
    limits: Limits

    def add(
        self, name: str, photos: Sequence[Source], options: EnrolOptions, on_progress: OnProgress
    ) -> Person:
        name, recognizer, vectors = clean_name(name), self._recognizer(), []
        if not photos:
            raise InputError("Give at least one photo of the person.")
        for photo in photos:
            found = self._analyze(photo, options, on_progress)
            if options.face is None and len(found.faces) > 1:
                raise OptionError(
                    f"There are {len(found.faces)} faces in {found.name}: pick one with the face option, "
                    "counted from 0, largest first."
                )
            vectors.append(found.embed(choose_face(found.faces, options.face or 0, found.name), recognizer))
        return self.people.add(self.owner, name, vectors, recognizer)

    def identify(
        self, image: Source | Analysis, options: IdentifyOptions, on_progress: OnProgress
    ) -> list[IdentifiedFace]:
        recognizer = self._recognizer()
        named: list[IdentifiedFace] = []
        index = self.people.index(self.owner, recognizer)
        found = image if isinstance(image, Analysis) else self._analyze(image, options, on_progress)
        for face in found.faces:
            on_progress(Progress(Stage.CHECKING, len(named), len(found.faces)))
            identity = index.identify(found.embed(face, recognizer), recognizer, options)
            named.append(IdentifiedFace(identity.name, identity.candidates, face))
        return named

    def _recognizer(self) -> Recognizer:
        return recognizer_for(self.chosen, self.models)

    def _analyze(self, image: Source, search: DetectionOptions, on_progress: OnProgress) -> Analysis:
        options = self.chosen.model_dump() | search.searching() | {"landmarks": False}
        return analyze(image, models=self.models, limits=self.limits, on_progress=on_progress, **options)


class Gallery:
    """People's embeddings in one file, which keeps no photos. Threads and processes may share it.

    `path` is by default in the user's data folder. `options` are the fields of `ModelOptions`.
    """

    def __init__(
        self,
        path: Path | str | None = None,
        *,
        models: Path | str | None = None,
        limits: Limits = Limits(),
        **options: Any,
    ) -> None:
        chosen = ModelOptions.parse(options)
        self.path = Path(path or user_data_path("talkface") / "gallery.sqlite").expanduser().absolute()
        url = sa.URL.create("sqlite", database=str(self.path))
        self._database = sa.create_engine(
            url, poolclass=sa.NullPool, hide_parameters=True, connect_args={"timeout": BUSY_SECONDS}
        )
        self._registry = Registry(GalleryStore(self._database), "", chosen, optional_path(models), limits)
        with os_errors_as(InputError, f"Cannot open the gallery {self.path}"):
            if not path:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(0o600)
        with self._explaining():
            self._prepare()

    def add(self, name: str, *photos: Source, on_progress: OnProgress = ignore, **options: Any) -> Person:
        """Adds a person, or more photos of one. If a photo is refused, none is added.

        `options` are the fields of `EnrolOptions`.
        """
        with self._explaining():
            return self._registry.add(name, photos, EnrolOptions.parse(options), on_progress)

    def people(self) -> list[Person]:
        with self._explaining():
            return self._registry.people.page("")

    def is_empty(self) -> bool:
        with self._explaining():
            return not self._registry.people.page("", limit=1)

    def remove(self, name: str) -> None:
        with self._explaining():
            self._registry.people.remove("", name)
            with self._database.connect() as connection:
                connection.exec_driver_sql("VACUUM")  # or the file's free pages would keep the vectors

    def identify(
        self, image: Source | Analysis, *, on_progress: OnProgress = ignore, **options: Any
    ) -> list[IdentifiedFace]:
        """Each face of a picture, largest first, or of what `analyze` made of one.

        `options` are the fields of `IdentifyOptions`.
        """
        if isinstance(image, Analysis):
            CandidateOptions.parse(options)  # its faces have been found already
        with self._explaining():
            return self._registry.identify(image, IdentifyOptions.parse(options), on_progress)

    def _prepare(self) -> None:
        with self._database.begin() as connection:
            run = connection.exec_driver_sql
            if not run("PRAGMA page_count").scalar():
                run("BEGIN IMMEDIATE")  # another process may be making it too
                metadata.create_all(connection)
                run(f"PRAGMA application_id={APPLICATION_ID}")
                run(f"PRAGMA user_version={VERSION}")
            if run("PRAGMA application_id").scalar() != APPLICATION_ID:
                raise InputError(f"{self.path} is not a gallery: choose another file.")
            if (version := run("PRAGMA user_version").scalar()) != VERSION:
                raise InputError(
                    f"{self.path} has version {version}, from a later talkface. Upgrade this one."
                )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            kind = OutputError if isinstance(error, sa.exc.OperationalError) else InputError
            raise kind(f"Cannot use the gallery {self.path}: {error.orig}.") from None
