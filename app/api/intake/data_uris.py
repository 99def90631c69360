"""Decodes data: URIs to files as they arrive, alone or inside JSON, so that none is held in memory."""

import base64
import binascii
import hashlib
import json
import re
import secrets
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO
from urllib.parse import unquote_to_bytes

from talkface.app.api.problems import ApiError
from talkface.pipelines.arrays import Image
from talkface.pipelines.media.image.io import write_image

MAX_JSON_BYTES = 2**20  # This excludes its data: URIs.
MAX_URIS = 8
MAX_HEADER_CHARACTERS = 1024  # The header is what precedes a URI's comma.

_OPENING = re.compile(rb'(?<!\\)"data:')
# This matches the content of a JSON string, up to its end or to an escape that has not wholly arrived.
_WHOLE_ESCAPES = re.compile(rb'(?:[^"\\]++|\\[^u]|\\u[^"]{4})*+')
_WHITESPACE = b" \t\r\n\f"


def data_uri(path: Path, media_type: str) -> str:
    """Encodes a file as a data: URI. The file must be small, since it is read into memory."""
    return f"data:{media_type};base64,{base64.b64encode(path.read_bytes()).decode()}"


def picture_uri(image: Image) -> str:
    """Encodes a picture as the data: URI of a JPEG, or of a PNG if it has alpha."""
    kind = "png" if image.shape[2] == 4 else "jpeg"
    with TemporaryDirectory() as folder:
        write_image(path := Path(folder, f"picture.{kind}"), image)
        return data_uri(path, f"image/{kind}")


class DataUri:
    """Takes a URI's text in pieces of any size, and writes its content to `file`."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self._hash = hashlib.sha256(b"'")
        self._base64: bool | None = None  # This is unknown until the comma arrives.
        self._text = ""  # This holds an unfinished header or %XX escape.
        self._digits = b""  # This holds an unfinished group of four base64 digits.
        self._malformed = False

    def feed(self, text: str) -> None:
        self._hash.update(ascii(text)[1:-1].encode())
        if self._malformed:
            return
        try:
            self._decode(self._text + text)
        except ValueError:
            self._malformed = True

    def is_complete(self) -> bool:
        return self._base64 is not None and not (self._malformed or self._text or self._digits)

    def digest(self) -> str:
        """Returns the hash that `RemoteFile.fingerprint` would give for the URI's text."""
        closed = self._hash.copy()
        closed.update(b"'")
        return closed.hexdigest()

    def _decode(self, text: str) -> None:
        if self._base64 is None:
            header, comma, rest = text.partition(",")
            if len(header) > MAX_HEADER_CHARACTERS:
                raise ValueError("no comma")
            if not comma:
                self._text = text
                return
            self._base64, text = header.endswith(";base64"), rest
        cut = text.rfind("%", -2) if "%" in text[-2:] else len(text)
        content, self._text = unquote_to_bytes(text[:cut]), text[cut:]
        if self._base64:
            digits = self._digits + content.translate(None, _WHITESPACE)
            cut = len(digits) // 4 * 4
            content, self._digits = binascii.a2b_base64(digits[:cut], strict_mode=True), digits[cut:]
        self.file.write(content)


class JsonSplitter:
    """Takes JSON in pieces. In `text`, each string that is a data: URI is replaced by its key in `uris`."""

    def __init__(self) -> None:
        self.text = bytearray()
        self.uris: dict[str, DataUri] = {}
        self._current_uri: DataUri | None = None
        self._escape = b""  # This holds an unfinished JSON escape within the current URI.

    def feed(self, chunk: bytes) -> None:
        while chunk:
            chunk = self._feed_uri(self._current_uri, chunk) if self._current_uri else self._feed_text(chunk)

    def close(self) -> None:
        for uri in self.uris.values():
            uri.file.close()

    def _feed_text(self, chunk: bytes) -> bytes:
        """Returns what follows the quote that opens a URI."""
        start = max(0, len(self.text) - len('"data'))
        self.text += chunk
        opening = _OPENING.search(self.text, start)
        json_bytes = opening.start() if opening else len(self.text)
        if json_bytes > MAX_JSON_BYTES or (opening and len(self.uris) == MAX_URIS):
            detail = f"The JSON may hold {MAX_URIS} data: URIs, and {MAX_JSON_BYTES >> 20} MB besides."
            raise ApiError(413, "too_large", detail)
        if not opening:
            return b""
        key, content = f"data#{secrets.token_hex(8)}", opening.start() + 1
        self._current_uri = self.uris[key] = DataUri(TemporaryFile())  # noqa: SIM115
        rest = bytes(self.text[content:])
        self.text[content:] = key.encode()
        return rest

    def _feed_uri(self, uri: DataUri, chunk: bytes) -> bytes:
        """Returns what follows the URI, from its closing quote."""
        chunk, self._escape = self._escape + chunk, b""
        end = _WHOLE_ESCAPES.match(chunk).end()  # type: ignore[union-attr]
        content, rest = chunk[:end], chunk[end:]
        try:
            uri.feed(json.loads(b'"%s"' % content))
            if rest.startswith(b"\\") and len(rest) > len(r"\u000"):
                raise ValueError("a bad escape")
        except ValueError:
            raise ApiError(422, "bad_request", "The JSON is malformed, within a data: URI.") from None
        if rest.startswith(b'"'):
            self._current_uri = None
            return rest
        self._escape = rest
        return b""
