"""Splits a portrait into the parts that can be posed, and caches the result by the portrait's content."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.mouth.lower_face import LowerFace
from talkface.pipelines.engines.lite.portrait.eyes import Eye
from talkface.pipelines.engines.lite.portrait.forehead import Forehead
from talkface.pipelines.engines.lite.portrait.head import HeadWarp
from talkface.pipelines.runtime.memory import release_memory

CACHED_PORTRAITS = 2  # With a cache, a batch or an avatar prepares its portrait only once.


@dataclass(frozen=True, eq=False)
class PortraitParts:
    """What every render of one portrait shares."""

    head: HeadWarp
    lower_face: LowerFace
    forehead: Forehead
    eyes: tuple[Eye, ...]  # This is empty if the eyes are left as they are.


def split_portrait(portrait: Image, mesh: Floats, can_blink: bool = True) -> PortraitParts:
    """Prepares an RGB or RGBA portrait, given its face's mesh [478, 3]."""
    # Bytes can be hashed, and are a copy that the caller cannot change afterwards.
    return _split_cached(portrait.tobytes(), portrait.shape, mesh.astype(np.float32).tobytes(), can_blink)


@lru_cache(CACHED_PORTRAITS)
def _split_cached(pixels: bytes, shape: tuple[int, ...], points: bytes, can_blink: bool) -> PortraitParts:
    mesh = np.frombuffer(points, np.float32).reshape(-1, 3)
    head = HeadWarp(np.frombuffer(pixels, np.uint8).reshape(shape), mesh)
    eyes = (Eye(head.canvas, 0), Eye(head.canvas, 1)) if can_blink else ()
    release_memory()  # The render's threads would not reuse the memory that this thread has freed.
    lower_face = LowerFace(head.canvas)
    return PortraitParts(head, lower_face, Forehead(head.canvas, lower_face.mouth.shadow_gamma), eyes)
