"""Markdown is read as prose, and other markup is refused."""

import pytest

from talkface.pipelines.speech.text.script import ScriptError, split_script
from tests.speech.scripts import spoken_text, written_text


@pytest.mark.parametrize(
    ("typed", "prose"),
    [
        ("---\ntitle: Moon\n---\n# The *Moon* #\nIt is **big**.", "The Moon | It is big."),
        ("See [the map](https://example.com/m 'Map'). ![A moon](moon.png)", "See the map."),
        ("See [the map][m].\n\n[m]: https://example.com", "See the map."),
        ("> Run `make` ~~twice~~ once.\n\n***\n\n    Then rest.", "Run make once. | Then rest."),
        ("- [x] Halves\n* Thirds\n  + Sixths", "Halves | Thirds | Sixths"),
        ("1. Mix\n1. Bake\n\nOr\n\n7) Wait", "1. Mix | 2. Bake | Or | 7) Wait"),
        ("| Day | Rain |\n|---|---|\n| Monday | 5 mm |", "Day, Rain | Monday, 5 mm"),
        ("Fish &amp; chips, \\*fresh\\*, in `<b>`", "Fish & chips, *fresh*, in <b>"),
    ],
)
def test_markup_is_neither_said_nor_captioned(typed, prose):
    assert written_text(typed) == prose


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 and a*b*c",
        ">10 days",
        "> 5% is rare",
        "[Ann]: Hello.",
        "See [1](twice)",
        "a<b and c>d",
        "#1 in_a_row",
    ],
)
def test_plain_text_is_not_taken_for_markup(text):
    assert written_text(text) == text


def test_an_item_has_its_number_said_and_a_pause():
    assert spoken_text("1. Mix it\n2. Bake it") == "one, Mix it | two, Bake it"
    sentence, item, _ = split_script("- One. Two\n- three", "en")
    assert item.pause_seconds > 2 * sentence.pause_seconds


@pytest.mark.parametrize(
    "text",
    [
        "<speak>Hi",
        'Hi <break time="1s"/>',
        "Hi<br>you",
        "<font>Hi</font>",
        "<!-- note --> Hi",
        "<amazon:effect name='x'>Hi",
    ],
)
def test_html_and_ssml_are_refused(text):
    with pytest.raises(ScriptError, match="HTML or SSML"):
        split_script(text, "en")


def test_nesting_that_would_lose_words_is_refused():
    with pytest.raises(ScriptError, match="deep"):
        split_script("Hello\n\n" + ">" * 60 + " there", "en")
