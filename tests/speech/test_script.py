"""A script is read as people type it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.pipelines.errors import LimitError, UnreadableFileError
from talkface.pipelines.options.speech import escape_script
from talkface.pipelines.speech.text.script import (
    MAX_CHARACTERS,
    MAX_SENTENCE_CHARACTERS,
    ScriptError,
    read_script,
    split_script,
    spoken_length,
)
from tests.speech.scripts import spoken_text


@pytest.mark.parametrize(
    ("typed", "spoken"),
    [
        ("Dr. Lee met Ms. Poe. They left.", "Doctor Lee met Miz Poe. | They left."),
        ("Meet St. John on Elm St. Bring a coat.", "Meet Saint John on Elm Street. | Bring a coat."),
        (
            "J. K. Rowling, e.g. Book No. 5. No. Not I. Go.",
            "J K Rowling, for example Book number five. | No. | Not I. | Go.",
        ),
        ("Use 2 tbsp. of oil. then stir.", "Use two tablespoons of oil. | then stir."),
        ("“Well…” she said... It\u2019s fine—really.", "Well, she said. | It's fine, really."),
        ("Say [[h@loU]] {it} <now> (please) 😀", "Say, h at loU, it now, please,"),
        ("The \ufb01rst was 5℃", "The first was five degrees Celsius"),
        ("Fractions\nHalves and thirds", "Fractions. | Halves and thirds"),
        (
            "A line that an editor wrapped just before the name\nAnn goes on.",
            "A line that an editor wrapped just before the name Ann goes on.",
        ),
    ],
)
def test_english_has_its_stops_and_commas(typed, spoken):
    assert spoken_text(typed) == spoken


@pytest.mark.parametrize(
    ("language", "typed", "spoken"),
    [
        ("de", "Am 3. Mai zahlt Dr. Alt €5. Gut.", "Am 3. mai zahlt Dr Alt 5 Euro. | Gut."),
        ("de", "Es sind 20. Im 19. Jahrhundert nicht.", "Es sind 20. | Im 19. jahrhundert nicht."),
        ("da", "Den 3. maj er vi 20. Det er godt.", "Den 3. maj er vi 20. | Det er godt."),
        ("ka", "გამარჯობა. როგორ ხარ? კარგად.", "გამარჯობა. | როგორ ხარ? | კარგად."),
        (
            "es",
            "Hace -3 °C, <5% y ~10.",
            "Hace menos 3 grados Celsius, menos de 5 por ciento y aproximadamente 10.",
        ),
        ("fr", "De 5-10 €, soit 2*3 = 6.", "De 5 à 10 euros, soit 2 fois 3 égale 6."),
        ("und", "It is -3, <5% or $5. 你", "It is -3, <5% or $5. | 你"),
    ],
)
def test_other_languages_keep_their_stops_and_signs(language, typed, spoken):
    assert spoken_text(typed, language) == spoken


@pytest.mark.parametrize("sign", ["-3", "\u22123", "<3", "~3", "±3", "3\u00d73", "3 ₹"])
def test_a_sign_that_a_voice_would_drop_is_refused(sign):
    with pytest.raises(ScriptError, match="Write it as a word"):
        split_script(f"Se on {sign}.", "fi")


@pytest.mark.parametrize("language", ["en", "de"])
@pytest.mark.parametrize("word", ["777,777,777 ", "7", "≥", "BBC "])
def test_the_cap_on_a_sentence_counts_what_is_said(word, language):
    sentences = split_script(word * 60, language)
    lengths = [spoken_length(" ".join(token.spoken for token in each.tokens)) for each in sentences]
    assert len(sentences) > 1 and max(lengths) <= MAX_SENTENCE_CHARACTERS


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


@given(st.text("aZ é019 .,:$£€/-[]<>{}*_#~`&\\…“'\n", max_size=400), st.sampled_from(["en", "de"]))
def test_any_text_keeps_its_spelling_and_holds_no_phoneme_markup(text, language):
    text = "A " + " ".join(text.split()) + " " + "word " * 60
    sentences = split_script(escape_script(text), language)
    tokens = [token for sentence in sentences for token in sentence.tokens]
    assert "".join(token.written for token in tokens).split() == text.split()
    assert not any("[" in token.spoken or "<" in token.spoken for token in tokens)
    assert all(
        sum(len(token.spoken) for token in each.tokens) <= MAX_SENTENCE_CHARACTERS for each in sentences
    )
