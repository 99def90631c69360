"""A portrait, taken apart so that it can be posed."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.canvas import Canvas
from talkface.pipelines.engines.lite.mouth.lower_face import LowerFace
from talkface.pipelines.engines.lite.portrait.eyes import Eye
from talkface.pipelines.engines.lite.portrait.head import HeadWarp
from talkface.pipelines.runtime.memory import release_memory

KEPT_PUPPETS = 2  # so that a batch or an avatar prepares its portrait once


@dataclass(frozen=True, eq=False)
class PortraitParts:
    canvas: Canvas
    head: HeadWarp
    lower_face: LowerFace
    eyes: tuple[Eye, ...]  # none if they are left as they are


def split_portrait(portrait: Image, mesh: Floats, can_blink: bool = True) -> PortraitParts:
    return _puppet(portrait.tobytes(), portrait.shape, mesh.astype(np.float32).tobytes(), can_blink)


@lru_cache(KEPT_PUPPETS)
def _puppet(pixels: bytes, shape: tuple[int, ...], points: bytes, can_blink: bool) -> PortraitParts:
    mesh = np.frombuffer(points, np.float32).reshape(-1, 3)
    head = HeadWarp(np.frombuffer(pixels, np.uint8).reshape(shape), mesh)
    canvas = head.canvas
    eyes = (Eye(canvas, 0), Eye(canvas, 1)) if can_blink else ()
    release_memory()  # the render's threads would not reuse what this one has freed
    return PortraitParts(canvas, head, LowerFace(canvas), eyes)
