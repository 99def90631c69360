"""A script is read as people type it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.pipelines.errors import LimitError, UnreadableFileError
from talkface.pipelines.speech.text.script import (
    MAX_CHARACTERS,
    MAX_SENTENCE_CHARACTERS,
    ScriptError,
    read_script,
    split_script,
)


def spoken_text(text, language="en"):
    sentences = (" ".join(token.spoken for token in each.tokens) for each in split_script(text, language))
    return " | ".join(" ".join(sentence.split()) for sentence in sentences)


@pytest.mark.parametrize(
    ("typed", "spoken"),
    [
        ("Dr. Lee met Ms. Poe. They left.", "Doctor Lee met Miz Poe. | They left."),
        ("Meet St. John on Elm St. today.", "Meet Saint John on Elm Street today."),
        (
            "J. K. Rowling, e.g. Book No. 5. No. Not I. Go.",
            "J K Rowling, for example Book number 5. | No. | Not I. | Go.",
        ),
        ("It is $12.50, or £1.", "It is 12 dollars and 50 cents, or 1 pound."),
        ("$0.99 $.50 $1,200 20€", "99 cents 50 cents 1,200 dollars 20 euros"),
        (
            "$2.5 million, $3bn, $5-$10, $9/month",
            "2.5 million dollars, 3 billion dollars, 5 dollars to 10 dollars, 9 dollars per month",
        ),
        ("At 3:05 p.m. or 9am. Or 10:00.", "At 3 oh 5 pee em or 9 eigh em. | Or 10 o'clock."),
        ("On Jan. 2, 1999 or 21 May 2005", "On January 2nd, 19 99 or the 21st of May 2005"),
        ("2024-03-05 25/12/2024 3/4/2024", "March 5th, 20 24 December 25th, 20 24 3, 4, 20 24"),
        ("It is 20°C, -5, 3.14 or 12% of 5 km", "It is 20 degrees Celsius, -5, 3.14 or 12% of 5 kilometres"),
        ("“Well…” she said... It\u2019s fine—really.", "Well, she said. | It's fine, really."),
        ("Say [[h@loU]] {it} *now* (please) 😀", "Say, h@loU, it now, please,"),
        ("The \ufb01rst was 5℃", "The first was 5 degrees Celsius"),
        (
            "I got an A. Then x² \u00d7 ½ was €2,50",
            "I got an eigh. | Then x squared \u00d7 ½ was 2 euros and 50 cents",
        ),
        ("So 2 < 3 and <b>this</b>", "So 2 less than 3 and b this /b"),
        ("Fractions\n- Halves\n- Thirds", "Fractions. | Halves. | Thirds"),
        (
            "A line that an editor wrapped just before the name\nAnn goes on.",
            "A line that an editor wrapped just before the name Ann goes on.",
        ),
    ],
)
def test_english_is_spelt_out(typed, spoken):
    assert spoken_text(typed) == spoken


def test_other_languages_keep_their_own_numbers():
    assert spoken_text("Am 3. Mai zahlt Dr. Alt €5. Gut.", "de") == "Am 3 Mai zahlt Dr Alt 5 €. | Gut."


def test_a_blank_line_is_a_longer_pause():
    first, second, _ = split_script("One. Two.\r\n \r\nThree.", "en")
    assert second.pause_seconds > first.pause_seconds + 0.5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_in_the_usual_encodings(encoding, tmp_path):
    text = "The “café” costs £5…\r\n\r\nThanks."
    (path := tmp_path / "script.txt").write_bytes(text.encode(encoding))
    assert split_script(read_script(path), "en") == split_script(text.replace("\r", ""), "en")


@pytest.mark.parametrize("content", [b"{\\rtf1\\ansi Hello}", b"PK\x03\x04\x00\x00word/"])
def test_a_word_processors_file_is_refused(content, tmp_path):
    (path := tmp_path / "script.txt").write_bytes(content)
    with pytest.raises(UnreadableFileError, match="not plain text"):
        read_script(path)


@pytest.mark.parametrize("text", ["", " \n", "...", "[ ] — ?!", "\ufeff", "😀"])
def test_nothing_to_say_is_refused(text):
    with pytest.raises(ScriptError, match="nothing to say"):
        split_script(text, "en")


def test_writing_that_the_voice_cannot_read_is_refused():
    with pytest.raises(ScriptError, match=r"你好.* line 2.*another voice"):
        split_script("Hello, π.\n你好", "en")
    assert spoken_text("你好。再见", "zh") == "你 好。 | 再 见"


def test_text_in_a_wrong_encoding_is_refused():
    with pytest.raises(ScriptError, match="UTF-8"):
        split_script(b"caf\xe9".decode(errors="surrogateescape"), "en")


def test_a_script_over_the_limit_is_refused():
    with pytest.raises(LimitError, match="100,000"):
        split_script("a" * (MAX_CHARACTERS + 1), "en")


@given(st.text("aZ é019 .,:$£€/-[]<>{}…“'\n", max_size=400), st.sampled_from(["en", "de"]))
def test_any_text_keeps_its_spelling_and_holds_no_phoneme_markup(text, language):
    text = "A " + " ".join(text.split()) + " " + "word " * 60
    sentences = split_script(text, language)
    tokens = [token for sentence in sentences for token in sentence.tokens]
    assert "".join(token.written for token in tokens).split() == text.split()
    assert not any("[" in token.spoken or "<" in token.spoken for token in tokens)
    assert all(
        sum(len(token.spoken) for token in each.tokens) <= MAX_SENTENCE_CHARACTERS for each in sentences
    )
