"""Brings a request's files onto the local disk: uploads, URLs and data: URIs."""

import hashlib
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.request import DataHandler, Request

import httpx
from fastapi import UploadFile

from talkface.app.api.problems import too_large
from talkface.app.jobs import outbound
from talkface.app.jobs.inputs import Inputs
from talkface.app.settings import ServerSettings
from talkface.pipelines.errors import InputError

Source = UploadFile | str  # the text is a URL

CHUNK = 2**20
DOWNLOAD_SECONDS = 300


def fingerprint(source: Source) -> str:
    """An upload's content, or a URL's text: a repeated request downloads nothing."""
    if isinstance(source, str):
        return hashlib.sha256(ascii(source).encode()).hexdigest()
    source.file.seek(0)
    return hashlib.file_digest(source.file, "sha256").hexdigest()  # type: ignore[call-overload]


@contextmanager
def gathered(sources: Mapping[str, Source], settings: ServerSettings) -> Iterator[Inputs]:
    """The files, in a temporary folder. An InputError from the block names them as their sender does."""
    with TemporaryDirectory() as folder:
        inputs = Inputs(Path(folder), {role: _name(role, source) for role, source in sources.items()})
        room = settings.max_upload_bytes
        try:
            for role, source in sources.items():
                with inputs.path(role).open("wb") as file, closing(_chunks(role, source, settings)) as chunks:
                    for chunk in chunks:
                        if (room := room - len(chunk)) < 0:
                            raise too_large(settings.max_upload_bytes)
                        file.write(chunk)
            yield inputs
        except InputError as error:
            raise type(error)(inputs.reword(str(error))) from None


def _name(role: str, source: Source) -> str:
    if not isinstance(source, str):
        name = source.filename or ""
    else:
        try:
            name = "" if source.startswith("data:") else httpx.URL(source).path
        except (httpx.InvalidURL, UnicodeError):
            raise outbound.UrlError(f"{role}: a URL must look like https://HOST/PATH.") from None
    return "".join(filter(str.isprintable, PurePosixPath(name).name))[-200:] or role


def _chunks(role: str, source: Source, settings: ServerSettings) -> Generator[bytes]:
    if not isinstance(source, str):
        source.file.seek(0)
        yield from iter(lambda: source.file.read(CHUNK), b"")
    elif source.startswith("data:"):
        try:
            yield DataHandler().data_open(Request(source)).read()
        except ValueError:
            raise outbound.UrlError(f"{role}: the data: URI is malformed.") from None
    else:
        deadline = time.monotonic() + DOWNLOAD_SECONDS
        # Uncompressed, so that a small answer cannot unpack into a large one.
        plain = {"Accept-Encoding": "identity", "User-Agent": "talkface"}
        try:
            with outbound.request("GET", source, settings.networks, headers=plain) as response:
                for chunk in response.iter_raw():
                    if time.monotonic() > deadline:
                        raise outbound.UrlError(f"The download took more than {DOWNLOAD_SECONDS} s.")
                    yield chunk
        except outbound.UrlError as error:
            raise outbound.UrlError(f"{role}: {error}") from None
