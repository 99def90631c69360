"""Scripts and transcripts are split into the same sentences."""

import pytest

from talkface.pipelines.speech.lines import Word
from talkface.pipelines.speech.text.script import split_script
from talkface.pipelines.speech.text.sentences import group_into_lines


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["Dr. Lee lives on Elm St. now.", "Is it far?", "“No.”", "J. K. Rowling wrote No. 5."]),
        ("de", ["Wir kommen am 3. Mai.", "Gut!"]),
    ],
)
def test_a_script_and_a_transcript_have_the_same_sentences(language, sentences):
    text = " ".join(sentences)
    words = [Word(f" {word}", second, second + 1) for second, word in enumerate(text.split())]
    lines = group_into_lines(words, language)
    assert [line.text for line in lines] == sentences
    assert [word for line in lines for word in line.words] == words
    script = split_script(text, language)
    assert ["".join(token.written for token in sentence.tokens).strip() for sentence in script] == sentences


def test_a_transcript_may_be_empty_or_unspaced():
    assert group_into_lines([], "en") == []
    words = [Word(text, second, second + 1) for second, text in enumerate(["你好。", "再", "见"])]
    lines = group_into_lines(words, "zh")
    assert [(line.text, line.start, line.end) for line in lines] == [("你好。", 0, 1), ("再见", 1, 3)]
