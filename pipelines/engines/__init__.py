"""The engines, behind one small protocol."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from talkface.pipelines.arrays import Image
    from talkface.pipelines.faces.face import Face
    from talkface.pipelines.media.audio import Speech
    from talkface.pipelines.motion.track import Track
    from talkface.pipelines.options import Device, EngineName, Options
    from talkface.pipelines.progress import OnProgress


@dataclass(frozen=True)
class Scene:
    """All that an engine needs to know about one video."""

    portrait: Image  # already at the video's size
    face: Face  # in the portrait's pixels, with the dense mesh
    speech: Speech | None  # None for a silent driving video
    track: Track | None  # one entry for each frame; not yet retargeted
    frames: int
    seed: int
    options: Options


class Engine(Protocol):
    device: str  # what "auto" became: "cpu", "cuda" or "mps"

    def render(self, scene: Scene, on_progress: OnProgress) -> Generator[Image]:
        """Yields `scene.frames` frames of the portrait's size, as they are made."""


@cache
def load_engine(name: EngineName, device: Device = "auto", models: Path | None = None) -> Engine:
    """The engine, ready to render; it stays loaded for the next video."""
    return import_module(f"{__name__}.{name}.engine").load(device, models)
