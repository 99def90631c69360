"""Spreadsheets have columns of any name, and most of them are the user's own data."""

import csv
from pathlib import Path

import pytest

from talkface.app.batch.manifest import read_manifest
from talkface.app.batch.templates import split_output
from talkface.pipelines.errors import InputError, OptionError


@pytest.fixture
def read(tmp_path):
    def read(*rows, output="out", text="Hello"):
        with (tmp_path / "m.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
        folder, template = split_output(Path(output))
        defaults = {"portrait": "/me.png", "text": text} | ({"output": template} if template else {})
        return read_manifest(tmp_path / "m.csv", folder, defaults)

    return read


@pytest.mark.parametrize(
    "name",
    [
        "Order No.",
        "Amount ($)",
        "2nd name",
        "#",
        "City/Town",
        "Last, first",
        "Prénom",
        "名前",
        "Paid?",
        "A\nB",
    ],
)
def test_any_column_name_works_in_a_template(read, name):
    field = "{" + " ".join(name.upper().split()) + "}"
    [row] = read(["id", name], ["1", "Ann"], text=f"Hi {field}.", output=f"out/{field}/{field}.mp4")
    assert (row.number, row.options()["text"], row.output) == (2, "Hi Ann.", Path("out/Ann/Ann.mp4"))


def test_a_placeholder_without_a_column_is_never_spoken(read):
    with pytest.raises(InputError, match=r"uses \{order_no\.\}.* no such column"):
        read(["name"], ["Ann"], text="Hi {name}, about {Order No.}")


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("Location", "Leeds"),
        ("Site", "example.org"),
        ("Service", "Boiler repair"),
        ("Sales", "1200"),
        ("Portrait credit", "Bo Li"),
        ("Driving licence", "yes"),
        ("Background check", "passed"),
        ("Audio notes", "long " * 100),
    ],
    ids=lambda value: value[:20],
)
def test_a_spare_column_is_no_typo(read, name, cell):
    [row] = read(["name", name], ["Ann", cell], text="Hi {name}")
    assert row.options() == {"text": "Hi Ann"}


@pytest.mark.parametrize(
    ("name", "cell", "meant"),
    [("postion", "left", "position"), ("sise", "640x480", "size"), ("Driving video", "m.csv", "driving")],
)
def test_a_similar_name_with_cells_that_suit_the_option_is_a_typo(read, name, cell, meant):
    with pytest.raises(InputError, match=f"call it {meant}"):
        read(["name", name], ["Ann", cell], text="Hi {name}")


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Position", ["Manager", "Left", "Chef"]),
        ("Size", ["M", "", "XL"]),
        ("Background", ["Law", "Art", ""]),
    ],
)
def test_a_column_that_was_taken_for_an_option_is_reported_once(read, name, cells):
    table = [["name", name], *(["Ann", cell] for cell in cells)]
    with pytest.raises(
        InputError, match=rf"{name.lower()} column .* taken for the option.*'{cells[0]}' \(row 2"
    ):
        read(*table, text="Hi {name}")


def test_such_a_column_is_the_users_own_if_a_template_uses_it(read):
    table = ["Position", "Size"], ["Manager", "M"], ["Chef", "XL"]
    rows = read(*table, text="Dear {Position}", output="out/{Size}.mp4")
    assert [(row.options(), row.output.name) for row in rows] == [
        ({"text": "Dear Manager"}, "M.mp4"),
        ({"text": "Dear Chef"}, "XL.mp4"),
    ]


def test_one_bad_cell_among_good_ones_fails_only_its_row(read):
    good, bad = read(["name", "size"], ["Ann", "640x480"], ["Bo", "big"], text="Hi {name}")
    assert good.options()["size"] == "640x480"
    with pytest.raises(OptionError, match="size"):
        bad.options()
