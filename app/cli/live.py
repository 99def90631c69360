"""`talkface live`, which streams a face that speaks the lines of its standard input."""

import sys
from dataclasses import asdict
from typing import Annotated, Any

import typer
from pydantic import BaseModel, create_model
from typer.core import TyperCommand

from talkface.app.cli.flags import Folder, JsonFlag, with_files, with_options
from talkface.app.cli.terminal import counted, note, print_json
from talkface.pipelines.options.live import STREAM_FILES, AvatarOptions, SessionOptions, StreamOptions
from talkface.pipelines.options.speech import VoiceOptions

NOT_FLAGS = {"text", "sample_rate"}  # The text comes from standard input, and a stream has one sample rate.


class _Command(TyperCommand):
    """Refuses a stray argument without quoting it, because it may well be the address or its key."""

    allow_extra_args = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if super().parse_args(ctx, args) or str(ctx.params["source"]).startswith(("rtmp:", "rtmps:")):
            ctx.fail("Give one photo or video, and the whole address as --to rtmp://HOST/APP/KEY.")
        return []


def _flags() -> type[BaseModel]:
    fields: dict[str, Any] = {
        name: (field.annotation, field)
        for model in (StreamOptions, VoiceOptions, SessionOptions, AvatarOptions)
        for name, field in model.model_fields.items()
        if name not in NOT_FLAGS
    }
    return create_model("LiveFlags", **fields)


@with_options(_flags())
@with_files(STREAM_FILES)
def live(
    *,
    to: Annotated[
        str,
        typer.Option(
            envvar="TALKFACE_TO",
            metavar="URL",
            help="An rtmp:// or rtmps:// address with its key. The variable keeps it out of process lists.",
        ),
    ],
    models: Folder = None,
    as_json: JsonFlag = False,
    **arguments: Any,
) -> None:
    """Stream a face that speaks each line of standard input, until the input ends."""
    from talkface.pipelines.streaming import stream

    # Python would abort at its exit if a thread were still waiting on sys.stdin itself.
    lines = open(sys.stdin.fileno(), encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
    result = stream(to=to, lines=lines, models=models, on_notice=note, **arguments)
    if result.repeated_frames:
        late = counted(result.repeated_frames, "frame")
        note(f"The CPU was late for {late}. A smaller --size or --fps helps.")
    if as_json:
        print_json(asdict(result))
    else:
        print(f"{counted(result.spoken, 'line')} spoken, {result.skipped} skipped")


live.command_class = _Command  # type: ignore[attr-defined]
