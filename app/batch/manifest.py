"""Reads a manifest as a list of rows, each of which asks for one video."""

import os
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from talkface.app.batch.columns import cell_path, cell_value, known_columns
from talkface.app.batch.table import Cells, read_table
from talkface.app.batch.templates import columns_in, fill_name, fill_text
from talkface.app.kinds import ANIMATE, FILES, OPTIONS, SPEAKER_KINDS, Kind, kind_of
from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.media.video.formats import format_named, format_of
from talkface.pipelines.options.layout import names_a_file
from talkface.pipelines.options.speakers import split_speaker_photos
from talkface.pipelines.options.video import VideoOptions
from talkface.pipelines.runtime.files import unreadable_error

INPUTS = tuple(file.name for file in FILES)
SPEAKERS = {kind.files[0].name for kind in SPEAKER_KINDS}
SPEECH_COLUMNS = ("text", "script", "audio")
# A default output is named after the other files.
NOT_IN_NAMES = ("font", "lexicon", "background", "logo", "music")
TEMPLATES = ("text", "output")  # These may hold {column}.


@dataclass(frozen=True)
class Row:
    """Its properties and methods raise `OptionError` for a bad cell, which fails this row alone."""

    number: int
    inputs: dict[str, Path]
    output: Path
    names_output: bool  # If it does not, `output` is a default name, which may be given a number.
    cells: Cells  # These are its options, as they were typed.
    empty_cell: str | None = None  # This names a column that a template uses and this row leaves empty.
    speaker_photos: dict[str, Path] = field(default_factory=dict)  # They are by the speaker's name.

    @property
    def files(self) -> dict[str, Path]:
        """Every file that the row reads."""
        return self.inputs | {f"speaker {name}": path for name, path in self.speaker_photos.items()}

    @property
    def kind(self) -> Kind:
        return kind_of(self.inputs)

    @property
    def captions(self) -> Path | None:
        kind = self.parse_options().captions
        return kind and self.output.with_suffix(f".{kind}")

    def parse_options(self) -> VideoOptions:
        if self.empty_cell:
            raise OptionError(f"Its {self.empty_cell} cell is empty, and a template uses it.")
        return self.kind.parse({name: cell_value(name, value) for name, value in self.cells.items()})

    def options(self) -> dict[str, Any]:
        return self.parse_options().model_dump(exclude_unset=True)

    def arguments(self) -> dict[str, Any]:
        """Returns the arguments for the function that makes this row's kind of video."""
        arguments = {**self.inputs, "output": self.output, **self.options()}
        if photos := [f"{name}={path}" for name, path in self.speaker_photos.items()]:
            arguments["speaker"] = [*self.options()["speaker"], *photos]
        return arguments


def read_manifest(path: Path, folder: Path, defaults: dict[str, Any]) -> list[Row]:
    """Returns the rows, with their outputs in `folder`. Raises `InputError` for a fault of the whole file.

    `defaults` fill the empty cells. They may hold options, an `output`, and files by their absolute paths.
    """
    options = {name: value for name, value in defaults.items() if name in OPTIONS}
    shared = {name: str(value) for name, value in defaults.items() if name not in OPTIONS}
    if names_a_file(options.get("background")):
        shared["background"] = str(cell_path(options.pop("background")).absolute())
    keys = [*columns_in(defaults.get("text")), *columns_in(defaults.get("output")), *SPEECH_COLUMNS]
    table = read_table(path, keys if shared.keys() & SPEAKERS else ())
    columns = {column for _, cells in table for column in cells}
    spoken, naming = (_template_columns(path, name, defaults, table, columns) for name in TEMPLATES)
    known = known_columns(path, table, shared, spoken, naming)
    rows, unused = [], set(options)
    for number, every_cell in table:
        cells = {column: value for column, value in every_cell.items() if column in known}
        has_speaker = bool(cells.keys() & SPEAKERS)
        cells = {
            name: value for name, value in shared.items() if not (has_speaker and name in SPEAKERS)
        } | cells
        _check_names(path, number, cells)
        kind = next((kind for kind in SPEAKER_KINDS if kind.files[0].name in cells), ANIMATE)
        if "lexicon" not in every_cell and not _has_voice(kind, options, cells):
            cells.pop("lexicon", None)
        # A default output is named after the files, in this order.
        names = dict.fromkeys(file.name for file in (*kind.files, *FILES))
        if not names_a_file(str(cells.get("background", ""))):  # A keyword or a colour is an option.
            del names["background"]
        inputs = {name: path.parent / cell_path(cells.pop(name)) for name in names if name in cells}
        applicable = kind.applicable_defaults(options, cells, inputs)
        unused -= applicable.keys()
        row = _row(number, inputs, applicable | cells, every_cell, folder)
        rows.append(_with_speaker_photos(row, path.parent if "speaker" in cells else Path.cwd()))
    if not rows:
        raise unreadable_error(path, "it has no rows")
    if "lexicon" in shared and not any("lexicon" in row.inputs for row in rows):
        unused.add("lexicon")
    # A variable may be meant for another command.
    if flags := [name for name in sorted(unused) if f"TALKFACE_{name.upper()}" not in os.environ]:
        raise OptionError(f"Bad option: no row of {path.name} can take the {flags[0]} that was given.")
    _check_outputs(path, folder, rows)
    return rows


