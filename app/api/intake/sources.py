"""Represents a request's files, whether they are uploaded, inside a data: URI, or at a URL."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO

import anyio
import httpx
from anyio import from_thread

from talkface.app.api.intake.data_uris import DataUri
from talkface.app.api.problems import ApiError
from talkface.app.jobs import outbound
from talkface.app.settings import ServerSettings

CHUNK_BYTES = 2**20
MAX_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class Upload:
    """A file that came with the request. Its methods block, and stop when the request is canceled."""

    field: str  # This is the field's name in the caller's protocol.
    name: str
    file: IO[bytes]
    digest: str | None = None  # If the file came in a data: URI, this is the hash of its text.

    def fingerprint(self) -> str:
        if self.digest:
            return self.digest
        content = hashlib.sha256()
        for chunk in self._chunks():
            content.update(chunk)
        return content.hexdigest()

    def save(self, path: Path) -> int:
        with path.open("wb") as target:
            return sum(map(target.write, self._chunks()))

    def _chunks(self) -> Iterator[bytes]:
        self.file.seek(0)
        while chunk := self.file.read(CHUNK_BYTES):
            from_thread.check_cancelled()
            yield chunk


@dataclass(frozen=True)
class RemoteFile:
    """A file to download."""

    field: str
    name: str
    url: str

    def fingerprint(self) -> str:
        """Hashes the URL's text, so that a repeated request downloads nothing."""
        return hashlib.sha256(ascii(self.url).encode()).hexdigest()

    async def save(self, path: Path, max_bytes: int, settings: ServerSettings) -> int:
        """Downloads the file and returns the number of bytes received. It stops past `max_bytes`."""
        # Compression is refused, because a small response could unpack into a large one.
        headers = {"Accept-Encoding": "identity"}
        download = outbound.request(
            "GET", self.url, settings.networks, settings.intake_seconds, headers=headers
        )
        size = 0
        try:
            async with download as response, await anyio.open_file(path, "wb") as target:
                async for chunk in response.aiter_raw(CHUNK_BYTES):
                    if (size := size + len(chunk)) > max_bytes:
                        break
                    await target.write(chunk)
        except outbound.UrlError as error:
            raise _bad_url(self.field, str(error)) from None
        return size


Source = Upload | RemoteFile


def from_upload(field: str, file_name: str | None, file: IO[bytes]) -> Upload:
    return Upload(field, _plain_name(file_name or "") or field, file)


def from_named_upload(field: str, file_name: str, file: IO[bytes]) -> Upload:
    """Keeps the folders in the file's name, by which a presentation finds it. The name never is a path."""
    return Upload(field, "".join(filter(str.isprintable, file_name))[-MAX_NAME_CHARACTERS:], file)


def from_data_uri(field: str, uri: DataUri) -> Upload:
    if not uri.is_complete():
        raise _bad_url(field, "the data: URI is malformed.")
    return Upload(field, field, uri.file, uri.digest())


def from_url(field: str, url: str) -> Source:
    if url.startswith("data:"):
        uri = DataUri(BytesIO())
        uri.feed(url)
        return from_data_uri(field, uri)
    try:
        return RemoteFile(field, _plain_name(httpx.URL(url).path) or field, url)
    except (httpx.InvalidURL, UnicodeError):
        raise _bad_url(field, "a URL must look like https://HOST/PATH.") from None


def _plain_name(path: str) -> str:
    return "".join(filter(str.isprintable, PurePosixPath(path).name))[-MAX_NAME_CHARACTERS:]


def _bad_url(field: str, cause: str) -> ApiError:
    return ApiError(422, outbound.UrlError.code, f"{field}: {cause}", field=field)
