"""Tells on which frames something, such as a hand, is in front of a tracked mouth."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from talkface.pipelines.arrays import Image, Integers, true_spans
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.classifiers import mouth_occlusion_probability
from talkface.pipelines.faces.models.hands import hand_occlusion_fraction
from talkface.pipelines.runtime.prefetch import read_ahead
from talkface.pipelines.tracking.gaps import Reason
from talkface.pipelines.tracking.tracks import TrackedFrame


@dataclass(frozen=True)
class OcclusionSettings:
    interval_frames: int = 3  # Each mouth is checked once in this many frames.
    min_probability: float = 0.6  # Above this, the classifier's word that a mouth is covered is taken.
    hand_margin_cm: float = 0.5  # A hand counts this far from the lips, since that skin is redrawn too.
    # A bare neck can pass for a hand, but neither with this probability nor for more than so many frames.
    sure_hand_probability: float = 0.9
    max_false_alarm_frames: int = 12
    isolation_frames: int = 9  # One check is overruled if the mouth is clear for this long on each side.
    context_frames: int = 60  # Within this distance of a sure occlusion, any hand is believed.


SETTINGS = OcclusionSettings()


class Occlusion(IntEnum):
    NONE = 0
    POSSIBLE = 1
    SURE = 2


def with_occlusions(frames: Iterable[TrackedFrame]) -> Generator[tuple[TrackedFrame, dict[int, Occlusion]]]:
    """Yields each frame with the latest check of each track's mouth. Another thread makes the checks."""

    def submit_checks() -> Iterator[tuple[TrackedFrame, dict[int, Future[Occlusion]]]]:
        checks: dict[int, Future[Occlusion]] = {}
        for frame in frames:
            recent = checks if frame.number % SETTINGS.interval_frames else {}
            checks = {
                number: recent.get(number) or pool.submit(_check, frame.image, face)
                for number, face in frame.faces.items()
            }
            yield frame, checks

    with ThreadPoolExecutor(1) as pool:
        for frame, checks in read_ahead(submit_checks(), SETTINGS.interval_frames):
            yield frame, {number: check.result() for number, check in checks.items()}


def settle_reasons(reasons: Integers, occlusions: Integers) -> Integers:
    """Returns the final `Reason` for each frame of a track, once all of it has been seen.

    `reasons` holds what each frame shows by itself. A possible occlusion is added to them only if it lasts,
    or if it is near a frame that cannot be dubbed.
    """
    reasons, is_usable = reasons.copy(), (reasons == Reason.NONE) & (occlusions == Occlusion.NONE)
    for start, stop in true_spans(~is_usable):
        # One check's word is not worth a return to the old speech, which with its fades lasts half a second.
        margin = SETTINGS.isolation_frames
        is_alone = (~is_usable[max(start - margin, 0) : stop + margin]).sum() <= SETTINGS.interval_frames
        if is_alone and start > 0 and stop < len(reasons) and (reasons[start:stop] == Reason.COVERED).all():
            reasons[start:stop], is_usable[start:stop] = Reason.NONE, True
    for start, stop in true_spans(~is_usable):
        around = reasons[max(start - SETTINGS.context_frames, 0) : stop + SETTINGS.context_frames]
        is_usable[start:stop] = stop - start <= SETTINGS.max_false_alarm_frames and not around.any()
    reasons = np.where(~is_usable & (reasons == Reason.NONE), Reason.COVERED, reasons)
    # Mouths are checked only now and then, so the frames next to an unusable one are not trusted either.
    margin = SETTINGS.interval_frames
    nearby = sliding_window_view(np.pad(reasons, margin), 2 * margin + 1).max(1)
    return np.where(is_usable, nearby, reasons).astype(np.uint8)


def _check(image: Image, face: Face) -> Occlusion:
    if mouth_occlusion_probability(image, face.keypoints) > SETTINGS.min_probability:
        return Occlusion.SURE
    if not hand_occlusion_fraction(image, face, SETTINGS.hand_margin_cm):
        return Occlusion.NONE
    is_sure = hand_occlusion_fraction(image, face, SETTINGS.hand_margin_cm, SETTINGS.sure_hand_probability)
    return Occlusion.SURE if is_sure else Occlusion.POSSIBLE
