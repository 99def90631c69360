"""Serves /v1/people and /v1/faces/identify, with a gallery for each key. No photo is kept."""

from typing import Annotated

from fastapi import APIRouter, File, Form, Query, Request, UploadFile
from pydantic import BaseModel, Field
from starlette.datastructures import FormData

from talkface.app.api.intake.forms import Sources, file_fields, is_filled, options_field, read_options
from talkface.app.api.intake.scheduler import raise_if_canceled
from talkface.app.api.intake.sources import from_upload, from_url
from talkface.app.api.problems import problem_responses
from talkface.app.api.routes.faces import ONE_PICTURE, FoundFace
from talkface.app.api.routes.parameters import NEXT_PAGE, Limit
from talkface.app.api.service import Owner, Service, ServiceDep
from talkface.app.jobs.inputs import Inputs
from talkface.app.jobs.persistence.database import note_deletion
from talkface.pipelines.errors import InputError
from talkface.pipelines.gallery import Candidate, OwnerGallery, Person, clean_name
from talkface.pipelines.options.faces import EnrolOptions, IdentifyOptions, ModelOptions

router = APIRouter(prefix="/v1", tags=["people"], responses=problem_responses(401, 422, 503))

PHOTO_FIELDS = ("image", "image_url")  # These fields may be repeated.
MAX_PHOTOS = 8


class PersonPage(BaseModel):
    data: list[Person]
    next: str | None = Field(description=NEXT_PAGE)


class NamedFace(FoundFace):
    name: str | None = Field(description="Null if the person is unknown.")
    candidates: list[Candidate] = Field(description="The most alike first, however unlike.")


class Identification(BaseModel):
    faces: list[NamedFace] = Field(description="Largest first.")


@router.post("/people", status_code=201, responses=problem_responses(408, 409, 413, 507))
async def add_person(
    request: Request,
    service: ServiceDep,
    name: Annotated[str, Form(description="Any one line of text.")],
    image: Annotated[list[UploadFile] | None, File(description="A photo of them. Repeatable.")] = None,
    image_url: Annotated[list[str] | None, Form(description="A URL or data: URI. Repeatable.")] = None,
    options: Annotated[str, options_field("EnrolOptions")] = "{}",
) -> Person:
    """Adds a person, or more photos of one. If a photo is refused, none is added."""
    others = FormData([item for item in (await request.form()).multi_items() if item[0] not in PHOTO_FIELDS])
    given = read_options(others, EnrolOptions.model_fields, [], ["name"])
    parsed = service.defaults.faces(EnrolOptions, given)
    uploads = [from_upload("image", file.filename, file.file) for file in image or () if is_filled(file)]
    photos = [*uploads, *(from_url("image", url) for url in image_url or () if url)]
    if not 0 < len(photos) <= MAX_PHOTOS:
        raise InputError(f"Send from 1 to {MAX_PHOTOS} files named image. With curl, add -F image=@FILE.")
    sources = {f"image{number}": photo for number, photo in enumerate(photos)}

    def work(inputs: Inputs) -> Person:
        paths = [inputs.path(role) for role in sources]
        return _gallery(request, service).add(name, paths, parsed, raise_if_canceled)

    return await service.process_files(request, sources, work)


@router.get("/people")
def list_people(
    request: Request,
    owner: Owner,
    limit: Limit = 20,
    after: Annotated[str | None, Query(description="The last page's `next`.")] = None,
) -> PersonPage:
    """Lists this key's people by name."""
    found = request.app.state.people.page(owner, limit + 1, clean_name(after) if after else "")
    return PersonPage(data=found[:limit], next=found[limit - 1].name if len(found) > limit else None)


@router.get("/people/{name:path}", responses=problem_responses(404))
def get_person(request: Request, owner: Owner, name: str) -> Person:
    """Returns the person, with the number of faces that are stored for them."""
    return request.app.state.people.get(owner, name)


@router.delete("/people/{name:path}", status_code=204, responses=problem_responses(404))
def delete_person(request: Request, service: ServiceDep, owner: Owner, name: str) -> None:
    """Removes the person with their embeddings."""
    request.app.state.people.remove(owner, name)
    note_deletion(service.store.database)


@router.post(
    "/faces/identify", response_model_exclude_unset=True, responses=problem_responses(408, 409, 413, 507)
)
async def identify_faces(
    request: Request,
    service: ServiceDep,
    sources: Annotated[Sources, file_fields(ONE_PICTURE)],
    options: Annotated[str, options_field("IdentifyOptions")] = "{}",
) -> Identification:
    """Matches each face in the picture against this key's people."""
    given = read_options(await request.form(), IdentifyOptions.model_fields, ONE_PICTURE)
    parsed = service.defaults.faces(IdentifyOptions, given)

    def work(inputs: Inputs) -> Identification:
        faces = _gallery(request, service).identify(inputs.path("image"), parsed, raise_if_canceled)
        return Identification.model_validate({"faces": [face.to_dict() for face in faces]})

    return await service.process_files(request, sources, work)


def _gallery(request: Request, service: Service) -> OwnerGallery:
    settings = service.settings
    options = ModelOptions.pick(settings)
    return OwnerGallery(
        request.app.state.people, request.state.owner, options, settings.models, settings.limits
    )
