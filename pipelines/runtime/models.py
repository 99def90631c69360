"""Finds model files in a folder that the user names, or downloads them from the Hugging Face hub."""

import logging
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from talkface.pipelines.errors import ModelError
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.runtime.paths import BUNDLED_MODELS, cache_root, is_writable


@dataclass(frozen=True)
class ModelSpec:
    """An entry of configs/models.toml."""

    name: str
    repo: str
    revision: str  # This is a commit, so that a later change to the repository cannot reach users.
    use: str
    licence: str
    megabytes: int
    files: dict[str, str]  # This maps each file's name to its SHA-256, or to "" if it has none.
    on_request: bool = False  # The model is downloaded only by `talkface models pull`.
    other_suffix: str = ""  # A file is also accepted with this suffix in place of its own.

    def path(self, folder: Path, file: str) -> Path:
        """Returns the path of `file` in `folder`, under either of its suffixes."""
        path = folder / file
        return path.with_suffix(self.other_suffix) if self.other_suffix and not path.is_file() else path

    def folder_of(self, path: Path, file: str) -> Path:
        """Returns the model's folder, given the path of one of its files, which may be in a subfolder."""
        return path.parents[file.count("/")]

    def missing(self, folder: Path) -> list[str]:
        return [file for file in self.files if not self.path(folder, file).is_file()]

    def how_to_pull(self, models: Path | None) -> str:
        command = f"talkface models pull {self.name}" + (f" --models {models}" if models else "")
        return f"Run `{command}` (about {self.megabytes:,} MB; licence: {self.licence})."


REGISTRY = {
    name: ModelSpec(name, **entry)
    for name, entry in tomllib.loads((files("talkface.configs") / "models.toml").read_text("utf-8")).items()
}


def find_model(name: str, models: Path | None = None) -> Path | None:
    """Returns the model's folder, complete or not: `models`/NAME, or else the one in the hub's cache."""
    model, local = REGISTRY[name], (models or BUNDLED_MODELS) / name
    if local.is_dir():
        return local
    paths = [path for file in model.files if (path := find_cached(model.repo, model.revision, file))]
    return model.folder_of(paths[0], next(iter(model.files))) if len(paths) == len(model.files) else None


def hub_caches() -> tuple[Path, Path]:
    """Returns the hub's own cache, and the one that takes downloads when that is read-only."""
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE), cache_root() / "hub"


def find_cached(repo: str, revision: str, file: str) -> Path | None:
    """Returns the path of a file that has already been downloaded from the hub, or None."""
    from huggingface_hub import try_to_load_from_cache

    paths = (try_to_load_from_cache(repo, file, cache, revision) for cache in reversed(hub_caches()))
    return next((Path(path) for path in paths if isinstance(path, str)), None)


def is_available(name: str, models: Path | None = None) -> bool:
    """Returns whether the model can be used without a download."""
    folder = find_model(name, models)
    return folder is not None and not REGISTRY[name].missing(folder)


def locate(name: str, models: Path | None = None) -> Path:
    """Returns the folder with all the model's files. Small, freely licensed models download on first use."""
    model, folder = REGISTRY[name], find_model(name, models)
    if models and not models.is_dir():
        logging.getLogger(__name__).warning("There is no folder %s to look for %s in.", models, name)
    if folder is None and not model.on_request:
        return pull(name)
    folder = folder or (models or BUNDLED_MODELS) / name
    if missing := model.missing(folder):
        raise ModelError(f"{folder} lacks {', '.join(missing)}. {model.how_to_pull(models)}")
    return folder


def pull(name: str, models: Path | None = None) -> Path:
    """Downloads the model into `models`/NAME, or else to where `locate` looks, and checks it."""
    model, local = REGISTRY[name], (models or BUNDLED_MODELS) / name
    folder = local if models or local.is_dir() else None
    advice = (
        "Check the connection and the disk's free space, or put "
        f"{', '.join(model.files)} in DIR/{name} and pass --models DIR."
    )
    for file, checksum in model.files.items():
        path = download(model.repo, model.revision, file, advice, folder)
        if checksum and file_digest(path) != checksum:
            path.resolve().unlink()  # In the cache, `path` is a link to the content.
            path.unlink(missing_ok=True)
            raise ModelError(f"{file} from {model.repo} has the wrong checksum and was removed. Try again.")
    return model.folder_of(path, file)


def download(repo: str, revision: str, file: str, advice: str, folder: Path | None = None) -> Path:
    """Downloads one file into `folder`, or else into the hub's cache. An error ends with `advice`."""
    from huggingface_hub import hf_hub_download

    default, fallback = hub_caches()
    cache = default if folder or is_writable(default) else fallback
    try:
        return Path(hf_hub_download(repo, file, revision=revision, cache_dir=cache, local_dir=folder))
    except Exception as error:  # The hub's client, HTTP library and Rust transfer share no base class.
        raise ModelError(
            f"Could not download {file} from https://huggingface.co/{repo} ({type(error).__name__}). {advice}"
        ) from error
