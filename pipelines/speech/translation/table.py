"""Reads configs/translators.toml, which says what model translates each pair of languages."""

import tomllib
from importlib.resources import files
from typing import NamedTuple


class Pair(NamedTuple):
    model: str = ""  # This is a name in the model registry.
    repo: str = ""  # This is an Opus-MT model on the hub.
    label: str = ""  # This word chooses the language in a model that writes several.


_TABLE = tomllib.loads((files("talkface.configs") / "translators.toml").read_text("utf-8"))

PAIRS = {tuple(name.split("-")): Pair(**entry) for name, entry in _TABLE["pairs"].items()}
LANGUAGE_NAMES: dict[str, str] = _TABLE["names"]
