"""The options of translation."""

from talkface.pipelines.options.base import OptionSet


class TranslationOptions(OptionSet):
    pass
