"""Shows what a script would have a voice say, and what its captions would hold."""

from talkface.pipelines.options.speech import VoiceOptions
from talkface.pipelines.speech.text.script import split_script


def spoken_text(text, language="en", **options):
    sentences = split_script(text, language, VoiceOptions.parse(options))
    return " | ".join(" ".join(" ".join(token.spoken for token in each.tokens).split()) for each in sentences)


def written_text(text, language="en", **options):
    sentences = split_script(text, language, VoiceOptions.parse(options))
    return " | ".join("".join(token.written for token in each.tokens).strip() for each in sentences)
