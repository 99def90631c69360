"""Reading subtitles as people have them, and writing them with speakers' names."""

import pytest

from talkface.pipelines.errors import LimitError
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.subtitles.dialogue import join_sentences
from talkface.pipelines.speech.subtitles.files import format_subtitles, read_subtitles
from talkface.pipelines.speech.text.script import ScriptError

SRT = "1\n00:00:01,000 --> 00:00:02,500\nCafé\nnumber\n12\n\n2\n00:01:04,000 --> 01:00:05,000\nBye.\n"
LINES = [Line("Café number 12", 1, 2.5), Line("Bye.", 64, 3605)]


def srt(*texts):
    """Each cue lasts a second, and follows the last."""
    return "".join(
        f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n{t}\n\n" for n, t in enumerate(texts)
    )


def said(*texts, **arguments):
    return [(line.speaker, line.text) for line in read_subtitles(srt(*texts), **arguments)]


@pytest.mark.parametrize(
    "data",
    [
        SRT.encode("utf-8-sig"),
        SRT.encode("utf-16"),
        SRT.encode("cp1252"),
        SRT.replace("\n", "\r\n").encode(),
        SRT.replace("\n", "\r\r\n").encode(),
        SRT.replace("\n\n", "\n").encode(),
        SRT.replace(",", ".").replace("-->", "\u2014>").encode(),
        SRT.replace("\n\n", "\n\n\ufeff").encode(),
        SRT.replace("1\n", "", 1).replace("\n2\n", "\n").encode(),
        "\n\n".join(reversed(SRT.split("\n\n"))).encode(),
        "WEBVTT\n\nSTYLE\n::cue { color: red }\n\nintro\n00:01.000 --> 00:02.500 line:0\nCafé number\n12\n\n"
        "NOTE Not for\nreading.\n\nend\n01:04.000 --> 1:00:05.000\nBye.".encode(),
    ],
)
def test_each_way_of_saving_a_file_gives_the_same_lines(data, tmp_path):
    (path := tmp_path / "a.srt").write_bytes(data)
    assert read_subtitles(path) == LINES


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        (r'{\an8}<i>Hello</i>\N<FONT color="#ff0">you</FONT>', "Hello you"),
        ("<c.loud>Tom</c> &amp;<00:00:00.500> Jo, R&D, 2 < 3 > 1", "Tom & Jo, R&D, 2 < 3 > 1"),
        ("[door\nslams] Hello. (sighs) Well (LOUD BANG) now.", "Hello. Well now."),
        ("The agency (NASA) is big (very big).", "The agency (NASA) is big (very big)."),
        ("From 01:23.45 to 01:19.80\n10:30 -> lunch", "From 01:23.45 to 01:19.80 10:30 -> lunch"),
        ("-5 degrees", "-5 degrees"),
        ("今日は\n晴れです。", "今日は晴れです。"),
        *[(description, None) for description in ("[Music]", "♪ La la ♪", "(laughs)", "*sighs*", "...", "")],
    ],
)
def test_styling_and_descriptions_are_not_said(written, spoken):
    assert said(written, "Bye.") == [(None, text) for text in (spoken, "Bye.") if text]


@pytest.mark.parametrize(
    "texts",
    [
        ("<v.loud Ann>Hi.</v>", "Well.", "<v Bo>Bye."),
        ("[Ann]: Hi.", "Well.", "[Bo]: Bye."),
        ("Ann: Hi.", "Well.", "- Bo:\nBye."),
        ("[Music]", "Ann: Hi.", "Well.\nBo: Bye."),
    ],
)
def test_a_name_holds_until_the_next_one(texts):
    assert said(*texts) == [("Ann", "Hi."), ("Ann", "Well."), ("Bo", "Bye.")]


@pytest.mark.parametrize(
    "texts",
    [
        ("Warning: it is hot.", "Wait."),
        ("Wait.", "Note: it is hot.", "Tip: blow on it."),
        ("Step 1: boil it.", "Step 2: wait."),
    ],
)
def test_words_before_a_colon_are_said_unless_they_are_names(texts):
    assert said(*texts) == [(None, text) for text in texts]


def test_a_name_that_the_user_gives_is_found():
    assert said("Hi.", "Dr. de Silva: Bye.", names=["dr. de silva"])[1] == ("Dr. de Silva", "Bye.")


def test_two_turns_in_one_cue_share_its_time():
    assert read_subtitles(srt("- Yes?\n- No, I can't.")) == [
        Line("Yes?", 0, 0.25),
        Line("No, I can't.", 0.25, 1),
    ]


def test_scrolling_captions_are_said_once_but_a_repeated_word_twice():
    scrolling = (
        "WEBVTT\n\n00:00.000 --> 00:01.990\n \nso<00:00.500><c> here</c>\n\n"
        "00:01.990 --> 00:02.000\nso here\n \n\n"
        "00:02.000 --> 00:04.000\nso here\nwe go\n"
    )
    assert [line.text for line in read_subtitles(scrolling)] == ["so here", "we go"]
    assert said("No.", "No.") == [(None, "No.")] * 2


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ("00:00:03,000 --> 00:00:02,000", "ends before it starts"),
        ("00:00:0x,000 --> 00:00:02,000", "two times"),
    ],
)
def test_bad_times_are_refused_by_their_line(times, message):
    with pytest.raises(ScriptError, match=f"Line 6 .*{message}"):
        read_subtitles(f"{srt('Hi.')}2\n{times}\nBye.")


def test_an_enormous_cue_is_refused_before_it_is_searched_for_markup():
    with pytest.raises(LimitError, match="cue at 1 s has 100,000 characters"):
        read_subtitles(srt("Hi.", "[" * 100_000))


@pytest.mark.parametrize("kind", ["srt", "vtt"])
@pytest.mark.parametrize("speakers", [("Speaker 1", "Zoë <&> Bo"), (None, None)])
@pytest.mark.parametrize(
    "text",
    [
        "Attention : <i> &amp; {\\b1}",
        "Note: C:\\New",
        "12",
        "(An aside.) Take a[0] [sic].",
        "- Dash",
        "1:05 --> 2:10",
    ],
)
def test_what_is_written_is_read_back(kind, speakers, text):
    lines = [Line(text, n, n + 0.75, speaker=speaker) for n, speaker in enumerate(speakers)]
    assert read_subtitles(format_subtitles(lines, kind, to_be_spoken=True)) == lines


def test_cues_that_make_one_sentence_are_joined():
    cues = read_subtitles(
        srt("One. Two.", "We asked Dr.", "Lee and", "Bo. Why", "not?", "Ann: So", "Bo: yes."), ["Ann", "Bo"]
    )
    lines = join_sentences(cues, "en")
    assert [line.text for line in lines] == [
        "One. Two.",
        "We asked Dr. Lee and Bo.",
        "Why not?",
        "So",
        "yes.",
    ]
    assert [(line.start, line.end) for line in lines[:3]] == [(0, 1), (1, 3.5), (3.5, 5)]


def test_cues_are_not_joined_over_a_pause_or_without_end():
    apart = [Line("We went", 0, 1), Line("home.", 3, 4)]
    assert join_sentences(apart, "en") == apart
    headings = read_subtitles(srt("Welcome", "Chapter one"))
    assert join_sentences(headings, "en") == headings
    endless = read_subtitles(srt(*["and so on"] * 30))
    assert [line.start for line in join_sentences(endless, "en")] == [0, 12, 24]
