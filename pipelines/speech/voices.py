"""Piper's voices, by name: in the models folder, or else from the Hugging Face hub."""

import json
import re
from contextlib import nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from talkface.pipelines.errors import ModelError, OptionError, os_errors_as
from talkface.pipelines.runtime.models import cached, download
from talkface.pipelines.speech.options import without_region

REPO, CATALOGUE = "rhasspy/piper-voices", "voices.json"
HUB_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")


def catalogue() -> dict[str, Any]:
    """The hub's entry for each voice, by name. A copy is kept for use offline."""
    path = download(REPO, CATALOGUE, "Check the connection.")
    return json.loads(path.read_bytes())


def describe_voices(models: Path | None = None) -> dict[str, str]:
    """A few words on each voice of the models folder and of the hub, by name."""
    own = [*models.glob("*.onnx.json"), *models.glob("*/*.onnx.json")] if models else []
    voices = {path.name.removesuffix(".onnx.json"): "in the models folder" for path in own}
    with suppress(ModelError) if own else nullcontext():
        for name, entry in catalogue().items():
            megabytes = sum(file["size_bytes"] for file in entry["files"].values()) / 1e6
            voices[name] = f"{entry['language']['name_english']}, about {megabytes:.0f} MB"
    return dict(sorted(voices.items()))


def find_voice(name: str, models: Path | None = None) -> Path | None:
    """The voice's .onnx file on this machine. Its settings lie beside it."""
    places = [folder / f"{name}.onnx" for folder in (models / name, models)] if models else []
    if HUB_NAME.fullmatch(name) and (path := cached(REPO, _hub_file(name))):
        places.append(path)
    return next((path for path in places if path.is_file() and _settings(path).is_file()), None)


def voice_language(name: str, models: Path | None = None) -> str:
    """Without its region. Raises `OptionError` if there is no such voice, and downloads none."""
    if not (path := find_voice(name, models)):
        _check_name(name)
        return without_region(name)
    try:
        settings = json.loads(_settings(path).read_bytes())
        return without_region(settings.get("language", {}).get("code") or settings["espeak"]["voice"])
    except (OSError, ValueError, KeyError, AttributeError):
        raise ModelError(f"{_settings(path).name} does not hold a Piper voice's settings.") from None


def pull_voice(name: str, models: Path | None = None) -> Path:
    """Downloads the voice into `models`/NAME, or else the hub's cache."""
    _check_name(name)
    files = f"{_hub_file(name)}.json", _hub_file(name)
    advice = f"Check the connection, or put {name}.onnx and {name}.onnx.json in DIR and pass --models DIR."
    if not models:
        return [download(REPO, file, advice) for file in files][-1]
    with os_errors_as(ModelError, f"Cannot write to {models}"):
        (folder := models / name).mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as scratch:  # the hub would keep its own nested folders
            paths = [download(REPO, file, advice, Path(scratch)) for file in files]
            return [path.replace(folder / path.name) for path in paths][-1]


def _check_name(name: str) -> None:
    exists = bool(HUB_NAME.fullmatch(name))
    if exists and (copy := cached(REPO, CATALOGUE)) and f'"{name}"'.encode() in copy.read_bytes():
        return
    with suppress(ModelError):  # offline, the download will say so
        exists = exists and name in catalogue()
    if not exists:
        raise OptionError(
            f"Bad option: no voice is called {name}. `talkface models voices` and GET /v1/voices list them."
        )


def _hub_file(name: str) -> str:
    return HUB_NAME.sub(rf"\2/\1/\3/\4/{name}.onnx", name)


def _settings(voice: Path) -> Path:
    return voice.with_name(f"{voice.name}.json")
