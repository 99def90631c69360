"""A fingerprint digests all that decides a row's video. Files count by content, not by name or date."""

import hashlib
import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from talkface.app.batch.manifest import Row
from talkface.pipelines.media.video.marking import default_signer
from talkface.pipelines.runtime.digests import DigestCache


class Fingerprints:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings, self._release = settings, version("talkface")
        self._certificate = _own_certificate() if settings["mark"] else b""
        self._digest = DigestCache()  # Rows often share a portrait, which is then read only once.

    def of(self, row: Row) -> str:
        """Returns the fingerprint of the row as its files are now. Raises `OptionError` for a bad option."""
        options = row.parse_options().model_dump(exclude={"device"}, exclude_defaults=True)
        parts = [self._inputs(row), options, self._settings, self._release, self._certificate.hex()]
        return _digest_of(parts)

    def of_speaker(self, row: Row) -> str:
        """Returns a fingerprint that is equal for rows in which the same person of the same file speaks."""
        return _digest_of([row.kind.speaker_arguments(self._inputs(row) | row.options())])

    def _inputs(self, row: Row) -> dict[str, str | None]:
        return {name: self._digest(path) for name, path in row.files.items()}


def _digest_of(parts: list[Any]) -> str:
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()


def _own_certificate() -> bytes:
    """Returns the certificate of the user's own signing key, if they have one.

    The automatic key is left out, because it names nobody and each container makes a new one.
    """
    default_signer()  # This refuses a bad key before any render, and makes a missing one for all workers.
    if not (path := os.environ.get("TALKFACE_SIGNING_KEY")):
        return b""
    return x509.load_pem_x509_certificates(Path(path).read_bytes())[0].public_bytes(Encoding.DER)
