"""Fills `{column}` in a row's text and output. A doubled brace stands for one."""

import re
from collections.abc import Callable
from pathlib import Path

from talkface.app.batch.table import Cells, column_name
from talkface.pipelines.options.speech import escape_script

FIELD = re.compile(r"\{\{|\}\}|\{\s*([^{}\s][^{}]*)\}")
# In "[{mood}]", a cell would be a tag's name. "[{name}](address)" is a link.
BRACKET_BEFORE_FIELD = re.compile(r"(?<!\\)\[(?=\s*\{[^{])(?![^\[\]]*\]\()")
NOT_IN_NAMES = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^[.~]|\.$')  # These are unsafe on some system.


def columns_in(template: object) -> list[str]:
    return [column_name(name) for name in FIELD.findall(str(template)) if name]


def fill_text(template: str, cells: Cells) -> str:
    """Fills a script's template. A cell is escaped, so it is never taken for a tag or for Markdown."""
    template = BRACKET_BEFORE_FIELD.sub(r"\\[", template)
    return _fill(template, lambda column: escape_script(" ".join(str(cells[column]).split())))


def fill_name(template: str, cells: Cells) -> str:
    """Fills a template for a path. A cell can give only part of a name, never a folder of its own."""
    return _fill(template, lambda column: NOT_IN_NAMES.sub("_", str(cells[column])))


def split_output(output: Path) -> tuple[Path, str | None]:
    """Splits a path such as `videos/{name}.mp4` into its folder and its template, which may be None."""
    text = output.as_posix()
    for field in FIELD.finditer(text):  # A column's name may hold a slash, so the path is not split first.
        start = text.rfind("/", 0, field.start()) + 1
        up_to_part = text[: field.end()] + text[field.end() :].partition("/")[0]
        if field[1] and not Path(up_to_part).is_dir():
            return Path(text[:start]), text[start:]
    return output, None


def _fill(template: str, text_of: Callable[[str], str]) -> str:
    """Fills every field in one pass, so that braces in a cell stay as they are."""
    return FIELD.sub(lambda field: text_of(column_name(field[1])) if field[1] else field[0][0], template)
