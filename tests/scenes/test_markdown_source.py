"""Markdown files as sources: their scenes, slides, speakers and problems."""

import unicodedata

import PIL.Image
import pytest

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, LimitError
from talkface.pipelines.limits import Limits
from talkface.pipelines.scenes.reading import read_presentation
from talkface.pipelines.speech.text.markdown import read_blocks
from talkface.pipelines.speech.text.script import split_script
from tests.scenes.decks import BLUE, GREEN, RED, colours_of, save_pdf, save_picture

LESSON = """---
title: Not spoken
---
# A course

## Phases of the *Moon*
![](slides/red.png)

Ann: The Moon has no light of its own. [pause 1s]

Bo: [happy] So we see only
the part that the Sun lights.

![A second slide](<slides/green café.png>)

That is all, says [NASA][1].

# A break
![](slides/red.png)

[pause 5s]

[1]: https://example.com/moon
"""


@pytest.fixture
def read(tmp_path):
    save_picture(tmp_path / "slides" / "red.png", RED)
    save_picture(tmp_path / "slides" / "green café.png", GREEN)

    def read(text, *arguments, encoding="utf-8", **keywords):
        (path := tmp_path / "lesson.md").write_bytes(text.encode(encoding))
        check = lambda turn: split_script(turn.script, "en")  # noqa: E731
        return read_presentation(path, *arguments, check_turn=check, **keywords).scenes

    return read


def said(scene):
    """Returns each turn's speaker and words."""
    return [
        (turn.speaker, " ".join(word for block in read_blocks(turn.script) for word in block.text.split()))
        for turn in scene.turns
    ]


@pytest.mark.parametrize(
    ("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16"), ("\r", "utf-8")]
)
def test_headings_and_pictures_make_scenes(read, newline, encoding):
    scenes = read(LESSON.replace("\n", newline), encoding=encoding, speakers=["Ann", "Bo"])
    assert [(scene.location, scene.title, scene.pause_seconds) for scene in scenes] == [
        ("Line 6", "Phases of the Moon", None),
        ("Line 14", None, None),
        ("Line 18", "A break", 5),
    ]
    assert colours_of(scenes) == [RED, GREEN, RED]
    assert list(map(said, scenes)) == [
        [
            ("Ann", "The Moon has no light of its own."),
            ("Bo", "So we see only the part that the Sun lights."),
        ],
        [("Bo", "That is all, says NASA.")],
        [],
    ]
    assert scenes[0].turns[1].script.startswith("[happy]")


@pytest.mark.parametrize(
    "picture",
    [
        "![](slides/green café.png)",
        "![alt](slides/green%20caf%C3%A9.png 'A title')",
        '![alt]( ./slides/green café.png "A title")',
        "![](slides\\green café.png)",
        "![[slides/green café.png|300]]",
        "![alt][moon]\n\n[moon]: <slides/green café.png>",
        "[![alt](slides/green café.png)](https://example.com)",
    ],
)
def test_a_picture_is_found_as_people_write_it(read, picture):
    [scene] = read(f"Title\n=====\nHello.\n{picture}\n")
    assert (scene.title, colours_of([scene]), said(scene)) == ("Title", [GREEN], [(None, "Hello.")])


@pytest.mark.parametrize("label", ["{}:", "**{}:**", "**{}**:", "- {}:", "[{}]:", "{} :", "_{}:_"])
def test_a_speaker_is_named_as_people_write_it(read, label):
    rows = [f"{label.format('ANN')} At 10:30 we start.", f"{label.format('Dr. Bo')} Good."]
    [scene] = read("\n".join(rows), speakers=["Ann", "Dr. Bo"])
    assert said(scene) == [("Ann", "At 10:30 we start."), ("Dr. Bo", "Good.")]


def test_tags_on_their_own_join_a_turn(read):
    [scene] = read(
        "[pause 1s]\n\nBo: One.\n\nAnn: [pause 2s]\n\nBo: Two.\n\nAnn:\n\nThree.", speakers=["Ann", "Bo"]
    )
    assert [(turn.speaker, turn.script.split()) for turn in scene.turns] == [
        ("Bo", ["[pause", "1s]", "One.", "[pause", "2s]", "Two."]),
        ("Ann", ["Three."]),
    ]


