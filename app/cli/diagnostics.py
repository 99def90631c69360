"""The checks of `talkface doctor`. Each imports what it examines, so that a broken library is a finding."""

import os
import subprocess
from collections.abc import Callable, Iterator
from importlib import import_module, metadata
from pathlib import Path
from typing import Literal, NamedTuple

from packaging.requirements import Requirement

from talkface.pipelines.errors import DeviceError, TalkfaceError
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.devices import choose_device
from talkface.pipelines.runtime.inference.providers import PROVIDERS
from talkface.pipelines.runtime.models import REGISTRY, find_model

Status = Literal["ok", "absent", "problem"]  # Only optional things are called absent.
Check = tuple[str, Status, str, str]  # These are the fields of a `Finding` after its area.
REINSTALL = "Reinstall talkface in a new virtual environment."
TRIAL_TEXT = "1"  # A digit is a word in every language.
TRIAL_SAMPLE_RATE = 16_000


class Finding(NamedTuple):
    area: str
    name: str
    status: Status
    detail: str
    fix: str


def examine(models: Path | None) -> Iterator[Finding]:
    checks: dict[str, Callable[[], Iterator[Check]]] = {
        "libraries": _libraries,
        "devices": _devices,
        "providers": _providers,
        "ffmpeg": _ffmpeg,
        "models": lambda: _models(models),
        "voices": lambda: _voices(models),
    }
    for area, check in checks.items():
        try:
            yield from (Finding(area, *fields) for fields in check())
        except Exception as error:  # The other areas are still worth reporting.
            yield Finding(area, area, "problem", f"{type(error).__name__}: {error}", REINSTALL)


def _version(package: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=package)), None)


def _libraries() -> Iterator[Check]:
    # These install over one another's files, and the last one wins.
    conflicts = {
        "onnxruntime": sorted({provider.package for provider in PROVIDERS.values()}),
        "cv2": [f"opencv{contrib}-python{gui}" for contrib in ("", "-contrib") for gui in ("", "-headless")],
    }
    for module, packages in conflicts.items():
        if len(installed := list(filter(_version, packages))) > 1:
            fix = f"Run `pip uninstall -y {' '.join(installed)}`, then `pip install {installed[-1]}`."
            yield module, "problem", f"{' and '.join(installed)} overwrite each other", fix
            continue
        try:
            yield module, "ok", f"{import_module(module).__version__} ({''.join(installed)})", ""
        except ImportError as error:
            fix = "Run `apt-get install libgl1 libglib2.0-0`." if "libg" in str(error).lower() else REINSTALL
            yield module, "problem", str(error), fix
    for needed in map(Requirement, metadata.requires("talkface") or []):
        if needed.marker or any(needed.name in packages for packages in conflicts.values()):
            continue
        version = _version(needed.name)
        if not version or not needed.specifier.contains(version, prereleases=True):
            detail = f"{version or 'missing'}; needs {needed}"
            yield needed.name, "problem", detail, f"Run `pip install '{needed}'`."
    yield from _cuda_versions()


def _cuda_versions() -> Iterator[Check]:
    import onnxruntime
    import torch

    yield "torch", "ok", torch.__version__, ""
    onnx_cuda, torch_cuda = getattr(onnxruntime, "cuda_version", ""), torch.version.cuda
    if onnx_cuda and torch_cuda and onnx_cuda.split(".")[0] != torch_cuda.split(".")[0]:
        fix = f"Install a PyTorch for CUDA {onnx_cuda.split('.')[0]} from https://pytorch.org/get-started."
        yield (
            "CUDA",
            "problem",
            f"ONNX Runtime is built for CUDA {onnx_cuda} and PyTorch for {torch_cuda}",
            fix,
        )


def _devices() -> Iterator[Check]:
    yield "cpu", "ok", f"{usable_cpus()} of {os.cpu_count()} usable", ""
    for device in ("cuda", "mps"):
        try:
            yield choose_device(device), "ok", "PyTorch runs on it", ""
        except DeviceError as error:
            cause, _, fix = str(error).rpartition(". ")
            # The error has a cause only if the device is there and failed its trial.
            yield device, "problem" if error.__cause__ else "absent", cause, fix


def _providers() -> Iterator[Check]:
    from talkface.pipelines.runtime.inference.provider_check import (
        is_built_in,
        provider_advice,
        provider_failure,
    )

    best = next(name for name in PROVIDERS if not provider_failure(name))
    for name in PROVIDERS:
        if cause := provider_failure(name):
            # The CUDA build always lists TensorRT, whose libraries few install.
            is_broken = is_built_in(name) and name != "tensorrt"
            yield name, "problem" if is_broken else "absent", cause, provider_advice(name)
        else:
            yield name, "ok", "runs, and is what auto takes" if name == best else "runs", ""


def _ffmpeg() -> Iterator[Check]:
    from imageio_ffmpeg import get_ffmpeg_exe

    fix = "Unset IMAGEIO_FFMPEG_EXE, and run `pip install --force-reinstall imageio-ffmpeg`."
    try:
        command = [get_ffmpeg_exe(), "-encoders"]
        listing = subprocess.run(command, capture_output=True, errors="replace", check=True, timeout=60)
    except (OSError, RuntimeError, subprocess.SubprocessError) as error:
        yield "ffmpeg", "problem", str(error), fix
        return
    if lacking := [name for name in ("libx264", "aac") if name not in listing.stdout.split()]:
        yield "ffmpeg", "problem", f"{command[0]} cannot encode {' or '.join(lacking)}", fix
    else:
        yield "ffmpeg", "ok", f"{listing.stderr.partition(' Copyright')[0]}, with libx264 and aac", ""


def _models(models: Path | None) -> Iterator[Check]:
    for name, model in REGISTRY.items():
        folder, fix = find_model(name, models), model.how_to_pull(models)
        if folder is None:
            yield name, "absent", f"not downloaded ({model.use})", fix
        elif missing := model.missing(folder):
            yield name, "problem", f"{folder} lacks {', '.join(missing)}", fix
        else:
            yield name, "ok", str(folder), ""
    import numpy as np

    from talkface.pipelines.analysis import analyze

    analyze(np.zeros((32, 32, 3), np.uint8))
    yield "builtin", "ok", "the face models load and run", ""


def _voices(models: Path | None) -> Iterator[Check]:
    """Has each Piper voice on this machine say a word, and one of Kokoro's, since they share a model."""
    from talkface.pipelines import voices
    from talkface.pipelines.options.speech import DEFAULT_VOICE, VoiceOptions

    if not voices.has_piper():
        yield "piper", "absent", "not installed, so no script can be read", "Run `pip install piper-tts`."
        return
    listed = voices.list_voices(models, offline=True)
    piper = [
        each for each in listed if each.family == "piper" and (each.downloaded or each.name == DEFAULT_VOICE)
    ]
    for voice in [*piper, next(each for each in listed if each.family == "kokoro")]:
        fix = f"Run `talkface models pull {voice.name}" + (f" --models {models}`." if models else "`.")
        if not voice.downloaded:
            yield voice.name, "absent", "not downloaded", fix
            continue
        try:
            speaker = voices.LiveVoice(VoiceOptions.parse({"voice": voice.name}), models)
            [samples] = speaker.say(TRIAL_TEXT, TRIAL_SAMPLE_RATE)
        except TalkfaceError as error:
            yield (
                voice.name,
                "problem",
                str(error),
                " ".join(getattr(error, "__notes__", ["Replace its files."])),
            )
        else:
            yield (
                (voice.name, "ok", "speaks", "")
                if samples.any()
                else (voice.name, "problem", "is silent", fix)
            )
