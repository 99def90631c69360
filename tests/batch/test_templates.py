"""`{column}` in a batch's text and output."""

import json
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from talkface.app.batch.manifest import read_manifest
from talkface.app.batch.templates import fill_name
from talkface.pipelines.errors import InputError
from tests.cli.command import talkface


@pytest.fixture
def read(tmp_path):
    def read(content, **defaults):
        (tmp_path / "m.csv").write_text(content, "utf-8")
        rows = read_manifest(tmp_path / "m.csv", Path("out"), defaults)
        return [(row.options().get("text"), row.output.as_posix()) for row in rows]

    return read


def test_a_cell_is_only_text(read):
    content = (
        "portrait,First Name,Speed,text\na.png,../{speed}.webm,high,\na.png,007,low,Bye {{{first name}}}"
    )
    assert read(content, text="Hi {First Name}, {speed} {{0.x}}", output="{first_name}") == [
        ("Hi ../{speed}.webm, high {0.x}", "out/_._{speed}.webm.mp4"),
        ("Bye {007}", "out/007.mp4"),
    ]


@pytest.mark.parametrize(
    "content", ["name\nAnn", "Guests\n\nName;Invoice;Description\nAnn;1;2", "name;\nAnn;"]
)
def test_a_list_of_names_needs_no_portrait_column(read, content):
    assert read(content, text="Hi {name}", portrait="/a.png") == [("Hi Ann", "out/a.mp4")]


def test_a_missing_column_is_named(read):
    with pytest.raises(InputError, match=r"text uses \{town\}"):
        read("portrait,name\na.png,Ann", text="Hi {name} of {town}")


@given(st.text(min_size=1), st.text(min_size=1))
@example("..", "..")
@example(".", ".")
@example("C:", "\\x")
def test_cells_never_leave_their_own_part_of_the_path(first, second):
    name = fill_name("{a}{b}/{b}", {"a": first, "b": second})
    assert len(Path(name).parts) == 2 and ".." not in Path(name).parts and not {"\\", ":", "\0"} & set(name)


def test_greetings_redo_only_an_edited_row_and_keep_edited_captions(examples, tmp_path):
    def run(*rows, more=()):
        (tmp_path / "people.csv").write_text("\n".join(["id,name", *rows]))
        flags = "--text", "Hi {name}.", "--captions", "srt", "--fps", "4", "--max-size", "256", "--jobs", "1"
        portrait = "--portrait", examples / "astronaut.png"
        done = talkface(
            "batch", "people.csv", *portrait, "-o", "out/{id}.mp4", "--json", *flags, *more, cwd=tmp_path
        )
        lines = map(json.loads, done.stdout.splitlines())
        return [line["error"]["message"] if line["error"] else line["status"] for line in lines]

    *made, empty = run("1,Ann", "2,Bo", "3,Cy", "4,")
    assert made == ["rendered"] * 3 and "name cell is empty" in empty
    (tmp_path / "out/3.srt").write_text("mine")
    *made, edited = run("1,Ann", "2,Bob", "3,Cyd")
    assert made == ["unchanged", "rendered"] and "3.srt has been edited" in edited
    assert "Hi Bob." in (tmp_path / "out/2.srt").read_text()
    assert (tmp_path / "out/3.srt").read_text() == "mine"
    assert run("3,Cyd", more=["--overwrite"]) == ["rendered"]
    assert "Hi Cyd." in (tmp_path / "out/3.srt").read_text()
