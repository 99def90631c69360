"""Footage, prepared for dubbing: where it takes new speech, and a bank of its mouths."""

from dataclasses import dataclass

import numpy as np

from talkface.pipelines.arrays import Floats, smoothstep
from talkface.pipelines.engines.lite.dub import serialization
from talkface.pipelines.engines.lite.dub.mouth_bank import SpeakerMouthBank, collect_mouths
from talkface.pipelines.engines.lite.dub.neutral_shape import HeadReader, Heads
from talkface.pipelines.engines.protocols import FootageReader
from talkface.pipelines.runtime.inference.networks import Network
from talkface.pipelines.tracking.footage import Footage, VisibleSpan

FADE_SECONDS = 0.16  # from the footage's own mouth to the new one, and back
MAX_CANDIDATES = 2048  # frames, evenly spaced, from which the bank is chosen


@dataclass(frozen=True, eq=False)
class FootageParts:
    footage: Footage
    strengths: Floats  # of the new speech at each of its sightings, from 0 to 1
    places: Floats  # for each of its frames, the place among those, or -1
    mouths: SpeakerMouthBank


def analyze_footage(footage: Footage, reader: FootageReader, denoiser: Network) -> FootageParts:
    strengths = np.concatenate([_strengths(run, 1 / footage.video.frame_seconds) for run in footage.runs])
    if not (mouths := serialization.from_arrays(footage.prepared)):
        # Near a cover, a mouth may be half hidden.
        whole = np.flatnonzero(strengths >= min(strengths.max(), 1))
        candidates = Heads.join(
            list(map(HeadReader(footage), whole[:: 1 + len(whole) // MAX_CANDIDATES].tolist()))
        )
        mouths = collect_mouths(candidates, reader, denoiser)
    return FootageParts(footage, strengths, footage.places(), mouths)


def _strengths(run: VisibleSpan, fps: float) -> Floats:
    rise = smoothstep(np.arange(1, len(run.frames) + 1) / fps, 0, FADE_SECONDS).astype(np.float32)
    return np.minimum(np.maximum(rise, not run.fades_in), np.maximum(rise[::-1], not run.fades_out))
