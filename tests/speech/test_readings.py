"""English is said as a person would read it."""

import re
import unicodedata
from pathlib import Path

import pytest

from tests.speech.scripts import spoken_text, written_text


def rows(path):
    return [line.split("\t") for line in path.read_text("utf-8").splitlines()[1:]]


def words(text):
    """Case is ignored, except in the words that eSpeak spells out when they are in capitals."""
    found = re.findall(r"[\w']+", re.sub(r"\bAy\b", "eigh", text))
    return [word if word in ("US", "IT", "WHO") else word.lower() for word in found]


@pytest.mark.parametrize(("typed", "said"), rows(Path(__file__).with_name("readings.tsv")))
def test_it_is_said_in_words_and_captioned_as_typed(typed, said):
    assert words(spoken_text(typed)) == words(said)
    assert written_text(typed).replace(" | ", " ") == typed


def test_the_reference_readings(shared):
    for typed, said in rows(shared / "hard" / "readings.tsv"):
        assert words(spoken_text(typed)) == words(said)


def test_no_mathematical_or_currency_sign_goes_unsaid():
    signs = [chr(code) for code in range(0x2300) if unicodedata.category(chr(code)) in ("Sm", "Sc")]
    unsaid = [sign for sign in signs if len(re.findall("[a-z]+", spoken_text(f"7 {sign} 8"))) < 3]
    assert unsaid == ["|"]  # It is used as a separator.