def _has_voice(kind: Kind, options: dict[str, Any], cells: Cells) -> bool:
    """Returns whether a voice speaks in a row, so that the command line's pronunciations apply to it."""
    return "pronounce" in kind.applicable_defaults(options | {"pronounce": []}, cells)


def _row(number: int, inputs: dict[str, Path], cells: Cells, every_cell: Cells, folder: Path) -> Row:
    """Makes a row, with its templates filled in."""
    used = [column for name in TEMPLATES for column in columns_in(cells.get(name))]
    empty = next((column for column in used if column not in every_cell), None)
    output = cells.pop("output", None)
    suffix = format_named(str(cells.get("format")).lower()).suffix
    if names_output := output is not None and not empty:
        name = fill_name(_with_suffix(cell_path(output).as_posix(), suffix), every_cell)
    else:
        stems = (source.stem for role, source in inputs.items() if role not in NOT_IN_NAMES)
        name = _with_suffix("-".join(stems), suffix)
    if "text" in cells and not empty:
        cells["text"] = fill_text(str(cells["text"]), every_cell)
    return Row(number, inputs, folder / name, names_output, cells, empty)


def _with_speaker_photos(row: Row, folder: Path) -> Row:
    """Moves any photos out of the row's `speaker` option. Their names are relative to `folder`."""
    photos, faces = split_speaker_photos(row.cells.get("speaker"))
    paths = {name: folder / cell_path(photo) for name, photo in photos.items()}
    return replace(row, cells=row.cells | {"speaker": faces}, speaker_photos=paths) if photos else row


def _with_suffix(name: str, suffix: str) -> str:
    return name if format_of(name) else name + suffix


def _template_columns(
    path: Path, name: str, defaults: dict[str, Any], table: list[tuple[int, Cells]], columns: set[str]
) -> set[str]:
    """Returns the columns that the template called `name` uses in any row."""
    used = {column for cells in (defaults, *dict(table).values()) for column in columns_in(cells.get(name))}
    if table and (missing := sorted(used - columns)):
        raise InputError(
            f"The {name} uses {{{missing[0]}}}, but {path.name} has no such column, or nothing in it. "
            "For a brace itself, write two."
        )
    return used


def _check_names(path: Path, number: int, cells: Cells) -> None:
    for column in (*INPUTS, "output"):
        if not isinstance(value := cells.get(column, ""), str | int) or "\0" in str(value):
            raise unreadable_error(path, f"the {column} of row {number} is not a file's name")
        try:
            os.fsencode(str(value))
        except UnicodeEncodeError as error:
            cause = f"the {column} of row {number} cannot be a file's name in this system's {error.encoding}"
            raise unreadable_error(path, cause) from None


def _check_outputs(path: Path, folder: Path, rows: list[Row]) -> None:
    sources = {source for row in rows for source in row.files.values()}
    taken = {name_key(source.resolve()): "an input" for source in sources}
    for row in (row for row in rows if row.names_output):
        output, where = row.output.resolve(), f"Row {row.number} of {path.name}"
        if not output.is_relative_to(folder.resolve()):
            raise InputError(f"{where} would write {row.output}, which is outside {folder}.")
        if (name := name_key(output)) in taken:
            raise InputError(f"{where} would write {row.output}, which is also {taken[name]}.")
        taken[name] = f"the output of row {row.number}"


def name_key(name: str | Path) -> str:
    """Returns a key that is equal for names that Windows or macOS take to be one file."""
    return unicodedata.normalize("NFC", str(name)).casefold()
