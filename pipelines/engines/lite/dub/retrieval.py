"""Which of a person's mouths each frame of a dub blends. Choices linger, or the teeth would flicker."""

from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.engines.lite.dub.mouth_bank import describe
from talkface.pipelines.engines.lite.dub.neutral_shape import HeadReader, Heads
from talkface.pipelines.engines.lite.dub.prepared import FootageParts
from talkface.pipelines.motion.motion import Lips

NEAREST, MAX_BLENDED = 6, 5  # mouths that join on each frame, and that are drawn
LINGER_SECONDS = 0.4
REACH = 7  # a mouth whose gap is this many visible differences from the wanted one has all but gone


class RetrievedMouths(NamedTuple):
    head: Heads  # with one entry
    strength: float  # of the new speech
    lips: Floats  # [1, 2]: the wanted gap and width
    mouths: Floats  # their numbers in the bank
    weights: Floats


class MouthRetriever:
    """One render's state."""

    def __init__(self, speaker: FootageParts) -> None:
        self._speaker, self._weights = speaker, np.zeros(len(speaker.mouths.heads))
        self._head_at = HeadReader(speaker.footage)
        self._kept = np.exp(-speaker.footage.video.frame_seconds / LINGER_SECONDS)

    def __call__(self, frame: int, lips: Lips) -> RetrievedMouths | None:
        """For the next frame, whose `lips` have one entry. None if it passes through unchanged."""
        speaker, bank = self._speaker, self._speaker.mouths.bank
        if (place := int(speaker.places[frame])) < 0:
            return None
        head, strength = self._head_at(place), speaker.strengths[place]
        wanted = head.lips + strength * (speaker.mouths.wanted(lips) - head.lips)
        point = describe(head, wanted)
        [nearest], [weights] = bank.nearest(point, NEAREST)
        self._weights *= self._kept * np.exp(-np.square(2 * (bank.points[:, 0] - point[0, 0]) / REACH))
        self._weights[nearest] += (1 - self._weights.sum()) * weights
        order = np.argsort(-self._weights, kind="stable")[: MAX_BLENDED + 1]
        # Less the first that is left out, so that none joins or leaves with a jump.
        drawn = self._weights[order[:MAX_BLENDED]] - self._weights[order[MAX_BLENDED:]].sum() + 1e-9
        return RetrievedMouths(
            head, strength, wanted, order[:MAX_BLENDED], (drawn / drawn.sum()).astype(np.float32)
        )
