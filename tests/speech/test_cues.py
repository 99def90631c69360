"""Captions' lines, times and files."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.pipelines.compose.lettering import Font, FontError, burn
from talkface.pipelines.errors import UnreadableFileError
from talkface.pipelines.speech.cues import Cue, as_text, make_cues, read_vtt
from talkface.pipelines.speech.recording import Word


def timed(texts, seconds=0.3):
    return [Word(f" {text}", index * seconds, (index + 1) * seconds) for index, text in enumerate(texts)]


def test_cues_break_at_sentences_and_phrases():
    text = (
        "Ask Dr. Lee. When the tide goes out in the early evening, the birds come down to the shore "
        "and feed on the worms that live in the mud."
    )
    assert [cue.lines for cue in make_cues(timed(text.split()), 60)] == [
        ("Ask Dr. Lee.",),
        ("When the tide goes out", "in the early evening,"),
        ("the birds come down to the shore and feed", "on the worms that live in the mud."),
    ]


@given(st.lists(st.text("abA.,<&>{-", min_size=1, max_size=14), max_size=80), st.floats(0.05, 2))
def test_every_word_is_shown_while_it_is_said_in_short_lines(texts, seconds):
    words = timed(texts, seconds)
    cues = make_cues(words, len(words) * seconds)
    showing = [(text, cue) for cue in cues for text in " ".join(cue.lines).split()]
    assert [text for text, _ in showing] == texts
    assert all(cue.start <= word.start and word.end <= cue.end for word, (_, cue) in zip(words, showing))
    assert all(len(cue.lines) <= 2 and max(map(len, cue.lines)) <= 42 for cue in cues)
    assert all(cue.end <= following.start for cue, following in pairwise(cues))
    assert as_text(read_vtt(as_text(cues, "vtt")), "srt") == as_text(cues, "srt")


def test_a_cue_stays_until_the_next_unless_there_is_a_pause():
    words = [Word(" One.", 0, 1), Word(" Two.", 1.35, 2.5), Word(" Three.", 5, 5.2)]
    assert [(cue.start, cue.end) for cue in make_cues(words, 9)] == [(0, 1.35), (1.35, 2.8), (5, 6)]


def test_markup_stays_text():
    cues = [Cue(3599.9996, 3601.5, ("<i>a</i> & {\\an8}", "1 < 2 {b}"))]
    assert as_text(cues, "vtt") == (
        "WEBVTT\n\n01:00:00.000 --> 01:00:01.500\n&lt;i&gt;a&lt;/i&gt; &amp; {\\an8}\n1 &lt; 2 {b}\n\n"
    )
    assert as_text(cues, "srt") == (
        "1\n01:00:00,000 --> 01:00:01,500\n<\u2060i>a<\u2060/i> & {\u2060\\an8}\n1 < 2 {b}\n\n"
    )


@pytest.mark.parametrize("shape", [(360, 640, 3), (640, 200, 4)])
def test_a_cue_is_drawn_whole_and_only_in_its_time(shape):
    frames = [np.zeros(shape, np.uint8) for _ in range(3)]
    before, during, after = burn(frames, [0, 1, 2], [Cue(1, 2, ("W" * 42, "{<b>}"))], Font(None))
    rows, columns = np.nonzero(during.min(axis=2) > 128)  # white, and opaque if there is alpha
    assert not before.any() and not after.any()
    assert shape[0] * 0.75 < rows.min() and columns.min() > 0 and columns.max() < shape[1] - 1


def test_a_font_must_have_the_characters(examples):
    Font(None).check("Café, Привет, “π”…")
    with pytest.raises(FontError, match=r"lacks 你.*Give a font"):
        Font(None).check("Hello 你")
    with pytest.raises(UnreadableFileError, match="font"):
        Font(examples / "speech.wav")
