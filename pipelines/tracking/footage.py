"""What engines read of footage: one speaker's lower face on each frame. The pixels stay in the file."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats, Integers, Records
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.geometry import canonical_mesh
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP, JAW, OUTER_BOTTOM, OUTER_TOP
from talkface.pipelines.media.video.decode import Video
from talkface.pipelines.media.video.timeline import Timeline
from talkface.pipelines.runtime.spool import Spool
from talkface.pipelines.tracking.gaps import Gap, Reason, find_gaps
from talkface.pipelines.tracking.shots import Shot

if TYPE_CHECKING:
    from talkface.pipelines.tracking.survey import Survey

_LIPS = [*INNER_TOP, *INNER_BOTTOM, *OUTER_TOP, *OUTER_BOTTOM]
_AROUND_LIPS = [*JAW, *landmarks.LOWER_NOSE, *landmarks.MOUTH_REGION, *landmarks.CHEEKBONES]
LOWER_FACE_POINTS = sorted({*_LIPS, *_AROUND_LIPS})
# This is one face on one frame. Its points are in the picture at scale * shape @ rotation.T + origin.
# Surveys store it, so a change to it or to LOWER_FACE_POINTS needs a new survey format.
OBSERVATION = np.dtype(
    [
        ("frame", np.int32),
        ("scale", np.float32),  # In pixels per centimetre.
        ("rotation", np.float32, (3, 3)),
        ("origin", np.float32, 3),
        ("shape", np.float16, (len(LOWER_FACE_POINTS), 3)),  # In centimetres, facing forward.
        ("light", np.float16, 3),  # This is the logarithm of the face's mean colour.
        ("usable", bool),  # Nothing on this frame alone speaks against dubbing it.
    ]
)


class VisibleSpan(NamedTuple):
    """Consecutive frames on which the speaker's mouth is in plain view. An end at a cut needs no fade."""

    frames: range
    fades_in: bool
    fades_out: bool


@dataclass(frozen=True, eq=False)
class Footage:
    video: Video
    size: tuple[int, int]  # Width and height, in pixels.
    times: Doubles  # [frames], in seconds.
    loop: range  # These frames may play back and forth when the speech outlasts the footage.
    people: int  # This is how many people the footage shows.
    spans: list[VisibleSpan]
    observations: Spool  # It holds an OBSERVATION for each frame of each visible span, in order.
    reasons: Integers  # [frames]: the `Reason` that each frame is not dubbed.
    shots: Callable[[], list[Shot]]  # Only layouts need these, and an old survey must decode to get them.
    survey: "Survey | None" = None  # The speaker was selected from this. An old survey has nobody else.
    person: int | None = 0  # This is the speaker's index among the survey's people, if anyone speaks.
    prepared: Mapping[str, NDArray[np.generic]] = field(default_factory=dict)  # An engine saved these.

    @property
    def seconds(self) -> float:
        return float(self.times[-1]) + self.video.frame_seconds

    def observation_rows(self) -> Integers:
        """Returns each frame's row among the observations, or -1 if it is not dubbed."""
        is_dubbed = self.reasons == Reason.NONE
        return np.where(is_dubbed, np.cumsum(is_dubbed) - 1, -1)

    def gaps(self, timeline: Timeline, seconds: float) -> list[Gap]:
        """Returns the times that a dub of this timeline and length leaves unchanged, and why."""
        return find_gaps(self.reasons[timeline.frames], timeline.times, seconds)


def face_boxes(blocks: Iterable[Records], frames: int) -> Floats:
    """Returns [frames, 4]: the box of the face in each of these observations, and NaN on other frames."""
    boxes = np.full((frames, 4), np.nan, np.float32)
    for rows in blocks:
        rotated = canonical_mesh()[landmarks.FACE_EXTREMES] @ rows["rotation"].swapaxes(1, 2)
        points = (rows["scale"][:, None, None] * rotated + rows["origin"][:, None])[..., :2]
        boxes[rows["frame"]] = np.hstack([points.min(1), points.max(1)])
    return boxes


def to_full_mesh(shapes: AnyFloats) -> Floats:
    """Puts lower faces [..., points, 3] at their indices in the whole mesh. Its other points are zero."""
    meshes = np.zeros((*shapes.shape[:-2], landmarks.NUM_SURFACE_POINTS, shapes.shape[-1]), np.float32)
    meshes[..., LOWER_FACE_POINTS, :] = shapes
    return meshes