def test_a_name_is_never_read_aloud_by_mistake(read):
    assert said(read("Hello.\n\nNote: it is hot.")[0]) == [(None, "Hello. Note: it is hot.")]
    assert said(read("Note\\: it is hot.", speakers=["Ann"])[0]) == [("Ann", "Note: it is hot.")]
    with pytest.raises(InputError, match=r"Line 2: Anne is not a speaker\. The speakers are Ann, Bo"):
        read("Bo: Hello.\nAnne: Hi.\n\nAnn: Bye.", speakers=["Ann", "Bo"])
    with pytest.raises(InputError, match=r"Line 1: Ann is not a speaker\. Add the speaker Ann=PHOTO"):
        read("Ann: Hello.\n\nBo: Hi.")
    with pytest.raises(InputError, match="Bo has no lines"):
        read("Hello.", speakers=["Ann", "Bo"])


def test_a_moving_picture_is_a_video_slide(read, tmp_path):
    first, second = (PIL.Image.new("RGB", (64, 32), colour) for colour in (BLUE, RED))
    first.save(tmp_path / "a.gif", save_all=True, append_images=[second], duration=500)
    [scene] = read("![](a.gif)\n\nLook.")
    assert (scene.slide.video.seconds, scene.slide.aspect, colours_of([scene])) == (1, 2, [BLUE])


def test_a_pdf_gives_its_pages_to_the_scenes_without_a_picture(read, tmp_path):
    text = "# Course\n\n## One\nHello.\n\n---\n\nMore.\n\n---\n\n# Own\n![](slides/red.png)\nBye."
    scenes = read(text, slides=save_pdf(tmp_path / "a.pdf", [BLUE, GREEN, BLUE]))
    assert [scene.title for scene in scenes] == ["Course", "One", None, "Own"]
    assert colours_of(scenes) == [BLUE, GREEN, BLUE, RED]
    assert colours_of(read(text, slides=save_pdf(tmp_path / "a.pdf", [BLUE, GREEN]))) == [BLUE, GREEN, RED]
    with pytest.raises(InputError, match="has 1 page, but the script has 3 scenes without a picture"):
        read(text, slides=save_pdf(tmp_path / "a.pdf", [BLUE]))


def test_every_problem_is_reported_at_once_by_line(read, tmp_path):
    (tmp_path / "cut.png").write_bytes((tmp_path / "slides" / "red.png").read_bytes()[:80])
    paragraphs = ["![](missing.png)", "Fine.", "Привет.", "Wait [puase].", "![](cut.png)"]
    with pytest.raises(InputError) as raised:
        read("\n\n".join([*paragraphs, "![](https://example.com/a.png)", "Long [pause 99s]"]))
    heading, *rows = str(raised.value).splitlines()
    assert heading == "lesson.md has 6 problems:"
    expected = {
        1: "missing.png",
        5: "'Привет'. Choose",
        7: "not a tag",
        9: "damaged",
        11: "address",
        13: "99 s",
    }
    for row, (line, words) in zip(rows, expected.items(), strict=True):
        assert row.startswith(f"Line {line}: ")
        assert words in row


def test_an_uploaded_script_finds_only_the_files_sent_with_it(read, tmp_path):
    blue = save_picture(tmp_path / "sent" / "0.png", BLUE)
    for name in ("red.png", "slides/red.png", "course/Slides/RED.png"):
        assert colours_of(read("![](slides/red.png) Hello.", uploads={name: blue})) == [BLUE]
    decomposed = unicodedata.normalize("NFD", "café.png")
    assert colours_of(read("![](café.png) Hello.", uploads={decomposed: blue})) == [BLUE]
    for name in ("slides/red.png", tmp_path / "slides" / "red.png", "../slides/red.png", "sent/0.png"):
        with pytest.raises(InputError, match="is not among the files that were sent"):
            read(f"![]({name}) Hello.", uploads={"other.png": blue})
    with pytest.raises(InputError, match=r"Line 3: b/1\.png and a/1\.png would be the same file"):
        read("![](a/1.png) One.\n\n![](b/1.png) Two.", uploads={"1.png": blue})
    with pytest.raises(InputError, match="Several files"):
        read("![](1.png) One.", uploads={"a/1.png": blue, "b/1.png": blue})


def test_too_many_scenes_or_no_words_are_refused(read):
    with pytest.raises(LimitError, match="has more than 2 slides"):
        read("# A\nOne.\n" * 3, Context(Limits(slides=2)))
    with pytest.raises(LimitError, match="more than 500,000 characters"):
        read("word " * 100_001)
    with pytest.raises(InputError, match="nothing to say"):
        read("# A\n![](slides/red.png)")
