from types import SimpleNamespace

import numpy as np
import pytest

from talkface.pipelines.compose.layers import flatten
from talkface.pipelines.context import Context
from talkface.pipelines.engines import load_portrait_engine
from talkface.pipelines.engines.protocols import RenderInput
from talkface.pipelines.faces.landmarks import measure
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.faces.portrait import Portrait
from talkface.pipelines.media.image.io import read_image
from talkface.pipelines.motion.driving.driver import transfer_motion
from talkface.pipelines.motion.generator import MotionGenerator
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.options.motion import MotionOptions
from training.clips.tracking import SingleFaceTracker


def portrait_of(image):
    faces = find_faces(image)
    return Portrait(image, faces[0], faces)


@pytest.fixture(scope="session")
def engine():
    return load_portrait_engine("lite", "cpu")


@pytest.fixture(scope="session")
def portraits(examples):
    """Returns two portraits. Hopper has closed lips and glasses, and the astronaut has a wide smile."""
    return SimpleNamespace(
        hopper=read_image(examples / "grace_hopper.jpg")[:448, 64:448].copy(),
        astronaut=read_image(examples / "astronaut.png")[:256, 96:352].copy(),
    )


@pytest.fixture(scope="session")
def draw(engine):
    """Returns a function that renders a picture, or a prepared subject, with given chunks of motion."""

    def run(subject, *chunks, seed=1):
        if isinstance(subject, np.ndarray):
            subject = engine.prepare_portrait(portrait_of(subject))
        render_input = RenderInput(sum(map(len, chunks)), seed, MotionOptions(), chunks)
        return np.stack([flatten(layers) for layers in subject.render(render_input, Context())])

    return run


@pytest.fixture(scope="session")
def posed(draw):
    """Returns a function that renders a frame for each lip gap, with any other fields of the motion."""

    def run(portrait, gaps, **fields):
        fields = {"gap_cm": gaps, "teeth_gap_cm": np.array(gaps) / 2} | fields
        motion = Motion.at_rest(len(gaps)).map(np.copy)
        parts = motion.lips, motion.head, motion.eyes, motion.expression
        for name, values in fields.items():
            [part] = (part for part in parts if hasattr(part, name))
            getattr(part, name)[:] = values
        return draw(portrait, motion)

    return run


@pytest.fixture(scope="session")
def render(draw):
    """Returns a function that renders a picture with the motion generated for speech or a driving track."""

    def run(image, frames, speech=None, track=None, seed=1, fps=30, liveliness=1):
        driver = track and transfer_motion(track, portrait_of(image), None, liveliness, lips=not speech)
        motion = MotionGenerator(fps, seed, liveliness, driver).generate(
            speech.chunks() if speech else (), frames
        )
        return draw(image, *motion, seed=seed)

    return run


@pytest.fixture(scope="session")
def expressions():
    """Returns a function that tracks the face in some frames, and measures its expression on each."""

    def run(frames):
        tracker = SingleFaceTracker()
        return np.array([measure(tracker.step(frame).mesh) for frame in frames])

    return run
