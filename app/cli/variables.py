"""Refuses a TALKFACE_* variable that nothing reads, since its owner believes that it is in force."""

import os
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

import typer

from talkface.pipelines.errors import OptionError
from talkface.pipelines.options.services import TRANSLATOR_KEY_VARIABLE, TTS_KEY_VARIABLE

PREFIX = "TALKFACE_"
WITHOUT_FLAGS = {
    "TALKFACE_CACHE_DIR",
    "TALKFACE_CPUS",
    "TALKFACE_SIGNING_KEY",
    TTS_KEY_VARIABLE,
    TRANSLATOR_KEY_VARIABLE,
}
# Kubernetes sets these in every pod, for each service whose name starts with ours.
_KUBERNETES = re.compile(
    r"TALKFACE_(\w+_)?(SERVICE_HOST=|SERVICE_PORT(_\w+)?=|PORT_\d+_(TCP|UDP|SCTP)\w*=|PORT=(tcp|udp|sctp)://)"
)


def drop_kubernetes_variables() -> None:
    """Removes them, as they describe a service to its clients: `TALKFACE_PORT=tcp://...` is no port."""
    for name, value in list(os.environ.items()):
        if _KUBERNETES.match(f"{name}={value}"):
            del os.environ[name]


def refuse_unknown_variables(commands: Iterable[typer.Typer]) -> None:
    """Another command's variable passes, because one environment often serves several.

    Building a command is slow, so no more are taken from `commands` once every variable is known.
    """
    given = [name for name, value in sorted(os.environ.items()) if value and name.upper().startswith(PREFIX)]
    known, remaining = set(WITHOUT_FLAGS), iter(commands)
    while not known.issuperset(given) and (command := next(remaining, None)):
        known |= known_variables(command)
    if unknown := next((name for name in given if name not in known), None):
        names = [name.removeprefix(PREFIX) for name in known]
        close = get_close_matches(unknown.upper().removeprefix(PREFIX), names, 1)
        advice = f"Did you mean {PREFIX}{close[0]}?" if close else "Unset it."
        raise OptionError(f"{unknown} is not a setting. {advice}")


def known_variables(app: typer.Typer) -> set[str]:
    return WITHOUT_FLAGS | set(_variables(typer.main.get_command(app)))


def _variables(command: Any) -> Iterator[str]:
    yield from (parameter.envvar for parameter in command.params if parameter.envvar)
    for subcommand in getattr(command, "commands", {}).values():
        yield from _variables(subcommand)
