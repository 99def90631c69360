"""Reads the files and options of a multipart form."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from inspect import Parameter, Signature
from typing import Annotated, Any

from fastapi import Depends, File, Form, UploadFile
from pydantic import BeforeValidator
from starlette.datastructures import FormData

from talkface.app.api.intake.sources import Source, from_named_upload, from_upload, from_url
from talkface.app.jobs.inputs import EXTRA_FILES, extra_role
from talkface.pipelines.errors import InputError, LimitError, OptionError
from talkface.pipelines.options.base import is_list
from talkface.pipelines.options.files import InputFile

Sources = dict[str, Source]  # The keys are the form's fields.

MAX_EXTRA_FILES = 250
FORM_LIMITS: Any = {"max_files": 16, "max_fields": 64}  # A field may hold a megabyte of memory.
PRESENTATION_FORM_LIMITS = FORM_LIMITS | {"max_files": FORM_LIMITS["max_files"] + MAX_EXTRA_FILES}

# The empty example keeps the docs page from sending the word "string".
_Url = Annotated[str | None, Form(description="In place of the upload: a URL or data: URI.", examples=[""])]


def file_fields(files: Sequence[InputFile]) -> Any:
    """Returns a dependency that adds `NAME` and `NAME_url` to the form for each file, and gives `Sources`."""

    def pick(**fields: Any) -> Sources:
        picked = ((file, fields[file.http_name], fields[f"{file.http_name}_url"]) for file in files)
        return {file.http_name: source for file, *given in picked if (source := _source(file, *given))}

    uploads = {file.http_name: _upload_field(file) for file in files}
    annotations = uploads | {f"{name}_url": _Url for name in uploads}
    parameters = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in annotations.items()
    ]
    pick.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return Depends(pick)


def _without_empty_text(values: list[Any]) -> list[Any]:
    """The docs page sends an empty text for a list of files that was left empty."""
    return [value for value in values if value != ""]


async def extra_files(
    files: Annotated[
        list[UploadFile] | None,
        File(description="The pictures, videos and photos that a presentation names.", examples=[[]]),
        BeforeValidator(_without_empty_text),
    ] = None,
) -> Sources:
    """This dependency adds `files` to the form. Each is known by the name under which it is sent."""
    uploads = [
        from_named_upload(EXTRA_FILES, each.filename or "", each.file)
        for each in files or ()
        if is_filled(each)
    ]
    if len(uploads) > MAX_EXTRA_FILES:
        raise LimitError(
            f"The form has {len(uploads)} files, and the limit is {MAX_EXTRA_FILES}. Send a PDF."
        )
    for name, count in Counter(upload.name for upload in uploads).items():
        if count > 1:
            raise InputError(f"Two of the files are named {name}. Send each with its folder in its name.")
    return {extra_role(number): upload for number, upload in enumerate(uploads, 1)}


def is_filled(upload: UploadFile) -> bool:
    """Returns whether a file was chosen. Browsers also send the fields that were left empty."""
    return bool(upload.filename or upload.size)


def _upload_field(file: InputFile) -> Any:
    if file.or_option:  # If the field holds text, `read_options` takes it.
        description = f"{file.description} Or, as text, the option of this name."
        return Annotated[UploadFile | str | None, File(description=description)]
    return Annotated[UploadFile | None, File(description=file.description)]


def _source(file: InputFile, upload: UploadFile | str | None, url: str | None) -> Source | None:
    field = file.http_name
    if upload and not isinstance(upload, str) and is_filled(upload):
        if url:
            raise InputError(f"Give {field} or {field}_url, not both.")
        return from_upload(field, upload.filename, upload.file)
    if file.required and not url:
        raise InputError(f"Send a multipart form with a file named {field}. With curl, add -F {field}=@FILE.")
    return from_url(field, url) if url else None


def options_field(*schemas: str) -> Any:
    """Declares the form's `options` field, which holds JSON of one of the named schemas."""
    references = [{"$ref": f"#/components/schemas/{schema}"} for schema in schemas]
    return Form(
        description=f"A JSON object of the {' or '.join(schemas)} schema. "
        "An option may instead be a field of its own.",
        json_schema_extra={"contentSchema": {"anyOf": references} if schemas[1:] else references[0]},
    )


def read_options(
    form: FormData, declared: Collection[str], files: Sequence[InputFile], route_fields: Collection[str] = ()
) -> dict[str, Any]:
    """Merges the JSON object in `options` with every field that is neither a file nor in `route_fields`.

    Unknown fields are included, so that parsing the options refuses them. `declared` holds the options'
    names. If it maps them to their model's fields, those that are lists may be repeated.
    """
    repeated = {name: values for name in form if len(values := form.getlist(name)) > 1}
    for name in repeated.keys() - {EXTRA_FILES}:
        if not (isinstance(declared, Mapping) and name in declared and is_list(declared[name])):
            raise InputError(f"The form has more than one {name}.")
    try:
        options = json.loads(str(form.get("options") or "{}"))
    except (ValueError, RecursionError):
        options = None
    if not isinstance(options, dict):
        raise OptionError('Bad option: options must be a JSON object, such as {"seed": 1}.')
    file_names = {file.http_name + suffix for file in files for suffix in ("", "_url")}
    known = {"options", *route_fields, *file_names}
    # A field such as `background` is an option when it holds text, and a file otherwise.
    known -= {f.http_name for f in files if f.or_option and isinstance(form.get(f.http_name), str)}
    left_empty = {name for name in declared if form.get(name) == "" and name not in repeated}
    fields = {
        name: repeated.get(name, value) for name, value in form.items() if name not in known | left_empty
    }
    if twice := sorted(fields.keys() & options.keys()):
        raise OptionError(f"Bad option: {twice[0]} is given both as a field and in options.")
    return options | fields
