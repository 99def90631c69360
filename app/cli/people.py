"""`talkface people`, which shows who is in a video."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from talkface.app.cli.flags import Folder, JsonFlag
from talkface.app.cli.terminal import note, print_json, progress_bar
from talkface.pipelines.options.subject import SubjectOptions

if TYPE_CHECKING:
    from talkface.pipelines.speakers import FilmedPerson

ROW = "{:>4}  {:>9}  {:>11}  {:>10}  {:<19}  {}"

Recognizer = Annotated[
    str | None,
    typer.Option(envvar="TALKFACE_RECOGNIZER", help=SubjectOptions.model_fields["recognizer"].description),
]


def people(
    video: Annotated[Path, typer.Argument(help="The footage.")],
    *,
    sheet: Annotated[
        Path | None, typer.Option(help="Save a contact sheet of their faces: a .png, .jpg or .webp.")
    ] = None,
    recognizer: Recognizer = None,
    models: Folder = None,
    as_json: JsonFlag = False,
) -> None:
    """Show who is in a video, with the numbers that --face and --speaker take."""
    from talkface.app.cli.contact_sheet import check_sheet, write_sheet
    from talkface.pipelines import speakers

    if sheet:
        check_sheet(sheet, video)
    with progress_bar() as show:
        found = speakers.people(video, recognizer=recognizer, models=models, on_progress=show)
    if sheet:
        write_sheet(sheet, [(person.portrait, _caption(person)) for person in found], if_empty="Nobody")
    if not found:
        note(f"No face was found in {video.name}.")
    elif not as_json:
        print(ROW.format("Face", "In view", "Mouth clear", "First seen", "Box", "").rstrip())
    for person in found:
        if as_json:
            print_json({name: value for name, value in vars(person).items() if name != "portrait"})
        else:
            times = (f"{s:.1f} s" for s in (person.seconds, person.clear_seconds, person.appearances[0][0]))
            print(ROW.format(person.face, *times, " ".join(map(str, person.box)), _role(person)).rstrip())


def _caption(person: "FilmedPerson") -> list[str]:
    seen = f"{person.seconds:.1f} s, from {person.appearances[0][0]:.1f} s"
    return [f"Face {person.face}", seen, _role(person)]


def _role(person: "FilmedPerson") -> str:
    return "main speaker" if person.main_speaker else ""
