"""Keeps a job's finished steps in the storage, so that its next try resumes.

A presentation also starts from the steps of its key's last one, so an edit redoes only what changed. It then
stores those that it used as its own, and so nothing of a job outlives that job.
"""

import logging
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from sqlalchemy.exc import OperationalError

from talkface.app.jobs.job import CHECKPOINTS, JobRecord
from talkface.app.jobs.persistence.database import jobs
from talkface.app.jobs.persistence.storage import StorageError
from talkface.app.jobs.store import JobStore
from talkface.app.kinds import PRESENT, SOURCE

log = logging.getLogger(__name__)

FINISHED_FILE = re.compile(r"[0-9a-f]{64}\.\w+")  # A finished step is named by a digest, and a draft is not.
MAX_SAVING_SHARE = 0.05  # Storing the archive again and again takes at most this share of a render's time.
RECENT_JOBS = 50  # So many of a key's presentations are searched for one with the same file name.
UNUSED = 0  # An earlier job's file has this modification time, until the render uses it and so touches it.


class StoredCheckpoints:
    """Mirrors a folder of files, which never change once written, as one archive of the job.

    The checkpoints only save time, so a failure to copy them does not fail the job.
    """

    def __init__(self, store: JobStore, job: JobRecord, scratch: Path) -> None:
        self.folder = scratch / "checkpoints"
        self._store, self._job, self._archive = store, job, scratch / CHECKPOINTS
        self._saved: set[Path] = set()
        self._due = 0.0

    def restore(self) -> None:
        if earlier := self._earlier_presentation():
            self._unpack(earlier)
            for path in self._used_files():
                os.utime(path, (UNUSED, UNUSED))
        self._unpack(self._job)
        self._saved = self._used_files()

    def save_if_due(self) -> None:
        if (started := time.monotonic()) >= self._due:
            self.save()
            self._due = started + (time.monotonic() - started) / MAX_SAVING_SHARE

    def save(self) -> None:
        """Stores the folder if it has new files."""
        try:
            files = self._used_files()
            if files <= self._saved:
                return
            self._saved = files
            with ZipFile(self._archive, "w") as archive:
                for path in files:
                    archive.write(path, path.relative_to(self.folder))
            self._store.storage.put(self._job.id, CHECKPOINTS, self._archive)
        except (OSError, StorageError) as error:
            log.warning("checkpoints not stored", extra={"job": self._job.id, "cause": str(error)})
        self._store.delete_unused_files(self._job.id)  # The job may have been deleted meanwhile.

    def _used_files(self) -> set[Path]:
        # Unlike Path.rglob, os.walk passes over a draft's folder that vanishes meanwhile.
        paths = (Path(folder, name) for folder, _, names in os.walk(self.folder) for name in names)
        return {
            path for path in paths if FINISHED_FILE.fullmatch(path.name) and path.stat().st_mtime > UNUSED
        }

    def _unpack(self, job: JobRecord) -> None:
        with suppress(OSError, StorageError, BadZipFile):  # A first try has no archive.
            self._store.storage.get(job.id, CHECKPOINTS, self._archive)
            with ZipFile(self._archive) as archive:
                archive.extractall(self.folder)

    def _earlier_presentation(self) -> JobRecord | None:
        """Returns the key's newest presentation that has ended, and if possible one of the same file name."""
        job, found = self._job, []
        if job.kind == PRESENT.name:
            ended = jobs.c.status.in_(("succeeded", "failed"))
            with suppress(OperationalError):
                found = self._store.find(
                    jobs.c.owner == job.owner, jobs.c.kind == job.kind, ended, limit=RECENT_JOBS
                )
        namesakes = [each for each in found if each.inputs[SOURCE.http_name] == job.inputs[SOURCE.http_name]]
        return next(iter(namesakes or found), None)
