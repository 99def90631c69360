"""Keeps a job's finished transcription and translation in the storage, so that its next try resumes."""

import logging
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from talkface.app.jobs.job import CHECKPOINTS, JobRecord
from talkface.app.jobs.persistence.storage import StorageError
from talkface.app.jobs.store import JobStore

log = logging.getLogger(__name__)


class StoredCheckpoints:
    """Mirrors a folder of small JSON files, which never change once written, as one archive of the job.

    The checkpoints only save time, so a failure to copy them does not fail the job.
    """

    def __init__(self, store: JobStore, job: JobRecord, scratch: Path) -> None:
        self.folder = scratch / "checkpoints"
        self._store, self._job, self._archive = store, job, scratch / CHECKPOINTS
        self._saved: set[Path] = set()

    def restore(self) -> None:
        with suppress(OSError, StorageError, BadZipFile):  # A first try has no archive.
            self._store.storage.get(self._job.id, CHECKPOINTS, self._archive)
            with ZipFile(self._archive) as archive:
                archive.extractall(self.folder)
            self._saved = set(self.folder.glob("*.json"))

    def save(self) -> None:
        """Stores the folder if it has new files."""
        try:
            files = set(self.folder.glob("*.json"))
            if files <= self._saved:
                return
            self._saved = files
            with ZipFile(self._archive, "w") as archive:
                for path in files:
                    archive.write(path, path.name)
            self._store.storage.put(self._job.id, CHECKPOINTS, self._archive)
        except (OSError, StorageError) as error:
            log.warning("checkpoints not stored", extra={"job": self._job.id, "cause": str(error)})
        self._store.delete_unused_files(self._job.id)  # The job may have been deleted meanwhile.
