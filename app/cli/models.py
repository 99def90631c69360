"""`talkface models` lists and downloads models and voices."""

from typing import Annotated

import typer

from talkface.app.cli.flags import Folder

models = typer.Typer(help="List and download models.", no_args_is_help=True)


@models.command("list")
def list_models(folder: Folder = None) -> None:
    """Show each model's use, size and licence, and where it lies."""
    from talkface.pipelines.options.speech import DEFAULT_VOICE
    from talkface.pipelines.runtime.models import REGISTRY, find_model
    from talkface.pipelines.voices import NamedVoice

    for name, model in REGISTRY.items():
        found = find_model(name, folder)
        lacks = f" lacks {', '.join(missing)}" if found and (missing := model.missing(found)) else ""
        typer.echo(f"{name}: {model.use}\n  about {model.megabytes:,} MB; licence: {model.licence}")
        typer.echo(f"  {found or 'not downloaded'}{lacks}")
    typer.echo(f"{DEFAULT_VOICE}: the default voice; `talkface models voices` lists the others")
    typer.echo("  about 64 MB; trained on public-domain recordings")
    typer.echo(f"  {NamedVoice(DEFAULT_VOICE, folder).folder or 'not downloaded'}")


@models.command("voices")
def list_voices(
    language: Annotated[str, typer.Argument(help="Only those of this language, such as de or en_GB.")] = "",
    folder: Folder = None,
) -> None:
    """Show each voice's language, sex and name, and whether it is ready to use."""
    from talkface.pipelines import voices

    for voice in voices.list_voices(folder, language):
        state = "ready" if voices.is_ready(voice) else "needs `pip install piper-tts`"
        if not voice.downloaded:
            state = "not downloaded" + (f" (about {voice.megabytes} MB)" if voice.megabytes else "")
        facts = voice.group, voice.locale, voice.sex, voice.family.capitalize(), voice.label
        typer.echo(f"{voice.name}: {', '.join(filter(None, facts))}; {state}")


@models.command("pull")
def pull_models(
    names: Annotated[list[str], typer.Argument(help="Names from `talkface models list` or `voices`.")],
    folder: Folder = None,
) -> None:
    """Download models from the Hugging Face hub, and print their folders."""
    from talkface.pipelines.runtime.models import REGISTRY, pull
    from talkface.pipelines.voices import NamedVoice

    if unknown := [name for name in names if name not in REGISTRY and not NamedVoice(name).has_hub_name]:
        raise typer.BadParameter(
            f"no model is called {unknown[0]}; there are {', '.join(REGISTRY)}, and `talkface models voices`."
        )
    for name in names:
        if name not in REGISTRY:
            typer.echo(NamedVoice(name, folder).pull())
            continue
        model = REGISTRY[name]
        typer.echo(
            f"{name}, from {model.repo}: about {model.megabytes:,} MB; licence: {model.licence}", err=True
        )
        typer.echo(pull(name, folder))
