"""`talkface say`, which writes speech and its captions without a video."""

from typing import Annotated, Any

import typer

from talkface.app.cli.flags import Folder, JsonFlag, Overwrite, with_files, with_options
from talkface.app.cli.terminal import counted, print_json, progress_bar
from talkface.app.cli.video import note_unfitted
from talkface.app.kinds import SCRIPT_FILES
from talkface.pipelines.options.speech import VoiceOptions
from talkface.pipelines.preloading import preload_voice
from talkface.pipelines.runtime.processes.settings import fast_imports


@with_options(VoiceOptions)
@with_files(SCRIPT_FILES)
def say(
    *,
    output: Annotated[str, typer.Option("--output", "-o", help="A .wav file.")],
    captions: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write captions to this .srt or .vtt file too.")
    ] = None,
    overwrite: Overwrite = False,
    models: Folder = None,
    as_json: JsonFlag = False,
    **arguments: Any,
) -> None:
    """Read a script aloud, without making a video."""
    preload_voice(arguments)
    with fast_imports():
        from talkface.pipelines import narration

    arguments |= {"captions": captions, "overwrite": overwrite, "models": models}
    with progress_bar() as show:
        result = narration.say(output=output, on_progress=show, **arguments)
    note_unfitted(result.unfitted)
    if as_json:
        print_json(result.to_dict())
    else:
        print(f"{result.output}: {counted(len(result.lines), 'sentence')}, {result.seconds:.1f} s long")
