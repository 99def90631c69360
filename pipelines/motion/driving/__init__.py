"""A face that was followed through a video, as a track."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import chain
from math import inf
from pathlib import Path

import numpy as np

from talkface.pipelines.arrays import Floats, smoothstep
from talkface.pipelines.context import Context
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.faces.models.pack import FacePack
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.video.decode import Video, open_video
from talkface.pipelines.motion.driving.mesh_to_motion import (
    MeshMeasurements,
    measure_mesh,
    measurements_to_motion,
)
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.motion.timing import even_times, interpolate
from talkface.pipelines.motion.track import Track
from talkface.pipelines.progress import OnProgress, ignore
from talkface.pipelines.tracking.driver import follow_person
from talkface.pipelines.tracking.people import optional_recognizer
from talkface.pipelines.tracking.smoothing import remove_jitter, smooth

EASE_SECONDS = 0.5  # after a cut, the pose before it gives way over this time
HEAD_SMOOTHING_SECONDS, EXPRESSION_SMOOTHING_SECONDS = 0.04, 0.025  # against the mesh's jitter
READINGS_AT_ONCE = 256  # are joined into arrays, which take a twentieth of the memory


def track_video(
    path: Path | str,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore,
    *,
    face: int = 0,
    pack: FacePack | None = None,
    seconds: float = inf,
    recognizer: str | None = None,
    models: Path | None = None,
) -> Track:
    """Follows one person, up to `seconds` or as soon afterwards as they have been seen."""
    context = Context(limits, models, on_progress)
    video = open_video(Path(path), context)
    return track_driver(video, context, face=face, pack=pack, seconds=seconds, recognizer=recognizer)


def track_driver(
    video: Video,
    context: Context,
    *,
    face: int = 0,
    pack: FacePack | None = None,
    seconds: float = inf,
    recognizer: str | None = None,
) -> Track:
    """Does the work of `track_video`, for a video that has already been probed."""
    pack = pack or builtin_pack()
    tracks: dict[int, _Shot] = defaultdict(_Shot)
    times, size, shots = follow_person(
        video,
        face,
        seconds,
        pack,
        lambda: optional_recognizer(recognizer, pack, context.models),
        lambda track, time, found: tracks[track].add(time, found),
        context,
    )
    return _track_of([_Shot.join([tracks[track] for track in shot]) for shot in shots], times, size)


@dataclass
class _Shot:
    """The frames between two cuts that have the face."""

    times: list[float] = field(default_factory=list)
    keypoints: list[Floats] = field(default_factory=list)
    readings: list[MeshMeasurements] = field(default_factory=list)  # none from a pack without a mesh

    @classmethod
    def join(cls, parts: list["_Shot"]) -> "_Shot":
        return cls(*(list(chain(*lists)) for lists in zip(*(vars(part).values() for part in parts))))

    def add(self, seconds: float, face: Face) -> None:
        self.times.append(seconds)
        self.keypoints.append(face.keypoints[:3].copy())
        if face.mesh is not None:
            self.readings.append(measure_mesh(face.mesh))
            if len(self.times) % READINGS_AT_ONCE == 0:
                self.readings[-READINGS_AT_ONCE:] = [MeshMeasurements.join(self.readings[-READINGS_AT_ONCE:])]


def _track_of(shots: list[_Shot], times: Floats, size: tuple[int, int]) -> Track:
    """At the video's usual frame rate. Frames without the face are bridged."""
    seen, (even, fps) = np.concatenate([shot.times for shot in shots]), even_times(times)

    def continuous(values: Floats) -> Floats:
        return interpolate(even, seen, _eased(values, seen, [len(shot.times) for shot in shots]))

    keypoints = remove_jitter(continuous(_anchored([np.array(shot.keypoints) for shot in shots])), fps)
    track = Track(keypoints, fps, size, missing=len(times) - len(seen))
    if not shots[0].readings:
        return track
    motion = Motion.join([measurements_to_motion(MeshMeasurements.join(shot.readings)) for shot in shots])
    quick = motion.map(lambda values: interpolate(even, seen, values))
    steadier = quick.map(lambda values: smooth(values, EXPRESSION_SMOOTHING_SECONDS * fps))
    return replace(
        track,
        head=motion.head.map(lambda values: smooth(continuous(values), HEAD_SMOOTHING_SECONDS * fps)),
        expression=motion.expression.map(
            lambda values: smooth(continuous(values), EXPRESSION_SMOOTHING_SECONDS * fps)
        ),
        eyes=replace(steadier.eyes, blink=quick.eyes.blink),
        lips=replace(quick.lips, shape_cm=steadier.lips.shape_cm),
    )


def _anchored(shots: list[Floats]) -> Floats:
    """Each shot's keypoints [frames, 3, 2], moved so that its usual face lies on the first shot's."""
    usual = [np.median(shot, 0) for shot in shots]
    widths = [np.linalg.norm(face[1] - face[0]) for face in usual]
    later = (
        (shot - face) * widths[0] / width + usual[0]
        for shot, face, width in zip(shots[1:], usual[1:], widths[1:])
    )
    return np.concatenate([shots[0], *later])


def _eased(values: Floats, times: Floats, shot_lengths: list[int]) -> Floats:
    """With the jump at each cut spread over the time after it."""
    values = values.copy()
    for cut in np.cumsum(shot_lengths[:-1], dtype=int):
        after = slice(cut, np.searchsorted(times, times[cut - 1] + EASE_SECONDS))
        share = smoothstep(times[after] - times[cut - 1], EASE_SECONDS, 0)
        values[after] += np.multiply.outer(share, values[cut - 1] - values[cut])
    return values
