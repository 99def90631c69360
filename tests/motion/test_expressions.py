"""A script's tags and the expression option become eased weights in the motion."""

from dataclasses import replace

import numpy as np
import pytest

from talkface.pipelines.motion.expressions import ExpressionEasing
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.speech.lines import Line, Word, expression_changes
from talkface.pipelines.speech.text.script import expression_alone, split_script
from tests.speech.scripts import spoken_text, written_text


def changes_in(text):
    """Returns the script's changes of expression, if word n starts at 10 n seconds and lasts for one."""
    lines, count = [], 0
    for sentence in split_script(text, "en"):
        words = [Word(t.written, 10 * n, 10 * n + 1) for n, t in enumerate(sentence.tokens, count)]
        lines.append(replace(Line.from_words(words), expressions=sentence.expressions))
        count += len(words)
    return expression_changes(lines)


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("[Happy]One [ serious ] two. [neutral] Three.", [(0, "happy"), (10, "serious"), (20, "neutral")]),
        ("One. [happy] [pause 2s] Two. [pause 2s] [serious] Three.", [(8, "happy"), (20, "serious")]),
        (
            "One.\n\n[concerned]\n\nTwo. [happy] [pause 1s] [neutral]",
            [(10, "concerned"), (11, "happy"), (12, "neutral")],
        ),
        ("One.\n\n[happy] ...\n\nTwo.", [(10, "happy")]),
        ("One \\[happy] `[serious]`", []),
    ],
)
def test_a_tag_takes_effect_where_it_is_written(text, changes):
    assert changes_in(text) == changes


def test_a_tag_changes_nothing_that_is_said_or_captioned():
    tagged, plain = "It costs $5 [happy] million[serious]. [neutral]\n\nYes.", "It costs $5 million.\n\nYes."
    assert (spoken_text(tagged), written_text(tagged)) == (spoken_text(plain), written_text(plain))
    pauses = [[each.pause_seconds for each in split_script(text, "en")] for text in (tagged, plain)]
    assert pauses[0] == pauses[1]


def test_a_text_may_be_only_an_expression():
    texts = "[serious] [happy]", "[happy] Hi", "[happy] [pause]", ""
    assert [expression_alone(text) for text in texts] == ["happy", None, None, None]


def test_changes_ease_and_settle_however_the_frames_are_divided():
    def weights(*counts):
        ease = ExpressionEasing(25, "serious", [(1, "happy"), (3, "concerned"), (3.1, "neutral")])
        return Motion.join([ease(Motion.at_rest(count)) for count in counts]).expression.weights

    whole = weights(125)
    np.testing.assert_array_equal(whole, weights(0, *[1] * 70, 55))
    np.testing.assert_array_equal(whole[[0, 15, 35, 65, 90]], [[0, 1, 0]] * 2 + [[1, 0, 0]] * 2 + [[0, 0, 0]])
    assert np.abs(np.diff(whole, axis=0)).max() < 0.16
    assert whole.min() >= 0 and whole.sum(1).max() <= 1.0001


def test_a_live_change_starts_on_the_next_frame_and_replaces_a_drivers_smile():
    ease, driven = ExpressionEasing(25), Motion.at_rest(25)
    driven.expression.weights[:, 0] = 0.5
    np.testing.assert_array_equal(ease(driven).expression.weights, driven.expression.weights)
    ease.set("serious")
    weights = ease(driven).expression.weights
    assert 0 < weights[0, 1] < 0.05
    np.testing.assert_array_equal(weights[-1], [0, 1, 0])
