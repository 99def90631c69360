"""What a speaker does besides moving their lips: nods, sways, blinks, glances and breaths."""

import cv2
import numpy as np
from numpy.random import Generator

from talkface.pipelines.arrays import Floats
from talkface.pipelines.motion import pose

RATE = 50  # of the arrays here, a second
BLINK_CURVE = ([-0.09, -0.05, -0.02, 0.03, 0.08, 0.14, 0.22], [0, 0.45, 1, 1, 0.55, 0.17, 0])  # shuts fast


def smooth(values: Floats, seconds: float) -> Floats:
    """Along the first axis, with a Gaussian of this spread."""
    columns = np.asarray(values, np.float32).reshape(len(values), -1)
    return cv2.GaussianBlur(columns, (1, 0), 0, sigmaY=seconds * RATE).reshape(values.shape)


def drift(count: int, seconds: float, random: Generator) -> Floats:
    """A smooth wander of about unit size, which turns every few `seconds`."""
    margin = int(4 * seconds * RATE)
    wander = smooth(random.normal(size=count + 2 * margin), seconds)[margin:-margin]
    return 1.6 * np.tanh(wander * np.sqrt(2 * np.sqrt(np.pi) * seconds * RATE) / 1.6)


def stresses(emphasis: Floats) -> Floats:
    """The steps at which `emphasis` is the highest within a third of a second."""
    peaks = cv2.dilate(emphasis[:, None], np.ones((2 * RATE // 3 + 1, 1), np.uint8))[:, 0]
    return np.flatnonzero((emphasis == peaks) & (emphasis > 0.3))


def pulses(count: int, at: Floats, sizes: Floats | float, curve: tuple[list[float], list[float]]) -> Floats:
    """The `curve` (seconds, values) laid at each of the steps `at`."""
    spikes, half = np.zeros(count), int(np.abs(curve[0]).max() * RATE) + 1
    spikes[at] = sizes
    return np.convolve(spikes, np.interp(np.arange(-half, half + 1) / RATE, *curve))[half:-half]


def blinks(talking: Floats, random: Generator) -> Floats:
    """Every two to five seconds, and by choice as a phrase ends."""
    ending, times, last = smooth(talking, 0.1), [], -RATE
    while (earliest := last + int(random.uniform(1.8, 4) * RATE)) < len(talking) - RATE // 3:
        last = earliest + int(np.diff(ending[earliest : earliest + RATE]).argmin())
        times.append(last)
    return pulses(len(talking), np.array(times, int), 1, BLINK_CURVE)


def glances(count: int, random: Generator) -> Floats:
    """[count, 2]: the eyes jump between nearby points, and rest on each."""
    holds = (random.uniform(0.5, 2, 2 * count // RATE + 2) * RATE).astype(int)
    targets = random.normal(0, (0.035, 0.012), (len(holds), 2))
    targets[0] = 0
    return smooth(np.repeat(targets, holds, axis=0)[:count], 0.015)


def idle_poses(talking: Floats, emphasis: Floats, liveliness: float, seed: int) -> Floats:
    """[steps, pose.COLUMNS], from whether there is speech and how forceful it is, both about 0 to 1."""
    count, random = len(talking), np.random.default_rng(seed)
    poses = np.zeros((count, pose.COLUMNS), np.float32)
    active = 0.4 + 0.6 * smooth(talking, 0.4)
    for column, size in ((pose.PITCH, 0.016), (pose.YAW, 0.036), (pose.ROLL, 0.018), (pose.X, 0.15)):
        poses[:, column] = size * (drift(count, 1.0, random) + 0.35 * active * drift(count, 0.25, random))
    poses[:, pose.ZOOM] = 0.004 * drift(count, 1.5, random)

    force = smooth(emphasis, 0.06)
    beats = stresses(force)
    strength = np.minimum(force[beats], 1.3) * random.uniform(0.4, 1.2, len(beats))
    nod = ([-0.4, -0.2, 0.06, 0.35, 0.7], [0, -0.4, 1, 0.25, 0])  # a small lift, then down on the syllable
    for column, sizes in (
        (pose.PITCH, 0.04),
        (pose.YAW, random.normal(0, 0.018, len(beats))),
        (pose.ROLL, random.normal(0, 0.008, len(beats))),
    ):
        poses[:, column] += smooth(pulses(count, beats, strength * sizes, nod), 0.06)
    accents = strength * (strength > 0.75) * 0.22
    poses[:, pose.BROW] = smooth(
        pulses(count, beats, accents, ([-0.25, -0.08, 0.2, 0.6], [0, 1, 0.9, 0])), 0.05
    )
    breaths = np.cumsum(1 + 0.2 * drift(count, 2, random)) / RATE / 4.2
    poses[:, pose.BREATH] = 0.08 * np.sin(2 * np.pi * breaths)
    poses[:, [pose.GAZE_X, pose.GAZE_Y]] = glances(count, random)
    # Start from the portrait as it is. The eyes stay on the viewer while the head turns.
    poses *= liveliness * (1 - np.exp(-np.square(np.arange(count) / RATE / 0.4)))[:, None]
    poses[:, [pose.GAZE_X, pose.GAZE_Y]] += poses[:, [pose.YAW, pose.PITCH]] * (1.0, -0.6)
    if liveliness:
        poses[:, pose.BLINK] = blinks(talking, random)
    return poses
