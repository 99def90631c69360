"""Declares the files that /v1/previews/file checks while a form is being filled in, and its response."""

from typing import Self

from pydantic import BaseModel, Field

from talkface.app.api.intake.data_uris import picture_uri
from talkface.app.kinds import FILES
from talkface.pipelines import inspection
from talkface.pipelines.inspection import SourceKind
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.options.files import InputFile

# Each field of the form has a function that inspects its file, and a description.
INSPECTORS = {
    "speaker": (inspection.inspect_speaker, "A photo or footage."),
    "person": (inspection.inspect_person, "A photo of who is to speak in footage."),
    "audio": (inspection.inspect_audio, "Speech."),
    "script": (inspection.inspect_script, "A text file."),
    "motion": (inspection.inspect_motion, "A driving video or a keypoint file."),
    "background": (inspection.inspect_background, "A picture or a video."),
    "font": (inspection.inspect_font, "A font for captions."),
    "presentation": (inspection.inspect_presentation, "A PowerPoint file, a Markdown file or a recording."),
    "slides": (inspection.inspect_slides, "A PDF of slides, or one picture or video."),
}
CHECKED_FILES = [InputFile(name, name, description) for name, (_, description) in INSPECTORS.items()]


class CheckedFile(BaseModel):
    """What does not apply to the file is left out. Pictures are JPEGs, as data: URIs."""

    field: str = Field(description="The field of `POST /v1/videos` that takes the file.")
    seconds: float | None = None
    has_sound: bool | None = Field(default=None, description="Of footage or a driving video.")
    text: str | None = Field(default=None, description="Of a script.")
    picture: str | None = Field(default=None, description="A portrait, or a frame that stands for a video.")
    size: tuple[int, int] | None = Field(default=None, description="The picture's width and height.")
    boxes: list[list[float]] | None = Field(default=None, description="The picture's faces, largest first.")
    heads: list[str] | None = Field(default=None, description="A thumbnail of each, usable as `person`.")
    source: SourceKind | None = Field(default=None, description="What kind of file a presentation is.")
    speakers: list[str] | None = Field(
        default=None, description="The names in a deck's or script's dialogue."
    )
    slides: int | None = Field(
        default=None, description="A deck's slides, a PDF's pages or a script's pictures."
    )

    @classmethod
    def from_summary(cls, summary: inspection.FileSummary) -> Self:
        field = next(file.http_name for file in FILES if file.name == summary.parameter)
        checked = cls(field=field, seconds=summary.seconds, has_sound=summary.has_sound, text=summary.text)
        checked.source, checked.speakers, checked.slides = summary.source, summary.speakers, summary.slides
        if summary.picture is not None:
            checked.picture, checked.size = picture_uri(summary.picture), size_of(summary.picture)
        if summary.faces is not None:
            checked.boxes = [face.to_dict()["box"] for face in summary.faces]
        if summary.heads is not None:
            checked.heads = [picture_uri(head) for head in summary.heads]
        return checked
