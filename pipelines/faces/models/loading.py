"""From the names that users give to loaded face models."""

from functools import lru_cache
from pathlib import Path

from talkface.pipelines.errors import ModelError
from talkface.pipelines.faces.models.builtin import BuiltinPack, face_threads
from talkface.pipelines.faces.models.pack import FacePack
from talkface.pipelines.faces.models.recognizer import Recognizer, load_folder, load_sface
from talkface.pipelines.options.faces import ModelOptions, PackOptions
from talkface.pipelines.runtime.inference.provider_check import choose_provider
from talkface.pipelines.runtime.inference.sessions import Runtime
from talkface.pipelines.runtime.models import locate

INSIGHTFACE_RELEASE = "https://github.com/deepinsight/insightface/releases/tag/model-zoo"
KEPT_MODELS = 2  # packs, and as many recognisers; the least recently used goes first


def choose_runtime(options: PackOptions) -> Runtime:
    return Runtime(choose_provider(options.provider), face_threads(), options.fast_start)


@lru_cache(KEPT_MODELS)
def load_pack(name: str, runtime: Runtime, models: Path | None = None) -> FacePack:
    if name == "builtin":
        return BuiltinPack(runtime)
    folder = pack_folder(name, models)
    from talkface.pipelines.faces.models.insight import InsightPack  # insightface is slow to import

    return InsightPack(folder, runtime)


@lru_cache(KEPT_MODELS)
def load_recognizer(name: str | None, pack: FacePack, models: Path | None = None) -> Recognizer:
    if name is None and (own := pack.recognizer()):
        return own
    if name in (None, "sface"):
        return load_sface(locate("sface", models), pack.runtime)
    return load_folder(Path(str(name)).expanduser(), pack.runtime)


def recognizer_for(chosen: ModelOptions, models: Path | None) -> Recognizer:
    return load_recognizer(chosen.recognizer, load_pack(chosen.pack, choose_runtime(chosen), models), models)


def pack_folder(name: str, models: Path | None) -> Path:
    """Nothing is downloaded: insightface's weights are for non-commercial use, which is the user's choice."""
    home = Path.home() / ".insightface" / "models"
    for folder in (Path(name).expanduser(), (models or home) / name, home / name):
        for unzipped in (folder, folder / folder.name):  # some of the archives hold a folder of their own
            if any(unzipped.glob("*.onnx")):
                return unzipped
    raise ModelError(
        f"The face pack {name} was not found. Download it from {INSIGHTFACE_RELEASE} "
        f"(non-commercial use only) and unzip it into {(models or home) / Path(name).name}."
    )
