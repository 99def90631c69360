"""`talkface transcribe`, which writes down what is said in a recording."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from talkface.app.cli.flags import Folder, JsonFlag, Overwrite, split_variables, with_options
from talkface.app.cli.terminal import counted, note, print_json, progress_bar
from talkface.pipelines.options.services import TranslatorOptions
from talkface.pipelines.options.transcription import TranscribeOptions


class _Command(TyperCommand):
    """Lets --speakers go without its number, which Typer cannot declare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        completed = [
            "--speakers=true" if word == "--speakers" and not following.lstrip("-").isdigit() else word
            for word, following in pairwise([*args, ""])
        ]
        return super().parse_args(ctx, completed)


@with_options(TranscribeOptions)
def transcribe(
    media: Annotated[Path, typer.Argument(help="An audio or video file.")],
    *,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="An .srt, .vtt, .json or .txt file. Without it, text is printed."
        ),
    ] = None,
    speakers: Annotated[
        str | None, typer.Option(metavar="[N]", help="Say who speaks each line. N is their number, if known.")
    ] = None,
    overwrite: Overwrite = False,
    models: Folder = None,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Write down what is said in an audio or video file, with its times."""
    from talkface.pipelines import transcription

    if "translate" not in options:  # A translator that a variable names is only for translations.
        options, _ = split_variables(options, TranslatorOptions.model_fields)
    options |= {"speakers": speakers or False, "overwrite": overwrite, "models": models}
    with progress_bar() as show:
        transcript = transcription.transcribe(media, output, on_progress=show, **options)
    if not transcript.lines:
        note(f"No speech was heard in {media.name}.")
    if as_json:
        print_json(transcript.to_dict())
    elif output:
        by = f" by {counted(len(transcript.speakers), 'speaker')}" if transcript.speakers else ""
        print(
            f"{output}: {counted(len(transcript.lines), 'line')}{by}, in {transcript.seconds:.1f} s of sound"
        )
    else:
        print(transcript.to_text("txt"), end="")


transcribe.command_class = _Command  # type: ignore[attr-defined]
