"""Describes each kind of video for the CLI, manifests, HTTP and workers. Its first file sets the kind."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from talkface.pipelines.engines import ENGINES
from talkface.pipelines.errors import OptionError
from talkface.pipelines.media.documents import is_named_as_recording
from talkface.pipelines.options.files import ANIMATE_FILES, DUB_FILES, InputFile
from talkface.pipelines.options.presentation import PRESENT_FILES, PresentOptions
from talkface.pipelines.options.services import SpeechServiceOptions, TranslatorOptions
from talkface.pipelines.options.speech import VOICE_OPTIONS
from talkface.pipelines.options.video import AnimateOptions, DubOptions, VideoOptions

KindName = Literal["animate", "dub", "present"]

# With the speaker's own file, these files and options say who speaks, and are all that `prepare` takes.
SPEAKER_FILES = ("person",)
SPEAKER_OPTIONS = ("face", "recognizer")


@dataclass(frozen=True)
class Kind:
    """Its functions are given as "module:name", so that only a process that calls one loads its libraries."""

    name: KindName
    files: tuple[InputFile, ...]  # The first one shows the speaker, or is a presentation's source.
    options: type[VideoOptions]
    make: str
    check: str
    # Only the `SPEAKER_KINDS` have the rest.
    check_speaker: str = ""  # It takes only the `speaker_files`.
    preview: str = ""
    prepare: str | None = None  # It saves the slow first pass, which `make` then takes as `survey`.

    @property
    def speaker_files(self) -> tuple[InputFile, ...]:
        return self.files[0], *(file for file in self.files if file.name in SPEAKER_FILES)

    def parse(self, values: dict[str, Any]) -> VideoOptions:
        if foreign := sorted((OPTIONS.keys() - self.options.model_fields.keys()) & values.keys()):
            raise OptionError(f"Bad option: {foreign[0]} is not an option of {self.name}.")
        return self.options.parse(values)

    def applicable_defaults(
        self, defaults: Mapping[str, Any], options: Collection[str], files: Collection[str] = ()
    ) -> dict[str, Any]:
        """Returns those of the defaults that apply to this kind of video with the given options and files."""
        given = {*options, *files}
        kept = {name: value for name, value in defaults.items() if name in self.options.model_fields}
        if self is DUB and kept.get("engine") in {
            name for name in ENGINES if not ENGINES[name].load_for_dubs
        }:
            del kept["engine"]
        if self is PRESENT:
            kept.pop("speaker", None)  # The default names the faces of a dub.
            if kept.get("engine") in {name for name in ENGINES if not ENGINES[name].takes_motion}:
                del kept["engine"]
        if self is ANIMATE and "driving" not in given:
            kept.pop("recognizer", None)
        if "audio" in given:  # These name the speakers of a script.
            kept = _without(kept, ("speaker", "speaker_voice"))
        if "person" in given or "speaker" in given:
            kept.pop("face", None)
        if "background" in given:
            kept.pop("background", None)
        if self is not PRESENT and "background" not in files:  # A keyword or a colour has no shape to fit.
            kept.pop("background_fit", None)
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
PRESENT = Kind(
    "present",
    PRESENT_FILES,
    PresentOptions,
    make="talkface.pipelines.presentation:present",
    check="talkface.pipelines.presentation:check",
)
SPEAKER_KINDS = (ANIMATE, DUB)  # Their first file shows the speaker. Avatars, previews and rows have these.
KINDS = {kind.name: kind for kind in (*SPEAKER_KINDS, PRESENT)}
SOURCE = PRESENT.files[0]

# These are the files and options of all kinds together, so no file is required.
_FILES = {file.name: file for kind in SPEAKER_KINDS for file in kind.files}
_FILES |= {file.name: file for file in PRESENT.files if file.name not in _FILES}
FILES = tuple(file._replace(required=False) for file in _FILES.values())
OPTIONS = {
    name: field for kind in (PRESENT, *SPEAKER_KINDS) for name, field in kind.options.model_fields.items()
}
SCRIPT_FILES = tuple(file for file in FILES if file.name in ("script", "lexicon"))  # `say` takes these.


def kind_of(given: Collection[str], naming: Literal["name", "http_name"] = "name") -> Kind:
    """Returns the kind that takes files of these names, or raises `OptionError`."""
    firsts = {kind.name: getattr(kind.files[0], naming) for kind in KINDS.values()}
    kind = next((kind for kind in (PRESENT, *SPEAKER_KINDS) if firsts[kind.name] in given), None)
    if kind is None:
        raise OptionError(f"The {' or '.join(firsts[kind.name] for kind in SPEAKER_KINDS)} is missing.")
    taken = {getattr(file, naming) for file in kind.files}
    if foreign := next((name for name in given if name not in taken), None):
        raise OptionError(f"Give {firsts[kind.name]} or {foreign}, not both.")
    return kind


def given_names(values: Mapping[str, Any]) -> list[str]:
    """Returns the names of the files and options that have a value, as `applicable_defaults` takes them.

    A presentation's source counts as audio or as a script, since only a script is read by a voice.
    """
    names = [name for name, value in values.items() if value is not None]
    if not (source := values.get(SOURCE.name) or values.get(SOURCE.http_name)):
        return names
    others = [name for name in names if name != "script"]  # A presentation's script is a transcript.
    return [*others, "audio" if is_named_as_recording(str(source)) else "script"]
