"""Reads the rows of a CSV or JSON Lines file, as spreadsheets and people save them."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import zip_longest
from pathlib import Path
from typing import Any

from talkface.app.kinds import SPEAKER_KINDS
from talkface.pipelines.media.text import read_text
from talkface.pipelines.runtime.files import unreadable_error

MAX_BYTES = 64 * 2**20
# One of these tells the header from a title above it, and which separator is in use.
KEY_COLUMNS = [kind.files[0].name for kind in SPEAKER_KINDS]

Cells = dict[str, Any]


def read_table(path: Path, keys: Sequence[str] = ()) -> list[tuple[int, Cells]]:
    """Returns each row's number, as an editor or spreadsheet shows it, and its cells that are not empty.

    For a table that needs no speaker's column, one of `keys` marks the header, which may have no other.
    """
    text = read_text(path, MAX_BYTES)
    if not text.strip() or "\0" in text or path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise unreadable_error(path, "it holds no text, so save it as CSV (UTF-8) or JSON Lines")
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith("{")
    rows = []
    for number, pairs in _json_rows(path, text) if is_json else _csv_rows(path, text, keys):
        cells: Cells = {}
        for name, value in pairs:
            value = value.strip() if isinstance(value, str) else value
            if value in (None, ""):
                continue
            if not (column := column_name(name)):
                raise unreadable_error(path, f"row {number} has {value!r} in a column without a name")
            if column in cells:
                raise unreadable_error(path, f"row {number} has two values for {column}")
            cells[column] = value
        if cells:
            rows.append((number, cells))
    return rows


def column_name(name: str) -> str:
    """Gives one form to spellings that differ in case, spacing or hyphens, such as `Max size`."""
    name = unicodedata.normalize("NFKC", name).strip().lower()
    return re.sub(r"[\s-]+", "_", name.lstrip("-") or name)


def _json_rows(path: Path, text: str) -> Iterator[tuple[int, list[tuple[str, Any]]]]:
    for number, line in enumerate(StringIO(text, newline=None), 1):
        if line.strip():
            try:
                pairs = json.loads(line, object_pairs_hook=tuple)
            except (ValueError, RecursionError):
                pairs = None
            if not isinstance(pairs, tuple):
                raise unreadable_error(
                    path, f"row {number} is not a JSON object, and each line must hold one"
                )
            yield number, list(pairs)


def _csv_rows(path: Path, text: str, keys: Sequence[str]) -> Iterator[tuple[int, list[tuple[str, Any]]]]:
    lines = StringIO(text, newline=None)
    number = 0
    start = 0
    while lines.readline():
        number += 1
        next_start = lines.tell()
        lines.seek(start)
        if header := _header(lines, keys):
            break
        start = lines.seek(next_start)
    else:
        raise unreadable_error(
            path, f"it needs a header row with a column named {' or '.join(keys or KEY_COLUMNS)}"
        )
    separator, names = header
    try:
        for cells in _split(lines, separator, strict=True):
            number += 1
            if cells != names:  # Files that were joined together repeat the header.
                yield number, list(zip_longest(names, cells, fillvalue=""))
    except csv.Error:
        raise unreadable_error(
            path, f"row {number + 1} has a quote that is unclosed or out of place"
        ) from None


def _header(lines: StringIO, keys: Sequence[str]) -> tuple[str, list[str]] | None:
    """Reads the separator and the names, if the next row is the header. A quoted name may span lines."""
    start = lines.tell()
    for separator in ",;\t|":
        lines.seek(start)
        try:
            names = next(_split(lines, separator))
        except csv.Error:  # A cell is too long to be a name.
            continue
        columns = set(map(column_name, names)) - {""}
        if not columns.isdisjoint(keys) or (len(columns) > 1 and not columns.isdisjoint(KEY_COLUMNS)):
            return separator, names
    return None


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
