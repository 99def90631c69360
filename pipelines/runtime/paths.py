"""Locates the bundled models and the cache folders."""

import os
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryFile

from platformdirs import user_cache_path

BUNDLED_MODELS = Path(str(files("talkface.model_ckpts")))


def cache_root() -> Path:
    """Returns the folder of all talkface's caches, which may not exist yet."""
    return Path(os.environ.get("TALKFACE_CACHE_DIR") or user_cache_path("talkface"))


def cache_dir(name: str) -> Path:
    """Creates and returns a folder for files that can be made again, such as compiled kernels."""
    folder = cache_root() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def is_writable(folder: Path) -> bool:
    """Tries to make the folder and a file in it, because permissions do not tell of a read-only mount."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
