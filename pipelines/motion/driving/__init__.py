"""Turns the face in a driving video into a `Track` of its motion."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import chain
from math import inf
from pathlib import Path

import numpy as np

from talkface.pipelines.arrays import Doubles, Floats, smoothstep
from talkface.pipelines.context import Context
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.faces.models.pack import FacePack
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.video.decode import Video, open_video
from talkface.pipelines.motion.driving.mesh_to_motion import (
    MeshMeasurements,
    driver_to_motion,
    measure_mesh,
)
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.motion.timing import even_times, interpolate
from talkface.pipelines.motion.track import Track
from talkface.pipelines.progress import OnProgress, ignore_progress
from talkface.pipelines.tracking.driver import follow_driver
from talkface.pipelines.tracking.people import optional_recognizer
from talkface.pipelines.tracking.smoothing import remove_jitter, smooth

EASE_SECONDS = 0.5  # After a cut, the pose before it gives way over this time.
HEAD_SIGMA_SECONDS = 0.04  # Gaussian filters of these widths take out the mesh's jitter.
EXPRESSION_SIGMA_SECONDS = 0.025
BLOCK_FRAMES = 256  # This many frames' measurements are joined into arrays, in a twentieth of the memory.


def track_video(
    path: Path | str,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore_progress,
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
    samples: dict[int, _Samples] = defaultdict(_Samples)  # Each key is the number of a face track.
    times, size, shots = follow_driver(
        video,
        face,
        seconds,
        pack,
        lambda: optional_recognizer(recognizer, pack, context.models),
        lambda number, time, found: samples[number].add(time, found),
        context,
    )
    return _to_track([_Samples.join([samples[number] for number in shot]) for shot in shots], times, size)


@dataclass
class _Samples:
    """What was measured of a face on each frame of one face track, or of one shot."""

    times: list[float] = field(default_factory=list)
    keypoints: list[Floats] = field(default_factory=list)  # Each holds the eyes and the nose.
    measurements: list[MeshMeasurements] = field(default_factory=list)  # A pack without a mesh gives none.

    @classmethod
    def join(cls, parts: list["_Samples"]) -> "_Samples":
        return cls(*(list(chain(*lists)) for lists in zip(*(vars(part).values() for part in parts))))

    def add(self, seconds: float, face: Face) -> None:
        self.times.append(seconds)
        self.keypoints.append(face.keypoints[:3].copy())
        if face.mesh is not None:
            self.measurements.append(measure_mesh(face.mesh))
            if len(self.times) % BLOCK_FRAMES == 0:
                self.measurements[-BLOCK_FRAMES:] = [MeshMeasurements.join(self.measurements[-BLOCK_FRAMES:])]


def _to_track(shots: list[_Samples], times: Doubles, size: tuple[int, int]) -> Track:
    """Resamples the shots to the video's usual frame rate, and interpolates frames without the face."""
    face_times = np.concatenate([shot.times for shot in shots])
    track_times, fps = even_times(times)

    def resample_across_cuts(values: Floats) -> Floats:
        eased = _ease_cuts(values, face_times, [len(shot.times) for shot in shots])
        return interpolate(track_times, face_times, eased)

    keypoints = resample_across_cuts(_align_shots([np.array(shot.keypoints) for shot in shots]))
    track = Track(remove_jitter(keypoints, fps), fps, size, missing=len(times) - len(face_times))
    if not shots[0].measurements:
        return track
    motion = Motion.join([driver_to_motion(MeshMeasurements.join(shot.measurements), fps) for shot in shots])
    head_sigma, expression_sigma = HEAD_SIGMA_SECONDS * fps, EXPRESSION_SIGMA_SECONDS * fps
    # Blinks and the opening of the lips are too quick to be smoothed.
    unsmoothed = motion.map(lambda values: interpolate(track_times, face_times, values))
    smoothed = unsmoothed.map(lambda values: smooth(values, expression_sigma))
    return replace(
        track,
        head=motion.head.map(lambda values: smooth(resample_across_cuts(values), head_sigma)),
        expression=motion.expression.map(
            lambda values: smooth(resample_across_cuts(values), expression_sigma)
        ),
        eyes=replace(smoothed.eyes, blink=unsmoothed.eyes.blink),
        lips=replace(unsmoothed.lips, shape_cm=smoothed.lips.shape_cm),
    )


def _align_shots(shots: list[Floats]) -> Floats:
    """Joins the shots' keypoints [frames, 3, 2], with each median face moved onto the first shot's."""
    medians = [np.median(shot, 0) for shot in shots]
    eye_distances = [np.linalg.norm(face[1] - face[0]) for face in medians]
    later = (
        (shot - median) * eye_distances[0] / eye_distance + medians[0]
        for shot, median, eye_distance in zip(shots[1:], medians[1:], eye_distances[1:])
    )
    return np.concatenate([shots[0], *later])


def _ease_cuts(values: Floats, times: Doubles, shot_lengths: list[int]) -> Floats:
    """Returns the values with the jump at each cut spread over the time after it."""
    values = values.copy()
    for cut in np.cumsum(shot_lengths[:-1], dtype=int):
        after = slice(cut, np.searchsorted(times, times[cut - 1] + EASE_SECONDS))
        share = smoothstep(times[after] - times[cut - 1], EASE_SECONDS, 0)
        values[after] += np.multiply.outer(share, values[cut - 1] - values[cut])
    return values
