"""Handles API keys. Only their digests are stored, and a key's digest is the owner of its jobs."""

import hashlib
import logging
import secrets

import sqlalchemy as sa

from talkface.app.jobs.owners import stored_data
from talkface.app.settings import ServerSettings, items

log = logging.getLogger(__name__)

GENERATED_KEY_FILE = "api-key.sha256"  # This file is in the data folder.
KEY_ID_DIGITS = 12


def digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def accepted_owners(settings: ServerSettings) -> set[str]:
    """Returns the digests of the accepted keys, after generating one if asked to.

    The set is empty when the server asks for no key.
    """
    given = {digest(key) for key in items(settings.api_keys)}
    if given or not settings.make_key:
        return given
    key_file = settings.data_dir / GENERATED_KEY_FILE
    if not key_file.exists():
        key = f"tf_{secrets.token_urlsafe(32)}"
        print(f"Your API key, shown only this once: {key}", flush=True)
        key_file.write_text(digest(key))
    else:
        print(
            f"The API key is the one shown at the first start. For a new one, delete {key_file}.", flush=True
        )
    return {key_file.read_text().strip()}


def key_id(owner: str) -> str:
    """Names a key for the operator, by the start of its digest."""
    return owner[:KEY_ID_DIGITS] or "none"


def describe_keys(settings: ServerSettings) -> dict[str, str]:
    """Says where each accepted key is set, by its owner. Unlike `accepted_owners`, it makes no key."""
    if given := items(settings.api_keys):
        return {digest(key): f"key {number} of TALKFACE_API_KEYS" for number, key in enumerate(given, 1)}
    if (key_file := settings.data_dir / GENERATED_KEY_FILE).exists():
        return {key_file.read_text().strip(): "made by --make-key"}
    return {"": "callers without a key"}


def report_withdrawn_keys(database: sa.Engine, owners: set[str]) -> None:
    """Warns of data that no caller can reach or delete, because its key is no longer accepted."""
    for owner, data in stored_data(database).items():
        if owner not in (owners or {""}):
            id = key_id(owner)
            advice = f"Run `talkface keys erase {id}`, or `talkface keys transfer {id} --to ID`."
            log.warning("data of a withdrawn key", extra={"key_id": id, **vars(data), "advice": advice})
