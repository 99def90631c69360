"""Describes each kind of video for the CLI, manifests, HTTP and workers. The speaker's file sets the kind."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from talkface.pipelines.engines import ENGINES
from talkface.pipelines.errors import OptionError
from talkface.pipelines.options.files import ANIMATE_FILES, DUB_FILES, InputFile
from talkface.pipelines.options.services import SpeechServiceOptions, TranslatorOptions
from talkface.pipelines.options.speech import VOICE_OPTIONS
from talkface.pipelines.options.video import AnimateOptions, DubOptions, VideoOptions

KindName = Literal["animate", "dub"]

# With the speaker's own file, these files and options say who speaks, and are all that `prepare` takes.
SPEAKER_FILES = ("person",)
SPEAKER_OPTIONS = ("face", "recognizer")


@dataclass(frozen=True)
class Kind:
    """Its functions are given as "module:name", so that only a process that calls one loads its libraries."""

    name: KindName
    files: tuple[InputFile, ...]  # The first one shows the speaker.
    options: type[VideoOptions]
    make: str
    check: str
    check_speaker: str  # It takes only the `speaker_files`.
    preview: str
    prepare: str | None = None  # It saves the slow first pass, which `make` then takes as `survey`.

    @property
    def speaker_files(self) -> tuple[InputFile, ...]:
        return self.files[0], *(file for file in self.files if file.name in SPEAKER_FILES)

    def parse(self, values: dict[str, Any]) -> VideoOptions:
        if foreign := sorted((OPTIONS.keys() - self.options.model_fields.keys()) & values.keys()):
            raise OptionError(f"Bad option: {foreign[0]} is not an option of {self.name}.")
        return self.options.parse(values)

    def applicable_defaults(self, defaults: Mapping[str, Any], given: Collection[str]) -> dict[str, Any]:
        """Returns those of the defaults that apply to this kind of video with the given files and options."""
        kept = {name: value for name, value in defaults.items() if name in self.options.model_fields}
        if self is DUB and kept.get("engine") in {
            name for name in ENGINES if not ENGINES[name].load_for_dubs
        }:
            del kept["engine"]
        if self is ANIMATE and "driving" not in given:
            kept.pop("recognizer", None)
        if "audio" in given:  # These name the speakers of a script.
            kept = _without(kept, ("speaker", "speaker_voice"))
        if "person" in given or "speaker" in given:
            kept.pop("face", None)
        if "background" in given:
            kept.pop("background", None)
        if "audio" in given or "script" in given:
            kept.pop("text", None)
        named = {*given, *kept}
        if "translate" not in named:
            kept = _without(kept, TranslatorOptions.model_fields)
        if named.isdisjoint({"text", "script", "translate"}):
            kept = _without(kept, (*VOICE_OPTIONS, *SpeechServiceOptions.model_fields))
        if named.isdisjoint({"captions", "burn_captions", "text", "script", "translate"}):
            kept.pop("language", None)
        return kept

    def speaker_arguments(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        names = (*(file.name for file in self.speaker_files), *SPEAKER_OPTIONS)
        return {name: arguments[name] for name in names if arguments.get(name) is not None}


def _without(values: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


ANIMATE = Kind(
    "animate",
    ANIMATE_FILES,
    AnimateOptions,
    make="talkface.pipelines.animation:animate",
    check="talkface.pipelines.animation:check",
    check_speaker="talkface.pipelines.animation:check_speaker",
    preview="talkface.pipelines.animation:preview",
)
DUB = Kind(
    "dub",
    DUB_FILES,
    DubOptions,
    make="talkface.pipelines.dubbing:dub",
    check="talkface.pipelines.dubbing:check",
    check_speaker="talkface.pipelines.dubbing:check_speaker",
    preview="talkface.pipelines.dubbing:preview",
    prepare="talkface.pipelines.dubbing:prepare",
)
KINDS = {kind.name: kind for kind in (ANIMATE, DUB)}

# These are the files of all kinds together, so none is required.
FILES = tuple({f.name: f._replace(required=False) for kind in KINDS.values() for f in kind.files}.values())
OPTIONS = {name: field for kind in KINDS.values() for name, field in kind.options.model_fields.items()}
SCRIPT_FILES = tuple(file for file in FILES if file.name in ("script", "lexicon"))  # `say` takes these.


def kind_of(given: Collection[str], naming: Literal["name", "http_name"] = "name") -> Kind:
    """Returns the kind that takes files of these names, or raises `OptionError`."""
    kinds = {getattr(kind.files[0], naming): kind for kind in KINDS.values()}
    if not (speaker := next((name for name in kinds if name in given), None)):
        raise OptionError(f"The {' or '.join(kinds)} is missing.")
    taken = {getattr(file, naming) for file in kinds[speaker].files}
    if foreign := next((name for name in given if name not in taken), None):
        raise OptionError(f"Give {speaker} or {foreign}, not both.")
    return kinds[speaker]
