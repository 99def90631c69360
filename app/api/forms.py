"""Reads the files and options of a multipart form."""

import json
from typing import Annotated, Any

from fastapi import Form, UploadFile
from starlette.datastructures import FormData

from talkface.app.api.sources import Source
from talkface.pipelines.errors import InputError, OptionError

# The empty example keeps the docs page from sending the word "string".
Url = Annotated[str | None, Form(description="In place of the upload: a URL or data: URI.", examples=[""])]


def options_field(schema: str) -> Any:
    return Form(
        description=f"A JSON object of the {schema} schema. An option may instead be a field of its own.",
        json_schema_extra={"contentSchema": {"$ref": f"#/components/schemas/{schema}"}},
    )


def pick_sources(**pairs: tuple[UploadFile | None, str | None]) -> dict[str, Source]:
    """Each field's upload or URL, if it has one."""
    sources: dict[str, Source] = {}
    for role, (file, url) in pairs.items():
        sent = file if file and (file.filename or file.size) else None  # browsers send unused fields empty
        if sent and url:
            raise InputError(f"Give {role} or {role}_url, not both.")
        if source := sent or url:
            sources[role] = source
    return sources


def require(sources: dict[str, Source], *roles: str) -> None:
    for role in roles:
        if role not in sources:
            raise InputError(
                f"Send a multipart form with a file named {role}. With curl, add -F {role}=@FILE."
            )


def read_options(form: FormData, *own_fields: str) -> dict[str, Any]:
    """The JSON object in `options`, and every field that is not the route's own. None is ever ignored."""
    if repeated := [name for name in form if len(form.getlist(name)) > 1]:
        raise InputError(f"The form has more than one {repeated[0]}.")
    try:
        options = json.loads(str(form.get("options") or "{}"))
    except (ValueError, RecursionError):
        options = None
    if not isinstance(options, dict):
        raise OptionError('Bad option: options must be a JSON object, such as {"seed": 1}.')
    known = {"options", *own_fields, *(f"{name}_url" for name in own_fields)}
    fields = {name: value for name, value in form.items() if name not in known and value != ""}
    if twice := sorted(fields.keys() & options.keys()):
        raise OptionError(f"Bad option: {twice[0]} is given both as a field and in options.")
    return options | fields
