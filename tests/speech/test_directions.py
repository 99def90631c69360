"""Authors direct a voice with pause tags and pronunciations."""

from pathlib import Path

import pytest

from talkface.app.batch.manifest import read_manifest
from talkface.app.batch.templates import fill_text
from talkface.pipelines.errors import OptionError, UnreadableFileError
from talkface.pipelines.options.speech import VoiceOptions
from talkface.pipelines.speech.text.lexicon import read_lexicon, with_lexicon
from talkface.pipelines.speech.text.script import ScriptError, split_script
from tests.speech.scripts import spoken_text, written_text


def test_a_pause_works_anywhere():
    text = "[pause 1s]It costs $5 [Pause 250 ms]million[pause], Ann. [pause 2s] [pause .5s]\n\n"
    text += "[pause 1s]\n\nBye.[pause 3s]"
    sentences = split_script(text, "en")
    assert sentences[0].pause_before_seconds == 1
    assert [each.pause_seconds for each in sentences] == [0.25, 1, 3.5, 3]
    assert written_text(text) == "It costs $5 | million, | Ann. | Bye."
    assert "dollars" in spoken_text(text).split(" | ")[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((tag, "is not a tag") for tag in ("[pause 2]", "[pause -1s]", "[puase 2s]", "[long pause]")),
        *((tag, "is not a tag") for tag in ("[break 1s]", "[/pause]", "[hapy]", "[pause for 2 minutes]")),
        ("[pause 2s", "closing bracket"),
        ("[pause 40s] [pause 40s]", "limit is 60 s"),
    ],
)
def test_a_bad_tag_is_refused(text, cause):
    with pytest.raises(ScriptError, match=cause):
        split_script(f"Hello {text} there.", "en")


@pytest.mark.parametrize("brackets", ["[sic]", "[1]", "[Applause]", "[happy birthday]", "[cause]"])
def test_other_brackets_stay_text(brackets):
    assert written_text(f"Say {brackets} or \\[pause 2s]") == f"Say {brackets} or [pause 2s]"


@pytest.mark.parametrize("cell", ["[pause 9s]", "pause 9s", "<b>x</b>", "*a* `b`", "# [a](b.com)", "a\\"])
@pytest.mark.parametrize("template", ["{a}", "Hi [{a}] you"])
def test_a_cell_is_never_a_tag_or_markup(template, cell):
    script = fill_text(template + "[pause {b}s]", {"a": cell, "b": 2})
    assert written_text(script) == template.format(a=cell)
    assert split_script(script, "en")[-1].pause_seconds == 2


@pytest.mark.parametrize(
    ("entries", "typed", "spoken"),
    [
        (["Nguyen=win"], "Dr. Nguyen's (NGUYEN) Nguyens", "Doctor win's, win, Nguyens"),
        (["US=you ess", "sql=sequel"], "US sent us SQL.", "you ess sent us sequel."),
        (["Le=lay", "Le Mans=luh mon"], "Le Mans or Le", "luh mon or lay"),
        (
            ["C++=see plus", "911=nine eleven", "a=b", "b=c"],
            "Call 911 in C++, a",
            "Call nine eleven in see plus, b",
        ),
        (["北京=Beijing"], "To 北京!", "To Beijing!"),
    ],
)
def test_a_pronunciation_changes_only_what_is_said(entries, typed, spoken):
    assert spoken_text(typed, pronounce=entries).replace(" !", "!") == spoken
    assert written_text(typed, pronounce=entries) == typed


@pytest.mark.parametrize(
    "content",
    [
        "# Names\nLe = lay\n\nSQL=ess cue ell",
        'Word,Spelling\r\nLe,lay\r\n"SQL","ess cue ell"\r\n,',
        "Spelling;Word;Note\nlay;Le;a=b\ness cue ell;SQL;",
        "Le\tlay\nSQL\tess cue ell\t",
    ],
)
def test_a_lexicon_is_a_list_or_a_table_and_the_option_wins(content, tmp_path):
    (path := tmp_path / "names.txt").write_bytes(content.encode("utf-16"))
    options = with_lexicon(VoiceOptions.parse({"pronounce": "Le=luh"}), path)
    assert spoken_text("Le SQL word", pronounce=options.pronounce) == "luh ess cue ell word"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Le=lay\nSQL", "line 2"),
        ("a,b,c", "line 1"),
        ("# None", "from 1"),
        ("<lexicon/>", "plain text"),
    ],
)
def test_a_bad_lexicon_is_refused(content, cause, tmp_path):
    (path := tmp_path / "names.txt").write_text(content)
    with pytest.raises(UnreadableFileError, match=cause):
        read_lexicon(path)


def test_a_batch_gives_its_lexicon_to_rows_with_a_voice(tmp_path):
    path, defaults = tmp_path / "rows.csv", {"portrait": "/a.png", "lexicon": "/all.txt"}
    path.write_text("text,audio,lexicon,pronounce\nHi,,,Le=lay; a=b c\nHi,,own.txt,\n,a.wav,,")
    rows = read_manifest(path, Path("out"), defaults)
    assert [row.inputs.get("lexicon") for row in rows] == [Path("/all.txt"), tmp_path / "own.txt", None]
    assert rows[0].options()["pronounce"] == ["Le=lay", "a=b c"]
    assert rows[0].output.name == "a.mp4"
    path.write_text("audio\na.wav")
    with pytest.raises(OptionError, match="can take the lexicon"):
        read_manifest(path, Path("out"), defaults)
