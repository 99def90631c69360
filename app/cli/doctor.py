"""`talkface doctor` reports what works on this machine, and how to fix what does not."""

import typer

from talkface.app.cli.flags import Folder, JsonFlag
from talkface.app.cli.terminal import print_json


def doctor(models: Folder = None, as_json: JsonFlag = False) -> None:
    """Check devices, providers, libraries, ffmpeg and models. Exits 1 if something is broken."""
    from talkface.app.cli.diagnostics import examine

    findings = list(examine(models))
    if as_json:
        print_json({"findings": [finding._asdict() for finding in findings]})
    else:
        area = None
        for finding in findings:
            if finding.area != area:
                typer.secho(area := finding.area, bold=True)
            colour = {"ok": "green", "absent": None, "problem": "red"}[finding.status]
            typer.echo(f"  {typer.style(f'{finding.status:8}', fg=colour)}{finding.name}: {finding.detail}")
            if finding.fix:
                typer.echo(f"{'':10}{finding.fix}")
    if any(finding.status == "problem" for finding in findings):
        raise typer.Exit(1)
