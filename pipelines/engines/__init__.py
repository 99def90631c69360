"""The registry of engines, and the functions that load one."""

from pathlib import Path
from typing import Literal

from talkface.pipelines.engines.description import EngineDescription
from talkface.pipelines.engines.lite.description import DESCRIPTION as LITE
from talkface.pipelines.engines.protocols import DubEngine, LiveEngine, PortraitEngine
from talkface.pipelines.engines.vexpress.description import DESCRIPTION as VEXPRESS
from talkface.pipelines.options.base import Device
from talkface.pipelines.runtime.models import REGISTRY, is_available

EngineName = Literal["lite", "vexpress"]
ENGINES: dict[str, EngineDescription] = {"lite": LITE, "vexpress": VEXPRESS}
DEFAULT_ENGINE: EngineName = "lite"


def models_to_pull(name: str) -> list[str]:
    """Returns those of the engine's models that are never downloaded unasked."""
    return [model for model in ENGINES[name].models if REGISTRY[model].on_request]


def runnable_engines(models: Path | None = None) -> list[str]:
    """Returns the engines whose models are all here or will be downloaded when they are needed."""
    return [name for name in ENGINES if all(is_available(model, models) for model in models_to_pull(name))]


def wanted_device(name: str, device: Device) -> Device:
    """Returns the device to ask for. It stays "auto" only for an engine that gains from a GPU."""
    return "cpu" if device == "auto" and not ENGINES[name].gains_from_gpu else device


# An engine stays loaded for the next video. The options have already refused one that lacks a loader.


def load_portrait_engine(name: str, device: Device = "auto", models: Path | None = None) -> PortraitEngine:
    load = ENGINES[name].load_for_portraits
    assert load
    return load(wanted_device(name, device), models)


def load_dub_engine(name: str, device: Device = "auto", models: Path | None = None) -> DubEngine:
    load = ENGINES[name].load_for_dubs
    assert load
    return load(wanted_device(name, device), models)


def load_live_engine(name: str, device: Device = "auto", models: Path | None = None) -> LiveEngine:
    load = ENGINES[name].load_for_live
    assert load
    return load(wanted_device(name, device), models)
