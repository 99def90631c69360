"""`talkface keys` lists what each API key has stored, and erases it or hands it to another key."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import create_model

from talkface.app.cli.flags import with_options
from talkface.app.settings import ServerSettings
from talkface.pipelines.errors import InputError, os_errors_as

if TYPE_CHECKING:
    from talkface.app.jobs.store import JobStore

keys = typer.Typer(
    help="List, erase or hand over what the service's API keys have stored.", no_args_is_help=True
)

# These settings of the server say where its data is, and which keys it accepts.
_fields: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in ServerSettings.model_fields.items()
    if name in ("data_dir", "database_url", "storage", "api_keys")
}
with_settings = with_options(create_model("KeySettings", **_fields))

# This does not say "withdrawn", because the command may have been run without the server's keys.
NOT_ACCEPTED = "not in TALKFACE_API_KEYS"

KeyId = Annotated[str, typer.Argument(metavar="ID", help="A key's id, from `talkface keys list`.")]


@keys.command("list")
@with_settings
def list_keys(**options: Any) -> None:
    """Show each key's id, whether the server accepts it, and how much it has stored."""
    from talkface.app.api.keys import describe_keys, key_id
    from talkface.app.jobs.owners import StoredData, stored_data

    settings = ServerSettings.parse(options)
    accepted, data = describe_keys(settings), stored_data(_open_store(settings).database)
    for owner in accepted | data:
        state = accepted.get(owner, NOT_ACCEPTED)
        typer.echo(f"{key_id(owner)} ({state}): {data.get(owner, StoredData())}")


@keys.command("erase")
@with_settings
def erase_key(
    id: KeyId, yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False, **options: Any
) -> None:
    """Delete all of a key's avatars, jobs and people. This cannot be undone."""
    from talkface.app.api.keys import describe_keys
    from talkface.app.jobs.owners import erase, stored_data

    settings = ServerSettings.parse(options)
    store = _open_store(settings)
    data = stored_data(store.database)
    owner = _owner_with_id(id, data, "has stored anything")
    if not yes:
        state = describe_keys(settings).get(owner, NOT_ACCEPTED)
        typer.confirm(f"Erase the data of {id} ({state}): {data[owner]}?", abort=True)
    erase(store, owner)
    typer.echo(f"Erased the data of {id} ({data[owner]}).")


@keys.command("transfer")
@with_settings
def transfer_key(
    id: KeyId,
    to: Annotated[str, typer.Option(metavar="ID", help="The id of a key that the server accepts.")],
    **options: Any,
) -> None:
    """Hand all of a key's avatars, jobs and people to another key."""
    from talkface.app.api.keys import describe_keys
    from talkface.app.jobs.owners import stored_data, transfer

    settings = ServerSettings.parse(options)
    database = _open_store(settings).database
    data = stored_data(database)
    old = _owner_with_id(id, data, "has stored anything")
    new = _owner_with_id(to, describe_keys(settings), "is accepted")
    if old == new:
        raise InputError("Give two different keys.")
    transfer(database, old, new)
    typer.echo(f"Handed the data of {id} to {to} ({data[old]}).")


def _owner_with_id(id: str, owners: Collection[str], condition: str) -> str:
    from talkface.app.api.keys import key_id

    for owner in owners:
        if key_id(owner) == id:
            return owner
    # The id is not repeated, because it may be a whole key that was given by mistake.
    raise InputError(f"No key with that id {condition}. Run `talkface keys list` with the server's settings.")


def _open_store(settings: ServerSettings) -> "JobStore":
    from talkface.app.jobs.persistence.database import open_database
    from talkface.app.jobs.persistence.storage import open_storage
    from talkface.app.jobs.store import JobStore

    if not (settings.database_url or settings.data_dir.is_dir()):
        raise InputError(f"No service keeps its data in {settings.data_dir}. Give the server's --data-dir.")
    with os_errors_as(InputError, f"Cannot use the data folder {settings.data_dir}"):
        return JobStore(open_database(settings), open_storage(settings), settings)
