from types import SimpleNamespace

import numpy as np
import pytest

from talkface.pipelines.engines import Scene, load_engine
from talkface.pipelines.faces.builtin import find_faces
from talkface.pipelines.faces.expression import measure
from talkface.pipelines.faces.tracking import Tracker
from talkface.pipelines.media.image import read_image
from talkface.pipelines.options import Options
from talkface.pipelines.progress import ignore


@pytest.fixture(scope="session")
def engine():
    return load_engine("lite", "cpu")


@pytest.fixture(scope="session")
def portraits(examples):
    """Shut lips and glasses, and a wide smile."""
    return SimpleNamespace(
        hopper=read_image(examples / "grace_hopper.jpg")[:448, 64:448].copy(),
        astronaut=read_image(examples / "astronaut.png")[:256, 96:352].copy(),
    )


@pytest.fixture(scope="session")
def render(engine):
    def run(portrait, frames, speech=None, track=None, seed=1, **options):
        scene = Scene(portrait, find_faces(portrait)[0], speech, track, frames, seed, Options(**options))
        return np.stack(list(engine.render(scene, ignore)))

    return run


@pytest.fixture(scope="session")
def expressions():
    def run(frames):
        tracker = Tracker()
        return np.array([measure(tracker.step(frame).mesh) for frame in frames])

    return run
