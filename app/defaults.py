"""The options that a server's TALKFACE_* variables set, for requests that do not give their own."""

import os
from collections.abc import Collection, Mapping
from typing import Any, TypeVar, cast

from talkface.app.kinds import ANIMATE, KINDS, OPTIONS, Kind, VideoOptions
from talkface.pipelines.engines import ENGINES
from talkface.pipelines.errors import OptionError
from talkface.pipelines.options.faces import AnalyzeOptions, CompareOptions, EnrolOptions, IdentifyOptions
from talkface.pipelines.options.video import PortraitOptions

FaceOptions = TypeVar("FaceOptions", AnalyzeOptions, CompareOptions, EnrolOptions, IdentifyOptions)
FACE_OPTIONS = (AnalyzeOptions, CompareOptions, EnrolOptions, IdentifyOptions)

WORKERS_OPTIONS = {"device", "recognizer"}  # each worker chooses its own
MOTION_OPTIONS = {"retarget", "fit"}  # without a driving video or keypoints, these are an error
MOTION_FILES = {"driving_video", "keypoints"}


def variables_of(options: Collection[str]) -> dict[str, str]:
    """The options that are set in the environment."""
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
        """The options of a video of these files. A default that is for another kind of video is left out."""
        return kind.parse(_merge(self._fitting(kind, given, files), given))

    def video(self, given: Mapping[str, Any], files: Collection[str] = MOTION_FILES) -> PortraitOptions:
        """Of a portrait."""
        return cast(PortraitOptions, self.video_of(ANIMATE, given, files))

    def video_values(self, kind: Kind) -> dict[str, Any]:
        """Those of every engine."""
        values: dict[str, Any] = {}
        for given in [*(kind.fitting({"engine": engine}, ()) for engine in ENGINES), {}]:
            chosen = self.video_of(kind, given, {*MOTION_FILES, "script"})
            values |= chosen.model_dump(include=set(self._video), exclude_unset=True)
        return values

    def faces(self, model: type[FaceOptions], given: Mapping[str, Any]) -> FaceOptions:
        return model.parse(_merge(self._faces[model], given))

    def _fitting(self, kind: Kind, given: Mapping[str, Any], files: Collection[str]) -> dict[str, Any]:
        defaults = kind.fitting(self._video, [*files, *(name for name in given if given[name] is not None)])
        engine = given.get("engine") or defaults.get("engine") or kind.options.model_fields["engine"].default
        engines_options = {name: set(about.options.model_fields) for name, about in ENGINES.items()}
        unfit = set().union(*engines_options.values()) - engines_options.get(str(engine), set())
        if MOTION_FILES.isdisjoint(files):
            unfit |= MOTION_OPTIONS
        return {name: text for name, text in defaults.items() if name not in unfit}


def _merge(defaults: Mapping[str, str], given: Mapping[str, Any]) -> dict[str, Any]:
    return {**given, **{name: text for name, text in defaults.items() if given.get(name) is None}}
