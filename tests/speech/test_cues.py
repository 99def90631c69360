"""Captions' lines, times and files."""

from itertools import accumulate, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.pipelines.animation import check
from talkface.pipelines.compose.text_rendering import Font, FontError, burn_cues
from talkface.pipelines.errors import UnreadableFileError
from talkface.pipelines.speech.lines import Line, Word
from talkface.pipelines.speech.subtitles.cues import make_cues
from talkface.pipelines.speech.subtitles.files import format_subtitles, read_vtt
from talkface.pipelines.speech.text.script import split_script
from talkface.pipelines.speech.text.sentences import group_into_lines
from tests.speech.fonts import damaged_font


def cues_of(words, seconds):
    return make_cues(group_into_lines(words, "en"), seconds)


def rows(cue):
    return tuple(cue.text.split("\n"))


def timed(texts, seconds=0.3):
    return [Word(f" {text}", index * seconds, (index + 1) * seconds) for index, text in enumerate(texts)]


def test_cues_break_at_sentences_and_phrases():
    text = (
        "Ask Dr. Lee. When the tide goes out in the early evening, the birds come down to the shore "
        "and feed on the worms that live in the mud."
    )
    assert [rows(cue) for cue in cues_of(timed(text.split()), 60)] == [
        ("Ask Dr. Lee.",),
        ("When the tide goes out", "in the early evening,"),
        ("the birds come down to the shore and feed", "on the worms that live in the mud."),
    ]


@given(st.lists(st.text("abA.,<&>{-", min_size=1, max_size=14), min_size=1, max_size=80), st.floats(0.05, 2))
def test_every_word_is_shown_while_it_is_said_in_short_lines(texts, seconds):
    words = timed(texts, seconds)
    cues = cues_of(words, len(words) * seconds)
    showing = [(text, cue) for cue in cues for text in " ".join(rows(cue)).split()]
    assert [text for text, _ in showing] == texts
    assert all(cue.start <= word.start and word.end <= cue.end for word, (_, cue) in zip(words, showing))
    assert all(len(rows(cue)) <= 2 and max(map(len, rows(cue))) <= 42 for cue in cues)
    assert all(cue.end <= following.start for cue, following in pairwise(cues))
    assert format_subtitles(read_vtt(format_subtitles(cues, "vtt")), "srt") == format_subtitles(cues, "srt")


def test_a_cue_stays_until_the_next_unless_there_is_a_pause():
    words = [Word(" One.", 0, 1), Word(" Two.", 1.35, 2.5), Word(" Three.", 5, 5.2)]
    assert [(cue.start, cue.end) for cue in cues_of(words, 9)] == [(0, 1.35), (1.35, 2.8), (5, 6)]


def test_markup_stays_text():
    cues = [Line("<i>a</i> & {\\an8}\n1 < 2 {b}", 3599.9996, 3601.5)]
    assert format_subtitles(cues, "vtt") == (
        "WEBVTT\n\n1\n01:00:00.000 --> 01:00:01.500\n&lt;i&gt;a&lt;/i&gt; &amp; {\\an8}\n1 &lt; 2 {b}\n\n"
    )
    assert format_subtitles(cues, "srt") == (
        "1\n01:00:00,000 --> 01:00:01,500\n<\u2060i>a<\u2060/i> & {\u2060\\an8}\n1 < 2 {b}\n\n"
    )


@pytest.mark.parametrize("shape", [(360, 640, 3), (640, 200, 4)])
def test_a_cue_is_drawn_whole_and_only_in_its_time(shape):
    frames = [np.zeros(shape, np.uint8) for _ in range(3)]
    before, during, after = burn_cues(frames, [0, 1, 2], [Line("W" * 42 + "\n{<b>}", 1, 2)], Font(None))
    ys, xs = np.nonzero(during.min(axis=2) > 128)  # These are white, and opaque if there is alpha.
    assert not before.any() and not after.any()
    assert shape[0] * 0.75 < ys.min() and xs.min() > 0 and xs.max() < shape[1] - 1


