"""What the rest of the program needs to know about an engine. Reading a description loads no network."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from talkface.pipelines.engines.protocols import DubEngine, LiveEngine, PortraitEngine
from talkface.pipelines.faces.limits import UPRIGHT_ONLY, FaceLimits
from talkface.pipelines.options.base import Device, OptionSet

MIN_FACE_PIXELS = 96  # A face that is lower than this has too little detail in its mouth.


@dataclass(frozen=True, kw_only=True)
class EngineDescription:
    # Each loader takes a device and the models folder. An engine leaves out those that it cannot honour.
    load_for_portraits: Callable[[Device, Path | None], PortraitEngine] | None = None
    load_for_dubs: Callable[[Device, Path | None], DubEngine] | None = None
    load_for_live: Callable[[Device, Path | None], LiveEngine] | None = None
    options: type[OptionSet]  # These are the options that this engine alone takes.
    models: tuple[str, ...] = ()  # These are the entries of configs/models.toml that it loads.
    stall_seconds: float  # A render that reports no progress for this long has hung.
    trial_options: dict[str, object]  # These make the quickest render that shows that the engine works.
    worker_bytes: float | None  # The memory of one CPU worker, or None if one worker keeps all cores busy.
    gains_from_gpu: bool = True  # If it does not, it runs on a GPU only when the user names one.
    face_limits: FaceLimits = UPRIGHT_ONLY  # A portrait past these is refused.
    takes_motion: bool = True  # Whether it draws generated motion, and does not make its own from the speech.
    min_face_pixels: int = MIN_FACE_PIXELS  # A portrait that is shown small is not shrunk past this.
    alpha: bool = False  # Whether it can draw a cut-out person, so that the background can be replaced.
