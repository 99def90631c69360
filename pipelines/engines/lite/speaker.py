"""Footage, prepared for dubbing: how the head moves without its speech, and a bank of its mouths."""

from dataclasses import dataclass

import numpy as np

from talkface.pipelines.arrays import Floats, ramp
from talkface.pipelines.engines.lite.own_mouths import OwnMouths, collect_mouths
from talkface.pipelines.engines.lite.silencing import Heads, silence
from talkface.pipelines.engines.protocol import Subject
from talkface.pipelines.faces.footage import Footage, Run
from talkface.pipelines.limits import Limits
from talkface.pipelines.progress import OnProgress
from talkface.pipelines.runtime.networks import Network
from talkface.pipelines.runtime.spool import Spool

FADE_SECONDS = 0.16  # from the footage's own mouth to the new one, and back
MOST_CANDIDATES = 4096  # frames, evenly spaced, from which the bank is chosen


@dataclass(frozen=True, eq=False)
class Speaker(Subject):
    heads: Spool  # a `HEAD` for each frame that is dubbed
    strengths: Floats  # of the new speech on those, from 0 to 1
    places: Floats  # for each frame of the footage, its place among those, or -1
    mouths: OwnMouths
    frame_seconds: float


def make_speaker(footage: Footage, denoiser: Network, limits: Limits, on_progress: OnProgress) -> Speaker:
    fps = 1 / footage.video.frame_seconds
    heads, strengths = silence(footage), np.concatenate([_strengths(run, fps) for run in footage.runs])
    whole = np.flatnonzero(strengths >= min(strengths.max(), 1))  # near a cover, a mouth may be partly hidden
    candidates = Heads.read(heads, whole[:: 1 + len(whole) // MOST_CANDIDATES])
    mouths = collect_mouths(footage.video, candidates, denoiser, limits, on_progress)
    return Speaker(None, heads, strengths, footage.places(), mouths, 1 / fps)


def _strengths(run: Run, fps: float) -> Floats:
    rise = ramp(np.arange(1, len(run.frames) + 1) / fps, 0, FADE_SECONDS).astype(np.float32)
    return np.minimum(np.maximum(rise, not run.fades_in), np.maximum(rise[::-1], not run.fades_out))
