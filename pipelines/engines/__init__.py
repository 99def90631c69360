"""The engines: what each says of itself, and how one is loaded."""

from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Literal

from talkface.pipelines.engines.description import EngineDescription
from talkface.pipelines.engines.lite.description import DESCRIPTION as LITE
from talkface.pipelines.engines.protocols import Engine
from talkface.pipelines.engines.vexpress.description import DESCRIPTION as VEXPRESS
from talkface.pipelines.options.base import Device
from talkface.pipelines.runtime.models import REGISTRY, available

EngineName = Literal["lite", "vexpress"]
ENGINES: dict[str, EngineDescription] = {"lite": LITE, "vexpress": VEXPRESS}
DEFAULT_ENGINE: EngineName = "lite"


def models_to_pull(name: str) -> list[str]:
    """Those of the engine's models that are never downloaded unasked."""
    return [model for model in ENGINES[name].models if REGISTRY[model].on_request]


def runnable_engines(models: Path | None = None) -> list[str]:
    """The engines that have all that the user must fetch for them."""
    return [name for name in ENGINES if all(available(model, models) for model in models_to_pull(name))]


def wanted_device(name: str, device: Device) -> Device:
    """What is asked of the machine. It is "auto" only for an engine that would take a GPU."""
    return "cpu" if device == "auto" and not ENGINES[name].gains_from_gpu else device


@lru_cache(len(ENGINES))  # enough for a worker that runs them all
def load_engine(name: EngineName, device: Device = "auto", models: Path | None = None) -> Engine:
    """The engine, ready to render; it stays loaded for the next video."""
    return import_module(f"{__name__}.{name}.engine").load(wanted_device(name, device), models)
