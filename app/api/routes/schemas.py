"""Builds the JSON Schema of a video's options, with the labels and examples that a form needs."""

from typing import Any

from talkface.app.defaults import WORKERS_OPTIONS, Defaults
from talkface.app.kinds import Kind
from talkface.pipelines.captions import LANGUAGES
from talkface.pipelines.options.layout import BLUR, TRANSPARENT

# These options' names would make poor labels.
TITLES = {
    "burn_captions": "Captions on the video",
    "captions": "Caption file",
    "face": "Face number",
    "fit": "Fit to the speech",
    "fps": "Frame rate",
    "keep_sound": "Keep the footage's sound",
    "language": "Spoken language",
    "max_size": "Longest side",
    "retarget": "Retargeting",
    "text": "Script",
}
# A form offers these values, where the option's type allows more than a menu should hold.
EXAMPLES = {
    "background": [BLUR, TRANSPARENT],
    "language": LANGUAGES,
    "position": ["left", "centre", "right"],
    "size": ["1280x720", "1920x1080", "720x1280", "1080x1920", "1080x1080"],
}


def options_schema(defaults: Defaults, kind: Kind) -> dict[str, Any]:
    schema = kind.options.model_json_schema()
    properties = schema["properties"]
    for name in WORKERS_OPTIONS:
        properties.pop(name, None)
    for name, value in defaults.video_values(kind).items():
        properties[name]["default"] = value
    for name, described in properties.items():
        described["title"] = TITLES.get(name, name.replace("_", " ").capitalize())
    for name, examples in EXAMPLES.items():
        properties[name]["examples"] = examples
    return schema | {"description": "A video's options. One with an `engine` is for that engine alone."}
