"""What a speech model makes of sound: the reader of a file, and the listener to a stream."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from onnxruntime import InferenceSession

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion.motion import Lips, Series
from talkface.pipelines.runtime.inference.sessions import open_session
from talkface.pipelines.runtime.memory import release_memory

STEPS_PER_SECOND = 50  # step i describes the moment i / 50 s of the sound
HOP = 320  # samples in a step
NO_OUTPUTS = np.zeros((0, 8), np.float32)  # a network's columns are those of `decode_outputs`

# Pursed lips also push forward, which a flat picture can show only by narrowing them more.
PURSED_CM, PURSING_ADDS_CM = 0.7, 0.3
WIDE_OPEN_CM = 1.4  # a wider gap adds no emphasis


@dataclass(frozen=True, eq=False)
class LipPrediction(Series):
    lips: Lips  # exactly at rest in a pause
    talking: Floats  # from 0 to 1, and exactly 0 in a pause
    emphasis: Floats  # from 0 to 1.4, with peaks on stressed syllables

    @classmethod
    def at_rest(cls, count: int) -> Self:
        zeros = np.zeros(count, np.float32)
        return cls(Lips.at_rest(count), zeros, zeros)


@cache
def shared_session(network: Path) -> InferenceSession:
    session = open_session(network, threads=1)
    release_memory()  # unpacking the weights leaves twice their size behind
    return session


def decode_outputs(outputs: Floats) -> LipPrediction:
    gap, width, *shape, teeth_gap, talking, stress = outputs.T
    width = width - PURSING_ADDS_CM * np.tanh(np.maximum(-width, 0) / PURSED_CM)
    lips = Lips(gap, width, np.column_stack(shape), teeth_gap)
    return LipPrediction(lips, talking, stress * np.minimum(gap, WIDE_OPEN_CM))
