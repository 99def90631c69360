"""Adds Content Credentials (C2PA), which say that a video was made or edited by AI."""

import os
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import IO

import c2pa
import PIL.Image
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from platformdirs import user_data_path

from talkface.pipelines.errors import OutputError
from talkface.pipelines.runtime.files import atomic_write

SOURCE_TYPE = "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia"
EDITED_SOURCE_TYPE = "http://cv.iptc.org/newscodes/digitalsourcetype/compositeWithTrainedAlgorithmicMedia"


class Signer:
    """Signs with the private key and certificate chain of one PEM file."""

    def __init__(self, path: Path) -> None:
        try:
            pem = path.read_bytes()
            key, chain = serialization.load_pem_private_key(pem, None), x509.load_pem_x509_certificates(pem)
            if key.public_key() != chain[0].public_key():
                raise ValueError("the first certificate is not the key's")
            self._signer = c2pa.C2paSignerInfo(_algorithm(key), _chain_pem(chain), _key_pem(key), ta_url=None)
            # A certificate that C2PA refuses should show now, not after an hour of rendering.
            trial = BytesIO()
            PIL.Image.new("L", (1, 1)).save(trial, "PNG")
            self._sign("image/png", trial, BytesIO())
        except (OSError, ValueError, TypeError, c2pa.C2paError) as error:
            raise OutputError(
                f"Cannot sign with {path} ({error}): it must hold a private key without a password, "
                "and that key's C2PA certificate chain."
            ) from error

    def mark(self, video: Path, marked: Path, media_type: str, edited: bool = False) -> None:
        with video.open("rb") as source, marked.open("w+b") as target:
            try:
                self._sign(media_type, source, target, edited)
            except c2pa.C2paError as error:
                raise OSError(f"signing failed, perhaps on a full disk ({error})") from error

    def _sign(self, media_type: str, source: IO[bytes], target: IO[bytes], edited: bool = False) -> None:
        settings = {
            # Without each of these, a copy of the video is held in memory. Hashing it as a Merkle tree would
            # save more, but other validators report the result as altered.
            "core": {"backing_store_memory_threshold_in_mb": 8},
            # Only the trial in `__init__` is verified, which shows that the key works.
            "verify": {"verify_after_sign": media_type == "image/png"},
        }
        with (
            c2pa.Context.from_dict(settings) as context,
            c2pa.Signer.from_info(self._signer) as signer,
            c2pa.Builder(_manifest(edited), context=context) as builder,
        ):
            builder.sign(signer, media_type, source, target)


def _manifest(edited: bool) -> dict[str, object]:
    action = {"action": "c2pa.created", "digitalSourceType": EDITED_SOURCE_TYPE if edited else SOURCE_TYPE}
    # A created assertion is the signer's own claim; otherwise it counts as gathered from elsewhere.
    assertion = {"label": "c2pa.actions", "data": {"actions": [action]}, "created": True}
    return {
        "claim_generator_info": [{"name": "talkface", "version": version("talkface")}],
        "assertions": [assertion],
    }


def default_signer() -> Signer:
    """Returns a signer for the file that TALKFACE_SIGNING_KEY names, or else for a key made on first use."""
    if key_path := os.environ.get("TALKFACE_SIGNING_KEY"):
        return _load_signer(Path(key_path))
    return _load_signer(ensure_key(default_key_path()))


def default_key_path() -> Path:
    return user_data_path("talkface") / "signing.pem"


def ensure_key(path: Path) -> Path:
    """Makes a key and its certificate at `path`, unless there is one."""
    if not path.exists():
        with atomic_write(path, parents=True) as draft:
            draft.touch(0o600)
            draft.write_bytes(_new_credentials())
    return path


_load_signer = cache(Signer)


def _algorithm(key: object) -> str:
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return f"es{min(key.key_size, 512)}"
    return "ed25519" if isinstance(key, ed25519.Ed25519PrivateKey) else "ps256"


def _new_credentials() -> bytes:
    """Returns a new key and its certificate, in PEM.

    C2PA refuses self-signed certificates, so an authority is made to sign it and is then discarded.
    """
    key, authority = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string("CN=talkface installation,O=talkface"))
        .issuer_name(x509.Name.from_rfc4514_string("CN=talkface local authority,O=talkface"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        # Without a timestamp, signatures expire with the certificate.
        .not_valid_after(now + timedelta(days=50 * 365))
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.KeyUsage(True, *[False] * 8), critical=True)  # It is for digital signatures only.
        .add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.EMAIL_PROTECTION]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key()), False)
        .sign(authority, hashes.SHA256())
    )
    return _key_pem(key) + _chain_pem([certificate])


def _key_pem(key: PrivateKeyTypes) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _chain_pem(chain: list[x509.Certificate]) -> bytes:
    return b"".join(certificate.public_bytes(serialization.Encoding.PEM) for certificate in chain)
