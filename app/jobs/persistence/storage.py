"""Keeps jobs' inputs and outputs in a folder or in an S3-compatible bucket."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from talkface.app.settings import Settings
from talkface.pipelines.errors import InputError, TalkfaceError, os_errors_as


class StorageError(TalkfaceError):
    """The bucket cannot be reached, or refuses us."""

    code = "storage_unavailable"


class FolderStorage:
    def __init__(self, root: Path) -> None:
        self.root = root
        with os_errors_as(InputError, f"Cannot keep files in {root}", "Choose a folder that can be written."):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            TemporaryFile(dir=root).close()

    def path(self, job: str, name: str) -> Path:
        # Ids end in random digits: 256 folders share the jobs evenly.
        return self.root / job[-2:] / job / name

    def put(self, job: str, name: str, source: Path) -> None:
        """Moves `source` in. No reader knows the name before this returns, so none sees half a file."""
        target = self.path(job, name)
        # A shared root may be open to all. Its group keeps what the umask allows, for other machines' users.
        target.parent.mkdir(mode=0o770, parents=True, exist_ok=True)
        shutil.move(source, target)
        with target.open("r+b") as file:
            os.fsync(file.fileno())

    def get(self, job: str, name: str, target: Path) -> None:
        shutil.copyfile(self.path(job, name), target)

    def delete(self, job: str, keep: set[str]) -> None:
        folder = self.path(job, "")
        with suppress(FileNotFoundError):
            for file in folder.iterdir():
                if file.name not in keep:
                    file.unlink(missing_ok=True)
            if not keep:
                folder.rmdir()


class BucketStorage:
    """Keeps files in S3. The endpoint and credentials come from the usual AWS_* variables and files."""

    def __init__(self, url: str) -> None:
        import boto3
        from botocore.config import Config

        self.bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self.prefix = f"{prefix.strip('/')}/".lstrip("/")
        config = Config(connect_timeout=5, retries={"mode": "standard"}, max_pool_connections=50)
        self.client = boto3.client("s3", config=config)
        with self._errors():
            self.client.list_objects_v2(Bucket=self.bucket, Prefix=self.prefix, MaxKeys=1)

    def put(self, job: str, name: str, source: Path) -> None:
        with self._errors():
            self.client.upload_file(str(source), self.bucket, self._key(job, name))

    def get(self, job: str, name: str, target: Path) -> None:
        with self._errors():
            self.client.download_file(self.bucket, self._key(job, name), str(target))

    def open(self, job: str, name: str, byte_range: str | None) -> dict[str, Any]:
        """Returns the response of S3's GetObject. Raises `IndexError` for a range past the end."""
        ranged = {"Range": byte_range} if byte_range else {}
        with self._errors():
            return self.client.get_object(Bucket=self.bucket, Key=self._key(job, name), **ranged)

    def delete(self, job: str, keep: set[str]) -> None:
        with self._errors():
            listing = self.client.list_objects_v2(Bucket=self.bucket, Prefix=self._key(job, ""))
            kept = {self._key(job, name) for name in keep}
            for key in {item["Key"] for item in listing.get("Contents", [])} - kept:
                self.client.delete_object(Bucket=self.bucket, Key=key)

    def _key(self, job: str, name: str) -> str:
        return f"{self.prefix}{job}/{name}"

    @contextmanager
    def _errors(self) -> Iterator[None]:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError) as error:
            status = None
            if isinstance(error, ClientError):
                status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise IndexError from error
            if status == HTTPStatus.NOT_FOUND and error.operation_name != "ListObjectsV2":
                raise FileNotFoundError(f"The file is not in the bucket {self.bucket}.") from error
            raise StorageError(f"Cannot use the bucket {self.bucket}: {error}") from error


Storage = FolderStorage | BucketStorage


def open_storage(settings: Settings) -> Storage:
    if settings.storage and settings.storage.startswith("s3://"):
        return BucketStorage(settings.storage)
    return FolderStorage(Path(settings.storage or settings.data_dir / "files").expanduser())
