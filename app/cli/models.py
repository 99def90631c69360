"""`talkface models`: what can be downloaded, and what is here."""

from typing import Annotated

import typer

from talkface.app.cli.flags import Folder

models = typer.Typer(help="List and download models.", no_args_is_help=True)


@models.command("list")
def list_models(folder: Folder = None) -> None:
    """Show each model's use, size and licence, and where it lies."""
    from talkface.pipelines.runtime.models import REGISTRY, find

    for name, model in REGISTRY.items():
        found = find(name, folder)
        lacks = f" lacks {', '.join(missing)}" if found and (missing := model.missing(found)) else ""
        typer.echo(f"{name}: {model.use}\n  about {model.megabytes:,} MB; licence: {model.licence}")
        typer.echo(f"  {found or 'not downloaded'}{lacks}")


@models.command("pull")
def pull_models(
    names: Annotated[list[str], typer.Argument(help="Names from `talkface models list`.")],
    folder: Folder = None,
) -> None:
    """Download models from the Hugging Face hub, and print their folders."""
    from talkface.pipelines.runtime.models import REGISTRY, pull

    if unknown := [name for name in names if name not in REGISTRY]:
        raise typer.BadParameter(f"no model is called {unknown[0]}; there are {', '.join(REGISTRY)}.")
    for name in names:
        model = REGISTRY[name]
        typer.echo(
            f"{name}, from {model.repo}: about {model.megabytes:,} MB; licence: {model.licence}", err=True
        )
        typer.echo(pull(name, folder))
