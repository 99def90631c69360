"""Serves /v1/faces. The API server answers these requests itself, and stores nothing."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request
from pydantic import BaseModel, Field

from talkface.app.api.intake.data_uris import picture_uri
from talkface.app.api.intake.forms import Sources, file_fields, options_field, read_options
from talkface.app.api.problems import problem_responses
from talkface.app.api.routes.file_checks import CheckedFile
from talkface.app.api.service import Service, ServiceDep
from talkface.app.jobs.inputs import Inputs
from talkface.pipelines.analysis import Comparison, analyze, compare
from talkface.pipelines.inspection import inspect_portrait
from talkface.pipelines.media.image.io import open_picture
from talkface.pipelines.options.base import OptionSet
from talkface.pipelines.options.faces import AnalyzeOptions, CompareOptions, ModelOptions
from talkface.pipelines.options.files import InputFile

router = APIRouter(
    prefix="/v1/faces", tags=["faces"], responses=problem_responses(401, 408, 413, 422, 503, 507)
)

ONE_PICTURE = [InputFile("image", "image", "A picture.", required=True)]
TWO_PICTURES = [InputFile(name, name, "A picture.", required=True) for name in ("a", "b")]


class FoundFace(BaseModel):
    """A face, in pixels of the upright picture. What is not known, or was not asked for, is left out."""

    box: list[float] = Field(description="Left, top, right, bottom.")
    score: float
    keypoints: list[list[float]] = Field(description="Eyes, nose tip, mouth corners; pairs from the left.")
    pose: dict[str, float] | None = Field(None, description="Pitch, yaw and roll, in degrees.")
    age: int | None = None
    gender: str | None = None
    landmarks: list[list[float]] | None = None
    embedding: list[float] | None = None


class Analysis(BaseModel):
    file: str
    size: tuple[int, int] = Field(description="Width and height.")
    pack: str
    provider: str
    faces: list[FoundFace] = Field(description="Largest first.")
    annotated: str | None = Field(None, description="If asked for: a JPEG, as a data: URI.")


class Speakers(BaseModel):
    size: tuple[int, int] = Field(description="The video's width and height.")
    boxes: list[list[float]] = Field(description="In the order of the `face` option.")
    picture: str = Field(description="The portrait as the video will show it: a JPEG, as a data: URI.")


@router.post("/analyze", response_model_exclude_none=True)
async def analyze_faces(
    request: Request,
    service: ServiceDep,
    sources: Annotated[Sources, file_fields(ONE_PICTURE)],
    annotate: Annotated[bool, Form(description="Also return the picture with the faces drawn on.")] = False,
    options: Annotated[str, options_field("AnalyzeOptions")] = "{}",
) -> Analysis:
    """Finds and measures every face. A picture without one gives an empty list."""
    given = read_options(await request.form(), AnalyzeOptions.model_fields, ONE_PICTURE, ["annotate"])
    parsed = service.defaults.faces(AnalyzeOptions, given)

    def work(inputs: Inputs) -> Analysis:
        # The picture is opened here, so that the drawing also counts towards the memory limit for pictures.
        with open_picture(inputs.path("image"), service.context) as picture:
            found = analyze(picture, **_server_arguments(service), **parsed.model_dump())
            drawn = picture_uri(found.annotated()) if annotate else None
        return Analysis.model_validate(found.to_dict() | {"file": inputs.names["image"], "annotated": drawn})

    return await service.process_files(request, sources, work)


@router.post("/compare")
async def compare_faces(
    request: Request,
    service: ServiceDep,
    sources: Annotated[Sources, file_fields(TWO_PICTURES)],
    options: Annotated[str, options_field("CompareOptions")] = "{}",
) -> Comparison:
    """Tells whether a face in each picture, the largest by default, is the same person."""
    given = read_options(await request.form(), CompareOptions.model_fields, TWO_PICTURES)
    arguments = _server_arguments(service) | service.defaults.faces(CompareOptions, given).model_dump()

    def work(inputs: Inputs) -> Comparison:
        return compare(inputs.path("a"), inputs.path("b"), **arguments)

    return await service.process_files(request, sources, work)


@router.post("/speakers")
async def find_speakers(
    request: Request, service: ServiceDep, sources: Annotated[Sources, file_fields(ONE_PICTURE)]
) -> Speakers:
    """Finds the faces that a video of this portrait could animate, for a person to choose among."""
    # This refuses any option.
    OptionSet.parse(read_options(await request.form(), OptionSet.model_fields, ONE_PICTURE))
    options = service.defaults.video({"face": 0})

    def work(inputs: Inputs) -> Speakers:
        summary = inspect_portrait(inputs.path("image"), service.context, options.max_size)
        return Speakers.model_validate(CheckedFile.from_summary(summary), from_attributes=True)

    return await service.process_files(request, sources, work)


def _server_arguments(service: Service) -> dict[str, Any]:
    """Returns the server's limits and models. Models are local folders, so a request never chooses them."""
    return service.settings.model_dump(include=set(ModelOptions.model_fields)) | service.pipeline_arguments
