"""Checks which execution providers really run.

ONNX Runtime lists the providers that were built in, not those that load. Each is tried in a process of its
own, because a broken driver may crash or hang, and because the cause of a failure is only ever printed.
"""

import logging
import os
import re
import subprocess
import sys
from functools import cache

import numpy as np
import onnxruntime as ort

from talkface.pipelines.errors import DeviceError, OptionError, TalkfaceError
from talkface.pipelines.runtime.inference.providers import MIGRAPHX_UNTIMED, PROVIDERS
from talkface.pipelines.runtime.inference.sessions import Runtime
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

TIMEOUT_SECONDS = 180  # This is in seconds. The trial may have to be compiled.
log = logging.getLogger(__name__)


@cache
def choose_provider(name: str) -> str:
    """Returns the named provider if it runs, and raises if it does not.

    For "auto", it returns the best one that runs, and warns of each installed one that does not.
    """
    if name != "auto":
        if name not in PROVIDERS:
            raise OptionError(f"There is no provider {name!r}. Choose auto, {', '.join(PROVIDERS)}.")
        if cause := provider_failure(name):
            raise DeviceError(f"The {name} provider cannot run: {cause}. {provider_advice(name)}")
        return name
    for candidate in PROVIDERS:
        if not (cause := provider_failure(candidate)):
            break
        if is_built_in(candidate):
            log.warning("Not using the %s provider: %s. %s", candidate, cause, provider_advice(candidate))
    return candidate


def is_built_in(name: str) -> bool:
    return PROVIDERS[name].runtime_name in ort.get_available_providers()


@cache
def provider_failure(name: str) -> str | None:
    """Returns why the provider does not run, or None if it does."""
    if not is_built_in(name):
        return "it is not in this build of ONNX Runtime"
    if name == "cpu":
        return None
    command = [sys.executable, "-P", "-m", __name__, name]
    try:
        trial = subprocess.run(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"a trial run did not finish in {TIMEOUT_SECONDS} s"
    return _cause(trial.stdout, trial.returncode) if trial.returncode else None


def provider_advice(name: str) -> str:
    """Returns sentences that say what to install so that the provider runs."""
    provider = PROVIDERS[name]
    if is_built_in(name) or provider.package == "onnxruntime":
        return f"It needs {provider.needs}."
    return (
        f"Run `pip uninstall -y onnxruntime {provider.package}`, then `pip install {provider.package}`. "
        f"It also needs {provider.needs}."
    )


def _cause(output: str, status: int) -> str:
    """Returns the line of a trial's output that names the fault, without colour codes and C++ signatures."""
    lines = re.sub(r"\x1b\[[0-9;]*m", "", output).strip().splitlines()
    for pattern in (
        r"\S+: cannot open shared object file",
        r"CUD\w+ failure \d+: [^;]+",
        r"depends on .+ missing",
    ):
        if match := re.search(pattern, "\n".join(lines)):
            return match[0].strip()
    return lines[-1].rstrip(".") if lines and status == 1 else f"a trial run crashed with status {status}"


if __name__ == "__main__":
    os.environ[MIGRAPHX_UNTIMED] = "1"
    try:
        session = Runtime(sys.argv[1], fast_start=True).open(
            BUNDLED_MODELS / "faces/yunet.onnx", {"N": 1, "H": 64, "W": 64}
        )
    except TalkfaceError as error:
        sys.exit(str(error))
    session.run(None, {"input": np.zeros((1, 3, 64, 64), np.float32)})  # A missing cuDNN shows only now.
