"""Where talkface keeps files."""

import os
from importlib.resources import files
from pathlib import Path

from platformdirs import user_cache_path

SHIPPED = Path(str(files("talkface.model_ckpts")))


def cache_dir(name: str) -> Path:
    """A folder for what can be made again: exported graphs, compiled kernels."""
    folder = Path(os.environ.get("TALKFACE_CACHE_DIR") or user_cache_path("talkface")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
