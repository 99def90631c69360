"""Finds Piper's voices by name in the models folder, or downloads them from the Hugging Face hub."""

import json
import re
from contextlib import nullcontext, suppress
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError, ModelError, OptionError, os_errors_as
from talkface.pipelines.options.speech import DEFAULT_VOICE, without_region
from talkface.pipelines.runtime.models import download, find_cached, hub_caches
from talkface.pipelines.speech.tts.voice import VoiceError

REPO = "rhasspy/piper-voices"
CATALOGUE = "voices.json"
REVISION = "787e2bde51f316fdd6727dbe37b765f37c766413"
HUB_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")


def catalogue() -> dict[str, Any]:
    """Returns the hub's entry for each voice, by name. A copy is kept for use offline."""
    path = download(REPO, REVISION, CATALOGUE, "Check the connection.")
    return json.loads(path.read_bytes())


def describe_voices(models: Path | None = None) -> dict[str, str]:
    """Returns a short description of each voice of the models folder and of the hub, by name."""
    local = [*models.glob("*.onnx.json"), *models.glob("*/*.onnx.json")] if models else []
    voices = {path.name.removesuffix(".onnx.json"): "in the models folder" for path in local}
    with suppress(ModelError) if local else nullcontext():
        for name, entry in catalogue().items():
            voices[name] = f"{entry['language']['name_english']}, about {_download_bytes(entry) / 1e6:.0f} MB"
    return dict(sorted(voices.items()))


def find_voice(name: str, models: Path | None = None) -> Path | None:
    """Returns the voice's .onnx file, if this machine has it with its settings beside it."""
    candidates = [folder / f"{name}.onnx" for folder in (models / name, models)] if models else []
    if HUB_NAME.fullmatch(name):
        candidates += _downloaded(_hub_file(name))
    return next((path for path in candidates if path.is_file() and _settings_path(path).is_file()), None)


def voice_language(name: str, models: Path | None = None) -> str:
    """Returns the voice's language without its region, and without downloading the voice.

    Raises `OptionError` if there is no such voice.
    """
    if not (path := find_voice(name, models)):
        _check_name(name)
        return without_region(name)
    try:
        settings = json.loads(_settings_path(path).read_bytes())
        return without_region(settings.get("language", {}).get("code") or settings["espeak"]["voice"])
    except (OSError, ValueError, KeyError, AttributeError):
        raise VoiceError(f"{_settings_path(path).name} does not hold a Piper voice's settings.") from None


def check_voice_download(name: str, context: Context) -> None:
    """Refuses a voice whose download would take this machine's voices over the limit.

    The default voice is always allowed, so that nobody's choices can take it from others.
    """
    if context.limits.voice_bytes == inf or name == DEFAULT_VOICE or find_voice(name, context.models):
        return
    _check_name(name)
    total = sum(path.stat().st_size for path in {path.resolve() for path in _downloaded("**/*.onnx")})
    with suppress(ModelError):  # If the hub cannot be reached, the download will say so.
        total += _download_bytes(catalogue()[name])
    if total > context.limits.voice_bytes:
        raise LimitError(
            f"The voice {name} is not installed, and downloading it would pass the limit of "
            f"{context.limits.voice_bytes / 1e6:,g} MB of voices. "
            f"Choose one that is, such as {DEFAULT_VOICE}."
        )


def pull_voice(name: str, models: Path | None = None) -> Path:
    """Downloads the voice into `models`/NAME, or else the hub's cache."""
    _check_name(name)
    if not models:
        return _download_voice(name)[-1]
    with os_errors_as(ModelError, f"Cannot write to {models}"):
        (folder := models / name).mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as scratch:  # The hub's nested folders stay in here.
            return [path.replace(folder / path.name) for path in _download_voice(name, Path(scratch))][-1]


def _download_voice(name: str, folder: Path | None = None) -> list[Path]:
    """Returns the paths of its settings and of its network."""
    advice = f"Check the connection, or put {name}.onnx and {name}.onnx.json in DIR and pass --models DIR."
    try:
        return [download(REPO, REVISION, _hub_file(name) + end, advice, folder) for end in (".json", "")]
    except ModelError as cause:
        error = VoiceError(f"The voice {name} is not installed and could not be fetched.")
        error.add_note(str(cause))
        raise error from cause


def _downloaded(pattern: str) -> list[Path]:
    """Returns the matching files in the hub's caches: those of the pinned revision, then any others."""
    snapshots = [
        snapshot
        for cache in hub_caches()
        for snapshot in cache.glob(f"models--{REPO.replace('/', '--')}/snapshots/*")
    ]
    snapshots.sort(key=lambda snapshot: snapshot.name != REVISION)
    return [path for snapshot in snapshots for path in snapshot.glob(pattern) if path.is_file()]


def _download_bytes(entry: dict[str, Any]) -> int:
    return sum(file["size_bytes"] for file in entry["files"].values())


def _check_name(name: str) -> None:
    """Refuses a name that the hub does not have. The cached catalogue is tried first, as it is quicker."""
    exists = bool(HUB_NAME.fullmatch(name))
    if (
        exists
        and (copy := find_cached(REPO, REVISION, CATALOGUE))
        and f'"{name}"'.encode() in copy.read_bytes()
    ):
        return
    with suppress(ModelError):  # If the hub cannot be reached, the download will say so.
        exists = exists and name in catalogue()
    if not exists:
        error = OptionError(f"Bad option: no voice is called {name}.")
        error.add_note("`talkface models voices` lists them.")
        raise error


def _hub_file(name: str) -> str:
    return HUB_NAME.sub(rf"\2/\1/\3/\4/{name}.onnx", name)


def _settings_path(voice: Path) -> Path:
    return voice.with_name(f"{voice.name}.json")
