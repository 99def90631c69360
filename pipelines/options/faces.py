"""Declares every option of face analysis once for the CLI, HTTP and Python."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field, field_validator

from talkface.pipelines.options.base import OptionSet
from talkface.pipelines.runtime.inference.providers import ProviderName

if TYPE_CHECKING:
    from talkface.pipelines.faces.models.recognizer import Recognizer

DEFAULT_RECOGNIZER = "sface"  # This is also its name among the models that can be downloaded.


class PackOptions(OptionSet):
    """Selects the face pack and where it runs. These name local folders, so a request must not set them."""

    pack: str = Field(
        "builtin", min_length=1, description="builtin, or an insightface pack's name or folder."
    )
    provider: ProviderName = Field("auto", description="Where the networks run.")
    fast_start: bool = Field(False, description="Skip kernel tuning: a quicker first run on a GPU.")


class ModelOptions(PackOptions):
    """Selects the recogniser as well as the face pack."""

    recognizer: str | None = Field(
        None, min_length=1, description="sface or a recogniser's folder. By default the pack's own, or sface."
    )

    @field_validator("recognizer")
    @classmethod
    def _exists(cls, name: str | None) -> str | None:
        """Refuses a wrong name at once, since a recogniser is loaded only when a face needs it."""
        if name not in (None, DEFAULT_RECOGNIZER) and not Path(str(name)).expanduser().is_dir():
            raise ValueError(f"{name} is neither sface nor a recogniser's folder")
        return name


def _detector_size(default: str) -> Any:
    """Returns the field for the detector's size, whose default differs between commands."""
    return Field(
        None, ge=32, le=4096, description=f"Longer side that the detector sees. By default {default}."
    )


class DetectionOptions(OptionSet):
    """Controls which faces the detector finds."""

    detector_size: int | None = _detector_size("the image's, up to 1920")
    min_score: float | None = Field(
        None, ge=0.2, le=1, description="Least detector score. By default 0.7, or 0.5 for insightface packs."
    )
    min_size: float = Field(0, ge=0, description="Ignore faces smaller than this, in pixels a side.")
    rotate: bool = Field(False, description="Also look for faces on their side or upside down.")


class AnalyzeOptions(DetectionOptions):
    """The options of `analyze`."""

    landmarks: bool = Field(True, description="Report the dense landmarks.")
    embeddings: bool = Field(False, description="Report each face's embedding.")


class CompareOptions(DetectionOptions):
    """The options of `compare`."""

    face_a: int = Field(0, ge=0, description="Which face of the first image, from 0, largest first.")
    face_b: int = Field(0, ge=0, description="Which face of the second image.")


class MatchOptions(OptionSet):
    """Controls when a face counts as a match in a search among many."""

    threshold: float | None = Field(
        None,
        le=1,
        description="Least similarity of a match. "
        "By default stricter than for a pair, and more so in a large gallery.",
    )

    def threshold_for(self, recognizer: "Recognizer", gallery_faces: int = 1) -> float:
        """Returns the user's threshold, or else the recogniser's for a gallery of this size."""
        return recognizer.gallery_threshold(gallery_faces) if self.threshold is None else self.threshold


class FindOptions(MatchOptions):
    """The options of `find`."""

    face: int | None = Field(None, ge=0, description="Which face of the photo, from 0, largest first.")
    detector_size: int | None = _detector_size("640 of a video; a picture's, up to 1920")


class EnrolOptions(DetectionOptions):
    """The options for adding photos to a gallery."""

    face: int | None = Field(None, ge=0, description="Which face of each photo, from 0, largest first.")


class CandidateOptions(MatchOptions):
    """The options for identifying faces that have already been detected."""

    candidates: int = Field(3, ge=0, le=100, description="How many of the most alike people to list.")


class IdentifyOptions(CandidateOptions, DetectionOptions):
    """The options for identifying the faces in a picture."""


class ExtractOptions(DetectionOptions):
    """The options that change what is extracted. A run resumes only with the same values."""

    size: int = Field(512, ge=32, le=2048, description="Side of each aligned face, in pixels.")
    every: int = Field(1, ge=1, description="Take every Nth frame or image.")
    masks: bool = Field(True, description="Write the components and extended masks.")
    draw_landmarks: bool = Field(False, description="Draw the landmarks on the faces, to check them.")


class RunOptions(OptionSet):
    """Controls how `extract` runs. These may differ when it resumes."""

    fsa: bool = Field(False, description="Also write faceswap's alignments.fsa.")
    processes: int | None = Field(None, ge=1, le=256, description="By default one for each CPU; 4 on a GPU.")
    stall_seconds: float | None = Field(
        None, gt=0, description="Give up when one image takes this long. By default 120; 1200 where compiled."
    )
