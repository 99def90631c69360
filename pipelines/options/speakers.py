"""The options of who says each line of a dub."""

from talkface.pipelines.options.base import OptionSet


class SpeakerOptions(OptionSet):
    pass
