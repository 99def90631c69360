"""The `talkface` command: finds the subcommand, and turns errors into exit codes."""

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

# Each command, and the module of this package that has a function or group of its name.
COMMANDS = {
    "animate": "animate",
    "dub": "dub",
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
STOP_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")  # by name, because no system has them all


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
    """Having these also keeps a single command a subcommand."""


def build(arguments: list[str]) -> typer.Typer:
    """The command line, importing no more than these arguments need."""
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
            app.command(name)(command)
    return app


def _stop(number: int, _: object) -> None:
    """As an exception, a request to stop removes unfinished files on its way out."""
    signal.signal(number, lambda *_: None)  # a closing terminal signals twice, which would cut that short
    sys.exit(128 + number)


def main() -> None:
    configure_process()
    for number in signal.Signals:
        if number.name in STOP_SIGNALS and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    warnings.filterwarnings("ignore", module="PIL|torch.serialization")  # of files that we judge ourselves
    drop_kubernetes_variables()
    try:
        refuse_unknown_variables(lambda: build([]))
        build(sys.argv[1:])(prog_name="talkface")
    except TalkfaceError as error:
        print(full_message(error), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


if __name__ == "__main__":
    main()
