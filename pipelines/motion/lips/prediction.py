"""Holds what the offline and the streaming lip models share: their time step, inputs and outputs."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Floats, Pcm16
from talkface.pipelines.motion.motion import Lips, Series
from talkface.pipelines.runtime.inference.sessions import open_session
from talkface.pipelines.runtime.memory import release_memory

STEPS_PER_SECOND = 50  # Step i describes the audio at i / 50 seconds.
HOP_SAMPLES = 320  # A step is this many samples long.
NO_OUTPUTS = np.zeros((0, 10), np.float32)  # A network's columns are those that `decode_outputs` names.

# Pursed lips also push forward, which a flat picture can show only by narrowing them more.
PURSED_CM = 0.7  # Lips that are this much narrower than at rest get most of the extra narrowing.
MAX_EXTRA_NARROWING_CM = 0.3
WIDE_OPEN_CM = 1.4  # A wider gap adds no emphasis.


@dataclass(frozen=True, eq=False)
class LipPrediction(Series):
    """A lip model's output, with an entry for each step."""

    lips: Lips  # They are exactly at rest in a pause.
    talking: Floats  # It is from 0 to 1, and exactly 0 in a pause.
    emphasis: Floats  # It is from 0 to 1.4, with peaks on stressed syllables.

    @classmethod
    def at_rest(cls, count: int) -> Self:
        zeros = np.zeros(count, np.float32)
        return cls(Lips.at_rest(count), zeros, zeros)


@cache
def shared_session(network: Path) -> InferenceSession:
    """Opens a network once for the whole process."""
    session = open_session(network, threads=1)
    release_memory()  # Unpacking the weights leaves twice their size behind.
    return session


def to_floats(samples: Pcm16) -> Floats:
    """Scales 16-bit samples to the range from -1 to 1, which the models take."""
    return samples.astype(np.float32) / np.float32(2**15)


def decode_outputs(outputs: Floats) -> LipPrediction:
    """Turns a network's outputs [steps, 10] into a prediction."""
    gap, width, *shape, teeth_gap, protrusion, tuck, talking, stress = outputs.T
    width = width - MAX_EXTRA_NARROWING_CM * np.tanh(np.maximum(-width, 0) / PURSED_CM)
    lips = Lips(gap, width, np.column_stack(shape), teeth_gap, protrusion, tuck)
    return LipPrediction(lips, talking, stress * np.minimum(gap, WIDE_OPEN_CM))
