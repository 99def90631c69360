"""Decides what each of a manifest's columns is: a file, an option, or the user's own data."""

import logging
import os
import re
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import ValidationError

from talkface.app.batch.table import Cells
from talkface.app.kinds import ANIMATE, OPTIONS, SPEAKER_KINDS
from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.options.base import is_list
from talkface.pipelines.options.layout import names_a_file
from talkface.pipelines.options.services import OPERATOR_OPTIONS
from talkface.pipelines.options.speakers import split_speaker_photos
from talkface.pipelines.runtime.files import unreadable_error

# No row can set these.
WHOLE_BATCH = ("models", "mark", "no_mark", "jobs", "recognizer", "overwrite", *OPERATOR_OPTIONS)
WORDS_IN_OTHERS = {"script", "voice", "text"}  # A transcript, an invoice or a context is no typo.
MIN_TYPO_SIMILARITY = 0.75  # This is difflib's ratio for one wrong letter in four.

log = logging.getLogger(__name__)


def known_columns(
    path: Path, table: list[tuple[int, Cells]], shared: Collection[str], spoken: set[str], naming: set[str]
) -> set[str]:
    """Returns the columns that give a row's files, output and options. The rest are the user's own data.

    `shared` names the files that the command line gives to all rows. `spoken` and `naming` are the
    columns that the text and output templates use.
    """
    columns: dict[str, dict[int, Any]] = {}  # The filled cells of each column, by row number.
    for number, cells in table:
        for column, value in cells.items():
            columns.setdefault(column, {})[number] = value
    # Where no row is footage, a column such as `person` or `length` is the user's own.
    kinds = [kind for kind in SPEAKER_KINDS if kind is ANIMATE or kind.files[0].name in {*columns, *shared}]
    files = {file.name for kind in kinds for file in kind.files}
    options = {name for kind in kinds for name in kind.options.model_fields} - {*WHOLE_BATCH}
    known = files | {"output"} | options
    known -= spoken - files

    for column in sorted(columns.keys() & known & options):
        unusable = _unusable_cells(column, columns[column])
        if len(unusable) <= len(columns[column]) / 2:
            continue  # Each of these is the fault of its own row.
        if column in naming:
            known.remove(column)
        elif len(unusable) >= min(2, len(table)):
            number, value = next(iter(unusable.items()))
            raise InputError(
                f"The {column} column of {path.name} was taken for the option of that name, which cannot be "
                f"{value!r} (row {number}). Correct its cells, or rename the column if it is your own data."
            )
    for column in sorted(columns.keys() - known - spoken - naming):
        _check_spare_column(path, column, columns[column], known - columns.keys() - WORDS_IN_OTHERS, files)
    return known


def _check_spare_column(
    path: Path, column: str, cells: dict[int, Any], absent: set[str], files: set[str]
) -> None:
    """Refuses a misspelt column: its name is like one of `absent`, and its cells would suit that too."""
    if column in WHOLE_BATCH:
        raise unreadable_error(
            path, f"{column} applies to the whole batch, so give it on the command line, or rename the column"
        )
    similar = [name for name in sorted(absent & files) if name in column]
    for name in similar + get_close_matches(column, absent, cutoff=MIN_TYPO_SIMILARITY):
        if _would_suit(name, cells, path.parent):
            raise unreadable_error(
                path, f"there is no column {column}; call it {name}, or something unlike that"
            )
    log.warning("The column %r of %s is not an option, and is passed over.", column, path.name)


def _would_suit(name: str, cells: dict[int, Any], folder: Path) -> bool:
    """Tells whether these cells could be those of the column `name`, in a manifest that is in `folder`."""
    if name in OPTIONS:
        return not _unusable_cells(name, cells)
    # Path.is_file would raise for a cell that is too long to be a file's name.
    return name == "output" or any(os.path.isfile(folder / cell_path(cell)) for cell in cells.values())  # noqa: PTH113


def _unusable_cells(option: str, cells: dict[int, Any]) -> dict[int, Any]:
    distinct = {repr(value): value for value in cells.values()}  # A JSON value may not be hashable.
    unusable = {key for key, value in distinct.items() if not _is_usable(option, value)}
    return {number: value for number, value in cells.items() if repr(value) in unusable}


def _is_usable(option: str, value: Any) -> bool:
    """Tells whether the option can have this value, whatever the row's other options are."""
    if option == "background" and names_a_file(value):
        return bool(cell_path(value).suffix)
    if option == "speaker":
        _, value = split_speaker_photos(value)
    kind = next(kind for kind in SPEAKER_KINDS if option in kind.options.model_fields)
    try:
        kind.options.model_validate({option: cell_value(option, value)})
    except ValidationError as error:
        return not any(fault["loc"][:1] == (option,) for fault in error.errors())
    except OptionError:
        return False
    return True


def cell_path(cell: Any) -> Path:
    """Reads a cell as a path. Windows writes backslashes, and puts quotes around a copied path."""
    return Path(os.path.expanduser(str(cell).strip('"').replace("\\", "/")))  # noqa: PTH111


def cell_value(name: str, value: Any) -> Any:
    """Reads a cell as the option `name`, allowing for decimal commas and for choices in any case."""
    if not isinstance(value, str) or is_list(OPTIONS[name]):
        return value
    types = _types(OPTIONS[name].annotation)
    if str in types:
        return value
    if float in types:
        return value.replace(",", ".")  # No such option reaches a thousand, so the comma is decimal.
    if re.fullmatch(r"\d{1,3}[.,]\d{3}", value):
        raise OptionError(f"Bad option: {name}: {value} is ambiguous, so write it with digits only.")
    choices = (choice for each in types if get_origin(each) is Literal for choice in get_args(each))
    return next((choice for choice in choices if str(choice).lower() == value.lower()), value)


def _types(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
