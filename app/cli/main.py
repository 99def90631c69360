"""The `talkface` command, which finds the subcommand and turns errors into exit codes."""

import signal
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from talkface.app.cli.variables import drop_kubernetes_variables, refuse_unknown_variables
from talkface.app.public_errors import full_message
from talkface.pipelines.errors import InputError, TalkfaceError
from talkface.pipelines.runtime.processes.settings import configure_process

# Each command maps to the module of this package that has a function or group of its name.
COMMANDS = {
    "animate": "video",
    "dub": "video",
    "present": "present",
    "people": "people",
    "say": "say",
    "live": "live",
    "transcribe": "transcribe",
    "batch": "batch",
    "keypoints": "faces",
    "analyze": "faces",
    "compare": "faces",
    "extract": "faces",
    "find": "search",
    "gallery": "search",
    "serve": "serve",
    "worker": "serve",
    "keys": "keys",
    "models": "models",
    "doctor": "doctor",
}
STOP_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")  # They are named, because no system has them all.


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("talkface", version("talkface"))
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Declares the global options. Without any, Typer would not treat a lone command as a subcommand."""


def build(arguments: list[str]) -> typer.Typer:
    """Builds the command line, importing no more commands than these arguments need."""
    app = typer.Typer(
        callback=_options,
        help="A face and speech in, a talking video out.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS:
        command = getattr(import_module(f"talkface.app.cli.{COMMANDS[name]}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=getattr(command, "command_class", None))(command)
    return app


def _stop(number: int, _: object) -> None:
    """Turns a signal to stop into an exception, which removes unfinished files on its way out."""
    signal.signal(number, lambda *_: None)  # A closing terminal signals twice, which would cut that short.
    sys.exit(128 + number)


def main() -> None:
    configure_process()
    for number in signal.Signals:
        # A signal that is already ignored, as under nohup, stays so.
        if number.name in STOP_SIGNALS and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    warnings.filterwarnings("ignore", module="PIL|torch.serialization")  # We validate files ourselves.
    drop_kubernetes_variables()
    try:
        refuse_unknown_variables(build([name]) for name in [*sys.argv[1:2], *COMMANDS])
        build(sys.argv[1:])(prog_name="talkface")
    except TalkfaceError as error:
        print(full_message(error), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


if __name__ == "__main__":
    main()
