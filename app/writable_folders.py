"""Moves what the service would keep in a read-only home to its data folder."""

import logging
import os
from contextlib import AbstractContextManager
from pathlib import Path

from talkface.app.logs import configure_logs
from talkface.pipelines.errors import InputError, os_errors_as
from talkface.pipelines.runtime.paths import cache_root, is_writable

log = logging.getLogger(__name__)


def using_data_folder(data_dir: Path) -> AbstractContextManager[None]:
    """Turns an `OSError` into advice for whoever starts the service."""
    advice = "Make it writable, or choose another --data-dir."
    return os_errors_as(InputError, f"Cannot use the data folder {data_dir}", advice)


def choose_writable_folders(data_dir: Path, *, signs_videos: bool) -> None:
    """Sets the variables that this process and its children read. A bad signing key raises its error now."""
    from huggingface_hub.constants import HF_XET_CACHE

    data_dir = data_dir.absolute()
    with using_data_folder(data_dir):
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not is_writable(cache_root()):
        with using_data_folder(data_dir):
            (cache := data_dir / "cache").mkdir(exist_ok=True)
        configure_logs()
        log.warning("cache folder is read-only", extra={"folder": str(cache_root()), "using": str(cache)})
        os.environ["TALKFACE_CACHE_DIR"] = str(cache)
    if not is_writable(Path(HF_XET_CACHE)):  # The hub's transfer library keeps its chunks and logs there.
        os.environ["HF_XET_CACHE"] = str(cache_root() / "xet")
    if signs_videos:
        _check_signing_key(data_dir)


def _check_signing_key(data_dir: Path) -> None:
    from talkface.pipelines.media.video.marking import default_key_path, default_signer, ensure_key

    if not os.environ.get("TALKFACE_SIGNING_KEY"):
        in_home = default_key_path()
        in_data = data_dir / in_home.name
        # A key that was once made in the data folder stays in use, even if the home becomes writable.
        if in_data.exists() or not (os.access(in_home, os.R_OK) or is_writable(in_home.parent)):
            os.environ["TALKFACE_SIGNING_KEY"] = str(ensure_key(in_data))
    default_signer()
