"""Prepares footage for dubbing: it decides how strongly each frame is dubbed, and builds the mouth bank."""

from dataclasses import dataclass

import numpy as np

from talkface.pipelines.arrays import Floats, Integers, smoothstep
from talkface.pipelines.engines.lite.dub import serialization
from talkface.pipelines.engines.lite.dub.calibration import calibrate
from talkface.pipelines.engines.lite.dub.mouth_bank import (
    SpeakerMouthBank,
    articulation_features,
    build_mouth_bank,
)
from talkface.pipelines.engines.lite.dub.neutral_shape import HeadStateReader, HeadStates, measure_lips
from talkface.pipelines.engines.lite.dub.own_sound import find_own_sound
from talkface.pipelines.engines.protocols import FootageReader
from talkface.pipelines.runtime.inference.networks import Network
from talkface.pipelines.tracking.footage import Footage, VisibleSpan

FADE_SECONDS = 0.16  # The change from the footage's own mouth to the new one, or back, takes this long.
MAX_CANDIDATE_FRAMES = 2048  # The bank is selected from at most this many evenly spaced frames.


@dataclass(frozen=True, eq=False)
class FootageParts:
    """What every dub of one piece of footage shares."""

    footage: Footage
    rows: Integers  # [frames]: each frame's row in the footage's observations, or -1 if it is not dubbed.
    strengths: Floats  # [rows]: from 0, which keeps the old speech, to 1, which replaces it.
    bank: SpeakerMouthBank


def analyze_footage(footage: Footage, reader: FootageReader, denoiser: Network) -> FootageParts:
    """Prepares footage. The mouth bank is built only if the footage's survey does not already hold it."""
    strengths = np.concatenate([_strengths(span, 1 / footage.video.frame_seconds) for span in footage.spans])
    if not (bank := serialization.from_arrays(footage.prepared)):
        bank = _collect_mouths(footage, strengths, reader, denoiser)
    return FootageParts(footage, footage.observation_rows(), strengths, bank)


def _collect_mouths(
    footage: Footage, strengths: Floats, reader: FootageReader, denoiser: Network
) -> SpeakerMouthBank:
    filmed_cm = np.vstack([measure_lips(block["shape"]) for block in footage.observations.blocks()])
    spans, fps = [span.frames for span in footage.spans], 1 / footage.video.frame_seconds
    sound = find_own_sound(reader.predict_lips(footage.times), np.concatenate(spans), filmed_cm[:, 0], fps)
    # Frames in a fade are near an occlusion, so their mouths may be half hidden.
    rows = np.flatnonzero(strengths >= min(strengths.max(), 1))
    rows = rows[:: 1 + len(rows) // MAX_CANDIDATE_FRAMES]
    heads = HeadStates.join(list(map(HeadStateReader(footage).read, rows.tolist())))
    articulation = np.where(sound.is_own[rows, None], articulation_features(sound.predicted[rows]), np.nan)
    return build_mouth_bank(heads, articulation, calibrate(filmed_cm, spans, sound, fps), reader, denoiser)


def _strengths(span: VisibleSpan, fps: float) -> Floats:
    """Returns the strength on each frame of a span, which is 1 except where the span fades in or out."""
    rise = smoothstep(np.arange(1, len(span.frames) + 1) / fps, 0, FADE_SECONDS).astype(np.float32)
    return np.minimum(np.maximum(rise, not span.fades_in), np.maximum(rise[::-1], not span.fades_out))
