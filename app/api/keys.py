"""API keys. Only their digests are stored, and a key's digest is the owner of its jobs."""

import hashlib
import secrets

from talkface.app.settings import ServerSettings, items


def digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def accepted_owners(settings: ServerSettings) -> set[str]:
    """Empty when the server asks for no key."""
    given = {digest(key) for key in items(settings.api_keys)}
    if given or not settings.make_key:
        return given
    made = settings.data_dir / "api-key.sha256"
    if not made.exists():
        key = f"tf_{secrets.token_urlsafe(32)}"
        print(f"Your API key, shown only this once: {key}", flush=True)
        made.write_text(digest(key))
    else:
        print(f"The API key is the one shown at the first start. For a new one, delete {made}.", flush=True)
    return {made.read_text().strip()}
