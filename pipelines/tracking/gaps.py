"""The times at which a dub leaves the footage unchanged, and the reason for each."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

import numpy as np

from talkface.pipelines.arrays import Doubles, Integers


class Reason(IntEnum):
    """Why a frame is not dubbed. Surveys store these numbers, so they must not change."""

    NONE = 0
    NO_FACE = 1
    OTHER_PEOPLE = 2
    UNIDENTIFIED = 3
    TURNED = 4
    COVERED = 5
    OUT_OF_FRAME = 6
    TOO_BRIEF = 7
    UNKNOWN = 8


EXPLANATIONS = {
    Reason.NO_FACE: "no face was found",
    Reason.OTHER_PEOPLE: "only other people's faces were found",
    Reason.UNIDENTIFIED: "there is no recogniser to tell whether a face in another scene is the speaker's",
    Reason.TURNED: "the speaker is turned too far from the camera",
    Reason.COVERED: "the speaker's mouth is covered",
    Reason.OUT_OF_FRAME: "the speaker's mouth is outside the picture",
    Reason.TOO_BRIEF: "the speaker's mouth is in view too briefly",
    Reason.UNKNOWN: "the survey found no clear view of the speaker's mouth",
}


@dataclass(frozen=True)
class Gap:
    start: float  # In seconds, like `end`.
    end: float
    reason: str  # This is the name of a `Reason`, in lower case.

    @property
    def explanation(self) -> str:
        return EXPLANATIONS[Reason[self.reason.upper()]]


def find_gaps(reasons: Integers, times: Doubles, seconds: float) -> list[Gap]:
    """Groups frames into spans of one reason. They are shown at `times`, in a video that lasts `seconds`."""
    edges = [0, *(np.flatnonzero(reasons[1:] != reasons[:-1]) + 1), len(reasons)]
    times = np.append(times, seconds).round(3)
    return [
        Gap(float(times[start]), float(times[stop]), Reason(reasons[start]).name.lower())
        for start, stop in pairwise(edges)
        if reasons[start] != Reason.NONE
    ]
