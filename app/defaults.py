"""The options that a server's TALKFACE_* variables set, for requests that do not give their own."""

import os
from collections.abc import Collection, Mapping
from typing import Any, TypeVar, cast

from talkface.app.kinds import ANIMATE, KINDS, OPTIONS, Kind
from talkface.pipelines.engines import ENGINES
from talkface.pipelines.errors import OptionError
from talkface.pipelines.options.faces import AnalyzeOptions, CompareOptions, EnrolOptions, IdentifyOptions
from talkface.pipelines.options.services import OPERATOR_OPTIONS
from talkface.pipelines.options.video import PortraitOptions, VideoOptions

FaceOptions = TypeVar("FaceOptions", AnalyzeOptions, CompareOptions, EnrolOptions, IdentifyOptions)
FACE_OPTIONS = (AnalyzeOptions, CompareOptions, EnrolOptions, IdentifyOptions)

WORKERS_OPTIONS = {"device", "recognizer", *OPERATOR_OPTIONS}  # These are settings of each process.
MOTION_OPTIONS = {"retarget", "fit"}  # These are an error without a driving video or keypoints.
MOTION_FILES = {"driving_video", "keypoints"}


def variables_of(options: Collection[str]) -> dict[str, str]:
    """Returns those of the options that are set in the environment, with their values."""
    found = {name: os.environ.get(f"TALKFACE_{name.upper()}", "") for name in options}
    return {name: text for name, text in found.items() if text and name not in WORKERS_OPTIONS}


class Defaults:
    """Making one raises OptionError if a variable is bad. An option that is null counts as not given."""

    def __init__(self) -> None:
        self._video = variables_of(OPTIONS)
        # TALKFACE_FACE says who speaks in a video. It must not pick who is added to a gallery.
        self._faces = {model: variables_of(model.model_fields.keys() - {"face"}) for model in FACE_OPTIONS}
        try:
            for kind in KINDS.values():
                self.video_values(kind)
            for model, values in self._faces.items():
                model.parse(values)
        except OptionError as error:
            raise OptionError(f"{error} It is set by a TALKFACE_* variable.") from None

    def video_of(self, kind: Kind, given: Mapping[str, Any], files: Collection[str]) -> VideoOptions:
        """Returns the options of a video of these files, without the defaults that do not apply to it."""
        return kind.parse(_merge(self._applicable(kind, given, files), given))

    def video(self, given: Mapping[str, Any], files: Collection[str] = MOTION_FILES) -> PortraitOptions:
        """Returns the options of a video of a portrait."""
        return cast(PortraitOptions, self.video_of(ANIMATE, given, files))

    def video_values(self, kind: Kind) -> dict[str, Any]:
        """Returns every default that can apply to this kind of video, with any engine."""
        values: dict[str, Any] = {}
        for given in [*(kind.applicable_defaults({"engine": engine}, ()) for engine in ENGINES), {}]:
            options = self.video_of(kind, given, {*MOTION_FILES, "script"})
            values |= options.model_dump(include=set(self._video), exclude_unset=True)
        return values

    def faces(self, model: type[FaceOptions], given: Mapping[str, Any]) -> FaceOptions:
        return model.parse(_merge(self._faces[model], given))

    def _applicable(self, kind: Kind, given: Mapping[str, Any], files: Collection[str]) -> dict[str, Any]:
        defaults = kind.applicable_defaults(
            self._video, [name for name in given if given[name] is not None], files
        )
        engine = given.get("engine") or defaults.get("engine") or kind.options.model_fields["engine"].default
        engines_options = {
            name: set(description.options.model_fields) for name, description in ENGINES.items()
        }
        inapplicable = set().union(*engines_options.values()) - engines_options.get(str(engine), set())
        if MOTION_FILES.isdisjoint(files):
            inapplicable |= MOTION_OPTIONS
        return {name: text for name, text in defaults.items() if name not in inapplicable}


def refuse_operator_options(given: Collection[str]) -> None:
    """Refuses a request that would choose where the server sends its text and its key."""
    if name := next((name for name in OPERATOR_OPTIONS if name in given), None):
        raise OptionError(f"Bad option: only the server's operator can set {name}.")


def _merge(defaults: Mapping[str, str], given: Mapping[str, Any]) -> dict[str, Any]:
    return {**given, **{name: text for name, text in defaults.items() if given.get(name) is None}}
