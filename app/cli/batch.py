"""`talkface batch` makes a video for each row of a manifest."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from talkface.app.cli.flags import Folder, JsonFlag, Mark, Overwrite, with_files, with_options
from talkface.app.cli.terminal import note, print_json, progress_bar
from talkface.app.kinds import FILES, SPEAKER_KINDS
from talkface.app.public_errors import full_message
from talkface.pipelines.errors import InputError

if TYPE_CHECKING:
    from talkface.app.batch.item import BatchItem

SHARED_FILES = [
    file._replace(positional=False)
    for file in FILES
    if file.name in ("portrait", "video", "font", "lexicon", "logo", "music")
]


@with_options(*(kind.options for kind in SPEAKER_KINDS))
@with_files(SHARED_FILES)
def batch(
    manifest: Annotated[
        Path, typer.Argument(help="CSV or JSON Lines: portrait or video, audio, output, any option.")
    ],
    *,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help="The folder for the videos and the report, or FOLDER/{column}.mp4."
        ),
    ],
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1, envvar="TALKFACE_JOBS", help="Videos at a time. Default: one a GPU, or one a core."
        ),
    ] = None,
    redo: Annotated[bool, typer.Option("--redo", help="Render unchanged rows too.")] = False,
    overwrite: Overwrite = False,
    models: Folder = None,
    mark: Mark = True,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Make a video for each row of a manifest.

    A second run redoes only what is missing or changed. Options given here fill the rows' empty cells.
    The text and the output may hold {column}.
    """
    from talkface.app.batch.manifest import read_manifest
    from talkface.app.batch.report import REPORT, report_line
    from talkface.app.batch.run import run_batch
    from talkface.app.batch.templates import split_output

    output, names = split_output(output)
    files = {file.name: path.absolute() for file in SHARED_FILES if (path := options.pop(file.name))}
    rows = read_manifest(manifest, output, options | files | ({"output": names} if names else {}))
    with progress_bar() as show:
        settings = {"models": models and models.resolve(), "mark": mark}
        done = run_batch(manifest, rows, output, settings, jobs, redo, show, _note_failure, overwrite)
    if as_json:
        for item in done:
            print_json(report_line(item))
    else:
        counts = Counter(item.status for item in done)
        summary = ", ".join(f"{counts[status]} {status}" for status in ("rendered", "unchanged", "failed"))
        print(f"{summary}: see {output / REPORT}")
    if errors := [item.error for item in done if item.error]:
        raise typer.Exit(2 if all(isinstance(error, InputError) for error in errors) else 1)


def _note_failure(item: "BatchItem") -> None:
    note(f"Row {item.row.number}: {item.error and full_message(item.error)}")
