"""Where model files come from: a folder that the user names, or the Hugging Face hub."""

import hashlib
import logging
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from talkface.pipelines.errors import ModelError
from talkface.pipelines.runtime.paths import BUNDLED_MODELS, cache_root, is_writable


@dataclass(frozen=True)
class Model:
    """An entry of configs/models.toml."""

    name: str
    repo: str
    revision: str  # a commit, so that a later change to the repository cannot reach users
    use: str
    licence: str
    megabytes: int
    files: dict[str, str]  # name -> SHA-256, or ""
    on_request: bool = False
    other_suffix: str = ""

    def path(self, folder: Path, file: str) -> Path:
        """Where `file` lies in `folder`, under either of its names."""
        path = folder / file
        return path.with_suffix(self.other_suffix) if self.other_suffix and not path.is_file() else path

    def folder_of(self, path: Path, file: str) -> Path:
        """The model's folder, from the path of a file that may lie in a subfolder."""
        return path.parents[file.count("/")]

    def missing(self, folder: Path) -> list[str]:
        return [file for file in self.files if not self.path(folder, file).is_file()]

    def how_to_pull(self, models: Path | None) -> str:
        command = f"talkface models pull {self.name}" + (f" --models {models}" if models else "")
        return f"Run `{command}` (about {self.megabytes:,} MB; licence: {self.licence})."


REGISTRY = {
    name: Model(name, **entry)
    for name, entry in tomllib.loads((files("talkface.configs") / "models.toml").read_text("utf-8")).items()
}


def find(name: str, models: Path | None = None) -> Path | None:
    """The model's folder on this machine, complete or not: `models`/NAME, or else the hub's cache."""
    model, own = REGISTRY[name], (models or BUNDLED_MODELS) / name
    if own.is_dir():
        return own
    paths = [path for file in model.files if (path := cached(model.repo, model.revision, file))]
    return model.folder_of(paths[0], next(iter(model.files))) if len(paths) == len(model.files) else None


def hub_caches() -> tuple[Path, Path]:
    """Returns the hub's own cache, and the one that takes downloads when that is read-only."""
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE), cache_root() / "hub"


def cached(repo: str, revision: str, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    paths = (try_to_load_from_cache(repo, file, cache, revision) for cache in reversed(hub_caches()))
    return next((Path(path) for path in paths if isinstance(path, str)), None)


def available(name: str, models: Path | None = None) -> bool:
    """Whether the model can be used without a download."""
    folder = find(name, models)
    return folder is not None and not REGISTRY[name].missing(folder)


def locate(name: str, models: Path | None = None) -> Path:
    """The folder that holds all the model's files; small, freely licensed models are fetched on first use."""
    model, folder = REGISTRY[name], find(name, models)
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
    model, own = REGISTRY[name], (models or BUNDLED_MODELS) / name
    folder = own if models or own.is_dir() else None
    advice = (
        "Check the connection and the disk's free space, or put "
        f"{', '.join(model.files)} in DIR/{name} and pass --models DIR."
    )
    for file, checksum in model.files.items():
        path = download(model.repo, model.revision, file, advice, folder)
        with path.open("rb") as stream:
            intact = not checksum or hashlib.file_digest(stream, "sha256").hexdigest() == checksum
        if not intact:
            path.resolve().unlink()  # in the cache, `path` is a link to the content
            path.unlink(missing_ok=True)
            raise ModelError(f"{file} from {model.repo} has the wrong checksum and was removed. Try again.")
    return model.folder_of(path, file)


def download(repo: str, revision: str, file: str, advice: str, folder: Path | None = None) -> Path:
    """Into `folder`, or else the hub's cache."""
    from huggingface_hub import hf_hub_download

    usual, fallback = hub_caches()
    cache = usual if folder or is_writable(usual) else fallback
    try:
        return Path(hf_hub_download(repo, file, revision=revision, cache_dir=cache, local_dir=folder))
    except Exception as error:  # the hub's client, its HTTP library and its Rust transfer share no base
        raise ModelError(
            f"Could not download {file} from https://huggingface.co/{repo} ({type(error).__name__}). {advice}"
        ) from error
