"""Builds the JSON Schemas of a request's options. A video's has the labels and examples of a form."""

from collections.abc import Mapping
from typing import Any

from talkface.app.defaults import WORKERS_OPTIONS, Defaults
from talkface.app.kinds import Kind
from talkface.pipelines.captions import LANGUAGES
from talkface.pipelines.options.base import OptionSet
from talkface.pipelines.options.layout import BLUR, TRANSPARENT

# These options' names would make poor labels.
TITLES = {
    "burn_captions": "Captions on the video",
    "captions": "Caption file",
    "end": "To",
    "face": "Face number",
    "fit": "Fit to the speech",
    "fps": "Frame rate",
    "keep_music": "Keep the footage's music",
    "keep_sound": "Keep the footage's sound",
    "language": "Spoken language",
    "max_size": "Longest side",
    "retarget": "Retargeting",
    "speaker": "Speakers' faces",
    "speaker_voice": "Speakers' voices",
    "start": "From",
    "text": "Script",
    "translate": "Translate into",
}
# A form offers these values, where the option's type allows more than a menu should hold.
EXAMPLES = {
    "background": [BLUR, TRANSPARENT],
    "language": LANGUAGES,
    "position": ["left", "centre", "right", "top-left", "top-right", "bottom-left", "bottom-right"],
    "size": ["1280x720", "1920x1080", "720x1280", "1080x1920", "1080x1080"],
}


def request_schema(model: type[OptionSet], defaults: Mapping[str, Any] = {}) -> dict[str, Any]:
    """Returns the JSON Schema of the options that a request may give, with this server's defaults."""
    schema = model.model_json_schema()
    for name in WORKERS_OPTIONS:
        schema["properties"].pop(name, None)
    for name, value in defaults.items():
        schema["properties"][name]["default"] = value
    return schema


def options_schema(defaults: Defaults, kind: Kind) -> dict[str, Any]:
    schema = request_schema(kind.options, defaults.video_values(kind))
    properties = schema["properties"]
    for name, described in properties.items():
        described["title"] = TITLES.get(name, name.replace("_", " ").capitalize())
    for name, examples in EXAMPLES.items():
        properties[name]["examples"] = examples
    return schema | {"description": "A video's options. One with an `engine` is for that engine alone."}
