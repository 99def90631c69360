"""Tiny footage for the tests of the ways in."""

import cv2
import numpy as np

from talkface.pipelines.media.image.io import read_image
from talkface.pipelines.media.video.decode import read_frames
from tests.conftest import ROOT
from tests.media import make

FPS = 12


def write_footage(path, people=1, blank_frames=0):
    """A second of one or two heads, the larger on the left, and then frames of nobody."""
    hopper = read_image(ROOT / "examples/grace_hopper.jpg")[40:424, 64:448]
    astronaut = read_image(ROOT / "examples/astronaut.png")[:384, 32:416]
    heads = [cv2.resize(head, (224, 224), interpolation=cv2.INTER_AREA) for head in (hopper, astronaut)]
    frames = [np.hstack([frame, *heads[1:people]]) for frame in make.swaying(np.arange(FPS) / FPS, heads[0])]
    return make.video(path, frames + [np.zeros_like(frames[0])] * blank_frames, FPS)


def pixels(path):
    return np.array([frame for _, frame in read_frames(path)])