def test_a_font_must_have_the_characters(examples):
    Font(None).check("Café, Привет, “π”…")
    with pytest.raises(FontError, match=r"lacks 你.*Give a font"):
        Font(None).check("Hello 你")
    with pytest.raises(UnreadableFileError, match="font"):
        Font(examples / "speech.wav")


@pytest.mark.parametrize("text", [r"C:\new\home\Now", r"{\p1} drawn", r"{a \p1}b", "{name}", "12"])
@pytest.mark.parametrize("kind", ["srt", "vtt"])
def test_backslashes_and_braces_are_written_as_typed(text, kind):
    written = format_subtitles([Line(f"First\n{text}", 0, 1)], kind)
    assert written.replace("\u2060", "").endswith(f"\nFirst\n{text}\n\n")


def test_stored_captions_without_cue_numbers_are_read():
    stored = (
        "WEBVTT\n\n00:00:00.000 --> 00:00:01.500\nRoom\n12\n\n00:00:02.000 --> 00:00:03.000\n&lt;b&gt;\n\n"
    )
    assert read_vtt(stored) == [Line("Room\n12", 0, 1.5), Line("<b>", 2, 3)]


@pytest.mark.parametrize("text", [r"C:\New\home", r"{\an8} {name}", "From 01:23.45 to 01:19.80", "12"])
def test_stored_captions_come_back_with_exactly_their_text(text):
    assert read_vtt(f"WEBVTT\n\n00:00:00.000 --> 00:00:01.000\n{text}\n\n") == [Line(text, 0, 1)]


@pytest.mark.parametrize(
    ("text", "first_word_is_on_the_right"),
    [
        ("ẤẤẤ הוא טלפון טוב", True),
        ("ẤẤẤ شركة كبيرة جدا", True),
        ("ẤẤẤ is how they say שלום", False),
    ],
)
def test_a_line_runs_in_the_direction_of_its_language(text, first_word_is_on_the_right):
    # The first word is Latin letters that are taller than all the others, so it can be found.
    (cue,) = cues_of(timed(text.split()), 9)
    (frame,) = burn_cues([np.zeros((720, 1280, 3), np.uint8)], [0], [cue], Font(None))
    ys, xs = np.nonzero(frame.min(axis=2) > 128)
    assert (xs[ys == ys.min()].mean() > 640) == first_word_is_on_the_right


def test_the_direction_is_that_of_the_captions_and_is_marked_only_where_needed():
    hebrew = "זה משפט ארוך בעברית פשוטה. Visual Studio Code טוב."
    assert [rows(cue)[0][0] for cue in cues_of(timed(hebrew.split()), 9)] == ["ז", "\u200f"]
    (english,) = cues_of(timed(["שלום", "is", "a", "greeting."]), 9)
    assert rows(english) == ("\u200e" + "שלום is a greeting.",)


@pytest.mark.parametrize(
    ("language", "spaced"),
    [
        ("ja", "新しい コンピューターの 使い方に ついて 大学の 研究者が わかりやすく 説明します。"),
        ("th", "วัน นี้ เรา จะ มา เรียน รู้ เกี่ยว กับ ประวัติศาสตร์ ของ ประเทศ ไทย และ วัฒนธรรม ที่ น่า สนใจ"),
    ],
)
def test_unspaced_writing_breaks_between_words(language, spaced):
    text = spaced.replace(" ", "")
    pieces = [token.written for sentence in split_script(text, language) for token in sentence.tokens]
    words = [Word(piece, index * 0.1, (index + 1) * 0.1) for index, piece in enumerate(pieces)]
    lines = [line for cue in cues_of(words, 60) for line in rows(cue)]
    assert len(lines) > 1 and "".join(lines) == text
    assert set(accumulate(lines)) <= set(accumulate(spaced.split()))


@pytest.mark.parametrize(("table", "byte"), [("glyf", 0xFF), ("glyf", 0), ("loca", 0xFF), ("fpgm", 0xFF)])
def test_a_damaged_font_is_refused_by_the_check(table, byte, examples, tmp_path):
    font = damaged_font(tmp_path / "brand.ttf", table, byte)
    with pytest.raises(UnreadableFileError, match=r"brand\.ttf: the font is damaged"):
        check(None, examples / "speech.wav", font=font, burn_captions=True)
