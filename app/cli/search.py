"""`talkface find` and `talkface gallery`."""

import heapq
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from talkface.app.cli.flags import Folder, JsonFlag, with_options
from talkface.app.cli.terminal import counted, note, print_json, progress_bar
from talkface.pipelines.errors import InputError
from talkface.pipelines.options.faces import DetectionOptions, FindOptions, ModelOptions

if TYPE_CHECKING:
    from talkface.pipelines.gallery import Person
    from talkface.pipelines.search import Hit

ROW = "{:>10}  {:>10}  {:>10}  {:<19}  {}"
SHEET_HITS = 200  # A contact sheet shows this many of the most similar.

GalleryFile = Annotated[
    Path | None,
    typer.Option(
        "--gallery", envvar="TALKFACE_GALLERY", help="The gallery's file. By default in your data folder."
    ),
]
PersonName = Annotated[str, typer.Argument(help="The person's name.")]


@with_options(ModelOptions, FindOptions)
def find(
    photo: Annotated[Path, typer.Argument(help="A photo of the person.")],
    paths: Annotated[list[Path], typer.Argument(help="Pictures, videos and folders of them.")],
    *,
    sheet: Annotated[
        Path | None, typer.Option(help="Save a contact sheet of the hits: a .png, .jpg or .webp.")
    ] = None,
    models: Folder = None,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Find a person in pictures and videos."""
    from talkface.app.cli.contact_sheet import check_sheet, write_sheet
    from talkface.pipelines import search

    hits = unreadable = 0
    best: list[tuple[float, int, Hit]] = []  # This is a heap of similarity, number and hit.

    def report(path: Path, error: InputError) -> None:
        nonlocal unreadable
        unreadable += 1
        note(str(error) if str(path) in str(error) else f"{path}: {error}")

    if sheet:
        check_sheet(sheet, photo, *paths)
    with progress_bar() as show:
        found = search.find(
            photo, *paths, models=models, on_progress=show, on_error=report, on_note=note, **options
        )
        for hits, hit in enumerate(found, 1):
            if as_json:
                print_json(hit.to_dict())
            else:
                _print_row(hit, with_heading=hits == 1)
            keep = heapq.heappush if hits <= SHEET_HITS else heapq.heappushpop
            keep(best, (hit.similarity, hits, hit))
    if sheet:
        in_order = sorted(best, key=lambda each: each[1])
        write_sheet(sheet, [(hit.portrait, _caption(hit)) for *_, hit in in_order])
    note(counted(hits, "hit") + (f"; {unreadable:,} could not be read" if unreadable else ""))
    if sheet and hits > SHEET_HITS:
        note(f"{sheet} has the {SHEET_HITS} most alike.")
    if unreadable:
        raise typer.Exit(2)


def _print_row(hit: "Hit", with_heading: bool) -> None:
    if with_heading:
        print(ROW.format("Start", "End", "Similarity", "Box", "File"))
    box, file = " ".join(f"{side:.0f}" for side in hit.box), typer.format_filename(hit.file)
    print(ROW.format(_clock(hit.start), _clock(hit.end), f"{hit.similarity:.2f}", box, file), flush=True)


def _caption(hit: "Hit") -> list[str]:
    span = "" if hit.start is None else f"{_clock(hit.start)} - {_clock(hit.end)}"
    return [typer.format_filename(hit.file, shorten=True), f"similarity {hit.similarity:.2f}", span]


def _clock(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"


gallery = typer.Typer(help="Keep named people, for `analyze --identify`.", no_args_is_help=True)


@gallery.command("add")
@with_options(ModelOptions, DetectionOptions)
def add_person(
    name: PersonName,
    photos: Annotated[list[Path], typer.Argument(help="Photos of them.")],
    *,
    face: Annotated[int | None, typer.Option(help="Which face of each photo, from 0, largest first.")] = None,
    file: GalleryFile = None,
    models: Folder = None,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Add a person, or more photos of one. Only their embeddings are kept."""
    from talkface.pipelines.gallery import Gallery

    model_options = ModelOptions.take(options)
    person = Gallery(file, models=models, **model_options.model_dump()).add(
        name, *photos, face=face, **options
    )
    _print_people([person], as_json)


@gallery.command("list")
def list_people(file: GalleryFile = None, as_json: JsonFlag = False) -> None:
    """Show each person, and how many faces stand for them."""
    from talkface.pipelines.gallery import Gallery

    opened = Gallery(file)
    _print_people(people := opened.people(), as_json)
    note(f"{len(people):,} in {opened.path}")


@gallery.command("remove")
def remove_person(name: PersonName, file: GalleryFile = None) -> None:
    """Remove a person, and erase their embeddings."""
    from talkface.pipelines.gallery import Gallery

    Gallery(file).remove(name)


def _print_people(people: list["Person"], as_json: bool) -> None:
    for person in people:
        if as_json:
            print_json(asdict(person))
        else:
            print(f"{person.name}: {counted(person.faces, 'face')}")
