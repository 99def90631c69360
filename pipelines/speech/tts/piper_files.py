"""Finds Piper's voices by name in the models folder, or downloads them from the Hugging Face hub."""

import json
import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from talkface.pipelines.errors import ModelError, OptionError, os_errors_as
from talkface.pipelines.options.speech import DEFAULT_VOICE, without_region
from talkface.pipelines.runtime.models import download, find_cached, hub_caches
from talkface.pipelines.speech.tts.voice import VoiceError, VoiceInfo, fetch_error

REPO = "rhasspy/piper-voices"
CATALOGUE = "voices.json"
REVISION = "787e2bde51f316fdd6727dbe37b765f37c766413"
HUB_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")
# Piper's catalogue does not give a speaker's sex, so it is known only for these.
FEMALE_SPEAKERS = {"ljspeech", "cori", "siwis", "aegis_female", "hfc_female", "southern_english_female"}
MALE_SPEAKERS = {"john", "thorsten", "thorsten_emotional", "hfc_male", "northern_english_male"}


def catalogue() -> dict[str, Any]:
    """Returns the hub's entry for each voice, by name. A copy is kept for use offline."""
    path = download(REPO, REVISION, CATALOGUE, "Check the connection.")
    return json.loads(path.read_bytes())


def describe_voices(models: Path | None = None, offline: bool = False) -> list[VoiceInfo]:
    """Returns the voices on this machine, and those of the hub if it is asked and answers."""
    entries = {}
    with suppress(ModelError):
        entries = {} if offline else catalogue()
    local = [*models.glob("*.onnx.json"), *models.glob("*/*.onnx.json")] if models else []
    here = {path.name.removesuffix(".onnx.json") for path in [*local, *_downloaded("**/*.onnx.json")]}
    return [
        _describe(name, entries.get(name), find_voice(name, models) if name in here else None)
        for name in sorted({DEFAULT_VOICE, *here, *entries})
    ]


def _describe(name: str, entry: dict[str, Any] | None, path: Path | None) -> VoiceInfo:
    locale, label, speaker = None, name, name
    if parts := HUB_NAME.fullmatch(name):
        locale, _, speaker, quality = parts.groups()
        label = f"{speaker.title()} ({quality} quality)".replace("_", " ")
    elif path:
        with suppress(VoiceError):  # A damaged voice is listed, and says what is wrong when it is used.
            locale = _read_locale(path)
    return VoiceInfo(
        name,
        label,
        locale,
        sex="female" if speaker in FEMALE_SPEAKERS else "male" if speaker in MALE_SPEAKERS else None,
        family="piper",
        group=entry["language"]["name_english"] if entry else "Piper" if parts else "in the models folder",
        downloaded=bool(path),
        megabytes=round(download_bytes(entry) / 1e6) if entry else None,
    )


def find_voice(name: str, models: Path | None = None) -> Path | None:
    """Returns the voice's .onnx file, if this machine has it with its settings beside it."""
    candidates = [folder / f"{name}.onnx" for folder in (models / name, models)] if models else []
    if HUB_NAME.fullmatch(name):
        candidates += _downloaded(hub_file(name))
    return next((path for path in candidates if path.is_file() and _settings_path(path).is_file()), None)


def voice_language(name: str, models: Path | None = None) -> str:
    """Returns the voice's language without its region, and without downloading the voice.

    Raises `OptionError` if there is no such voice.
    """
    if not (path := find_voice(name, models)):
        _check_name(name)
        return without_region(name)
    return without_region(_read_locale(path))


def _read_locale(path: Path) -> str:
    try:
        settings = json.loads(_settings_path(path).read_bytes())
        return (settings.get("language", {}).get("code") or settings["espeak"]["voice"]).replace("-", "_")
    except (OSError, ValueError, KeyError, AttributeError):
        raise VoiceError(f"{_settings_path(path).name} does not hold a Piper voice's settings.") from None


def downloaded_bytes() -> int:
    """Returns the size of all the voices in the hub's caches."""
    return sum(path.stat().st_size for path in {path.resolve() for path in _downloaded("**/*.onnx")})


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
        return [download(REPO, REVISION, hub_file(name) + end, advice, folder) for end in (".json", "")]
    except ModelError as cause:
        raise fetch_error(name, cause) from cause


def _downloaded(pattern: str) -> list[Path]:
    """Returns the matching files in the hub's caches: those of the pinned revision, then any others."""
    snapshots = [
        snapshot
        for cache in hub_caches()
        for snapshot in cache.glob(f"models--{REPO.replace('/', '--')}/snapshots/*")
    ]
    snapshots.sort(key=lambda snapshot: snapshot.name != REVISION)
    return [path for snapshot in snapshots for path in snapshot.glob(pattern) if path.is_file()]


def download_bytes(entry: dict[str, Any]) -> int:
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


def hub_file(name: str) -> str:
    """Returns the path of a voice's network in the hub's repository."""
    return HUB_NAME.sub(rf"\2/\1/\3/\4/{name}.onnx", name)


def _settings_path(voice: Path) -> Path:
    return voice.with_name(f"{voice.name}.json")
