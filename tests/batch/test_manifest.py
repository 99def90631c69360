import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from talkface.app.batch import columns
from talkface.app.batch.manifest import read_manifest
from talkface.app.kinds import ANIMATE
from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.options.video import AnimateOptions

CLEAN = """portrait,audio,output,fps,max_size
people/José.jpg,"hi, you.wav",one.mp4,29.97,1080
b.png,b.mp3,two,,
"""
SEMICOLONS = CLEAN.replace(",", ";").replace('"hi; you.wav"', "hi, you.wav").replace("29.97", "29,97")
LINES = [
    {
        "portrait": "people/José.jpg",
        "audio": "hi, you.wav",
        "output": "one.mp4",
        "fps": 29.97,
        "max-size": 1080,
    },
    {"portrait": "b.png", "audio": "b.mp3", "output": "two", "fps": None},
]


@pytest.fixture
def read(tmp_path):
    def read(content, name="m.csv", **defaults):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_manifest(tmp_path / name, tmp_path / "out", defaults)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        ("Vidéos pour l'été\n" + CLEAN.replace("people/", "people\\")).encode("cp1252"),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        SEMICOLONS.replace(";", "\t").encode("utf-16"),
        "Videos for May,,\n,,\n" + CLEAN.replace("\n", ",,\n") + ",,,,\n\n",
        CLEAN.replace("portrait,audio,output,fps,max_size", "Portrait , Audio,OUTPUT,fps,Max size"),
        CLEAN.replace("1080", "1080.0").replace("two,,", " two "),
        CLEAN.replace("max_size", "max_size,remarks").replace("1080", '1080,"two\nlines"'),
        "\n\n".join(map(json.dumps, LINES)),
        "\r\n".join(json.dumps(line, ensure_ascii=False) for line in LINES).encode("utf-8-sig"),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(read, tmp_path, content):
    assert [row.arguments() for row in read(content)] == [
        {
            "portrait": tmp_path / "people/José.jpg",
            "audio": tmp_path / "hi, you.wav",
            "output": tmp_path / "out/one.mp4",
            "fps": 29.97,
            "max_size": 1080,
        },
        {"portrait": tmp_path / "b.png", "audio": tmp_path / "b.mp3", "output": tmp_path / "out/two.mp4"},
    ]


def test_rows_are_numbered_as_a_spreadsheet_shows_them(read):
    assert [row.number for row in read("Title\nportrait,audio\na,b\n\nc,d\n")] == [3, 5]


def test_outputs_are_named_after_the_inputs(read):
    rows = read("portrait,audio\nann.jpg,hi.wav\nAnn.png,hi.wav\nann.jpg,bye.wav\n")
    assert [row.output.name for row in rows] == ["ann-hi.mp4", "Ann-hi.mp4", "ann-bye.mp4"]
    assert not any(row.names_output for row in rows)


@given(st.text(st.characters(categories=["L"]), min_size=1, max_size=8), st.booleans())
@example("Иван", False)
@example("你好", False)
@example("Ã©", False)
def test_valid_utf_8_is_utf_8(tmp_path_factory, name, as_json):
    path = tmp_path_factory.getbasetemp() / "m.txt"
    cells = {"portrait": f"{name}.png", "audio": "s.wav", "output": name}
    table = ",".join(cells) + "\n" + ",".join(cells.values())
    path.write_text(json.dumps(cells, ensure_ascii=False) if as_json else table, "utf-8")
    [row] = read_manifest(path, path.parent / "out", {})
    assert (row.inputs["portrait"].stem, row.output.stem) == (name, name)


def test_choices_may_be_in_any_case_and_free_text_stays_as_typed(read, monkeypatch):
    class WithText(AnimateOptions):
        title: str | None = None
        speed: float | None = None

    monkeypatch.setitem(vars(ANIMATE), "options", WithText)
    monkeypatch.setattr(columns, "OPTIONS", WithText.model_fields)
    rows = read("portrait;retarget;fast_start;speed;title\na;Fix_Face;TRUE;1,5;Hello, Ann\nb;;;;1.000\n")
    assert [row.options() for row in rows] == [
        {"retarget": "fix_face", "fast_start": True, "speed": 1.5, "title": "Hello, Ann"},
        {"title": "1.000"},
    ]


def test_defaults_fill_empty_cells(read):
    assert [row.options()["fps"] for row in read(CLEAN, fps=12)] == [29.97, 12]


def test_a_column_that_is_passed_over_is_named(read, caplog):
    read("portrait,audio,customer\na,b,c\n")
    assert "'customer'" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("portrait,audio,output\na,b,x\nc,d,sub/../X.mp4\n", "Row 3 .* also the output of row 2"),
        ("portrait,audio,output\na,b,x\nc,out/x.mp4,y\n", "Row 2 .* also an input"),
        ("portrait,audio,output\na,b,../x\n", "Row 2 .* outside"),
        ("portrait,audio,sead\na,b,1\n", "no column sead; call it seed"),
        ("portrait,audio,mark\na,b,false\n", "mark applies to the whole batch"),
        ("portrait,audio,fps\na,b,29,97\n", "row 2 has '97' in a column without a name"),
        ("portrait,audio,Audio\na,b,c\n", "row 2 has two values for audio"),
        ('portrait,audio\na,b\n"c,d\ne,f\n', "row 3 has a quote"),
        ("a.jpg,b.wav\n", "a column named portrait"),
        ("portrait,audio\n", "no rows"),
        (b"PK\3\4\0\0", "save it as CSV"),
        ('{"portrait": "a"}\n[1]\n', "row 2 is not a JSON object"),
        ('{"portrait": "\\ud800"}\n', "row 1 cannot be a file's name"),
        ('{"portrait": ["a"]}\n', "portrait of row 1"),
        ('{"portrait": ' + "[" * 100_000, "row 1 is not a JSON object"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_faulty_manifest_is_refused_with_row_and_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("column", "cell"), [("fps", "#N/A"), ("seed", "1.000"), ("seed", "1.23457E+11"), ("steps", "5")]
)
def test_a_bad_option_is_the_fault_of_its_row_alone(read, column, cell):
    bad, good = read(f"portrait,audio,engine,{column}\na,b,,{cell}\nc,d,Lite,\n")
    with pytest.raises(OptionError, match=column):
        bad.options()
    assert good.options() == {"engine": "lite"}


def test_a_background_is_a_word_or_a_file(read, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    table = (
        "portrait,audio,background,format\na.png,a.wav,transparent,WebM\na.png,a.wav,b.png,\na.png,a.wav,,\n"
    )
    word, own, shared = (row.arguments() for row in read(table, background="c.png"))
    assert (word["background"], word["output"].name) == ("transparent", "a-a.webm")
    assert (own["background"], shared["background"]) == (tmp_path / "b.png", tmp_path / "here/c.png")
    assert [row.arguments()["background"] for row in read(table, background="red")][1:] == [
        tmp_path / "b.png",
        "red",
    ]
