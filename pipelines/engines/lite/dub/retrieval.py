"""Retrieves the exemplars that each frame of a dub blends.

Taking only the nearest neighbours on each frame would make the teeth flicker. So every exemplar keeps a
weight that decays over time, and decays faster once its lip shape no longer fits. The weight that is freed
goes to the current frame's nearest neighbours, and the heaviest few exemplars are drawn.
"""

from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Integers
from talkface.pipelines.engines.lite.dub.mouth_bank import articulation_features, mouth_features
from talkface.pipelines.engines.lite.dub.neighbours import nearest_neighbours
from talkface.pipelines.engines.lite.dub.neutral_shape import HeadStateReader, HeadStates
from talkface.pipelines.engines.lite.dub.prepared import FootageParts
from talkface.pipelines.motion.motion import Lips

MAX_BLENDED = 3  # At most this many exemplars are drawn on a frame.
DECAY_SECONDS = 0.4  # This is the time constant of a weight's decay.
DECAY_UNITS = (3, 3)  # It also falls by a factor of e per frame when the gap or width is this far out.
CONTINUITY = 0.7  # The appearance that is sought lies this far from the usual one towards the last frame's.
UNKNOWN_SOUND_UNITS = 0.6  # An exemplar whose sound is unknown is this far out in each feature of it.


class RetrievedMouths(NamedTuple):
    """What the renderer needs to dub one frame."""

    head: HeadStates  # This has length 1.
    strength: float  # This runs from 0, which keeps the old speech, to 1.
    lips_cm: AnyFloats  # [1, 2]: the gap and width to draw.
    indices: Integers  # These are the exemplars' indices in the bank, with the heaviest first.
    weights: Floats  # These sum to 1.


class MouthRetriever:
    """Holds the exemplars' weights for one render, and so must be called on its frames in order."""

    def __init__(self, parts: FootageParts) -> None:
        self._parts = parts
        self._heads = HeadStateReader(parts.footage)
        self._weights = np.zeros(len(parts.bank.heads))
        self._decay = np.exp(-parts.footage.video.frame_seconds / DECAY_SECONDS)

    def __call__(self, frame_index: int, lips: Lips, max_strength: float = 1) -> RetrievedMouths | None:
        """Returns the exemplars for one frame's `lips`, or None if that frame is not dubbed."""
        if (row := int(self._parts.rows[frame_index])) < 0 or not max_strength:
            return None
        bank, head = self._parts.bank, self._heads.read(row)
        strength = min(self._parts.strengths[row], max_strength)
        lips_cm = head.lips_cm + strength * (bank.calibration.apply(lips, row) - head.lips_cm)
        errors = bank.features - mouth_features(head, lips_cm)
        sound_errors = np.nan_to_num(bank.articulation - articulation_features(lips), nan=UNKNOWN_SOUND_UNITS)
        changes = bank.appearance - CONTINUITY * (self._weights @ bank.appearance)
        neighbours, neighbour_weights = nearest_neighbours(np.hstack([errors, sound_errors, changes]))
        self._weights *= self._decay * np.exp(-np.square(errors[:, :2] / DECAY_UNITS).sum(1))
        self._weights[neighbours] += (1 - self._weights.sum()) * neighbour_weights
        order = np.argsort(-self._weights, kind="stable")
        indices, runner_up = order[:MAX_BLENDED], order[MAX_BLENDED : MAX_BLENDED + 1]
        # Subtracting the runner-up's weight lets each exemplar enter and leave the blend without a jump.
        weights = self._weights[indices] - self._weights[runner_up].sum() + 1e-9
        return RetrievedMouths(head, strength, lips_cm, indices, (weights / weights.sum()).astype(np.float32))
