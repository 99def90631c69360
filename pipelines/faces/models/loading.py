"""Loads face packs and recognisers by the names that users give."""

from functools import lru_cache
from pathlib import Path

from talkface.pipelines.errors import ModelError
from talkface.pipelines.faces.models.builtin import BuiltinPack, face_threads
from talkface.pipelines.faces.models.pack import FacePack
from talkface.pipelines.faces.models.recognizer import Recognizer, load_recognizer_folder, load_sface
from talkface.pipelines.options.faces import DEFAULT_RECOGNIZER, ModelOptions, PackOptions
from talkface.pipelines.runtime.inference.provider_check import choose_provider
from talkface.pipelines.runtime.inference.sessions import Runtime
from talkface.pipelines.runtime.models import locate

INSIGHTFACE_RELEASE = "https://github.com/deepinsight/insightface/releases/tag/model-zoo"
MAX_CACHED_MODELS = 2  # This many packs stay loaded, and as many recognisers.


def choose_runtime(options: PackOptions) -> Runtime:
    """Returns the runtime on which the face networks run. The provider is tested first."""
    return Runtime(choose_provider(options.provider), face_threads(), options.fast_start)


@lru_cache(MAX_CACHED_MODELS)
def load_pack(name: str, runtime: Runtime, models: Path | None = None) -> FacePack:
    """Loads the built-in pack, or an insightface pack by its name or folder."""
    if name == "builtin":
        return BuiltinPack(runtime)
    folder = _pack_folder(name, models)
    from talkface.pipelines.faces.models.insight import InsightPack  # insightface is slow to import.

    return InsightPack(folder, runtime)


@lru_cache(MAX_CACHED_MODELS)
def load_recognizer(name: str | None, pack: FacePack, models: Path | None = None) -> Recognizer:
    """Loads sface or a recogniser's folder. Without a name, it loads the pack's recogniser, or else sface."""
    if name is None and (bundled := pack.recognizer()):
        return bundled
    if name is None or name == DEFAULT_RECOGNIZER:
        return load_sface(locate(DEFAULT_RECOGNIZER, models), pack.runtime)
    return load_recognizer_folder(Path(name).expanduser(), pack.runtime)


def pack_for(options: PackOptions, models: Path | None) -> FacePack:
    """Loads the pack that the options name, on their runtime."""
    return load_pack(options.pack, choose_runtime(options), models)


def recognizer_for(options: ModelOptions, models: Path | None) -> Recognizer:
    """Loads the recogniser that the options name."""
    return load_recognizer(options.recognizer, pack_for(options, models), models)


def _pack_folder(name: str, models: Path | None) -> Path:
    """Returns the folder of an insightface pack.

    Nothing is downloaded: insightface's weights are for non-commercial use, which is the user's choice.
    """
    home = Path.home() / ".insightface" / "models"
    for folder in (Path(name).expanduser(), (models or home) / name, home / name):
        for unzipped in (folder, folder / folder.name):  # Some archives contain a folder.
            if any(unzipped.glob("*.onnx")):
                return unzipped
    raise ModelError(
        f"The face pack {name} was not found. Download it from {INSIGHTFACE_RELEASE} "
        f"(non-commercial use only) and unzip it into {(models or home) / Path(name).name}."
    )
