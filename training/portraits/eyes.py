"""Paints unusual eyes that the mesh cannot outline, and similar ordinary ones, on a crop of the eyes."""

import cv2
import numpy as np
from numpy.random import Generator

from talkface.pipelines.arrays import AnyFloats
from training.portraits.canvas import (
    POSITIONS,
    PX_PER_CM,
    SIDE_PX,
    X,
    Y,
    cartoon_skin,
    noise,
    paint,
    shaded,
    skin_colour,
    soft_mask,
    superellipse,
)

EYE_CM = 3.2  # Each eye is this far from the crop's centre.
_MIRRORED = abs(X) - EYE_CM + 1j * Y  # These are the pixels' positions relative to the nearer eye.


def unusual_eyes(random: Generator, picture: AnyFloats) -> AnyFloats:
    """Paints dark glasses, or eyes that are magnified or drawn very large."""
    kind = random.random()
    if kind < 0.2:
        return _glasses(random, picture, tint=random.uniform(0.88, 1))
    picture = _magnify(picture, random.uniform(2.2, 3)) if kind < 0.35 else _drawn(random, picture, huge=True)
    return _glasses(random, picture, tint=0) if random.random() < 0.1 else picture


def ordinary_eyes(random: Generator, picture: AnyFloats) -> AnyFloats:
    """Paints changes that must not count as unusual, such as clear glasses and make-up."""
    kind = random.random()
    if kind < 0.2:
        picture = _drawn(random, picture, huge=False)
    elif kind < 0.45:
        picture = _magnify(picture, random.uniform(1, 1.4))
    if random.random() < 0.25:  # This adds eye shadow.
        reach = abs(_MIRRORED.real * 0.6 + 1j * (Y + 0.3))
        tint = random.uniform(0.25, 0.8) * random.normal(1, 0.12, 3)
        picture = paint(picture, picture * tint, soft_mask(1.3 - reach, 0.8) * soft_mask(reach - 0.4, 0.4))
    return _glasses(random, picture, tint=random.uniform(0, 0.3)) if random.random() < 0.2 else picture


def _magnify(picture: AnyFloats, factor: float) -> AnyFloats:
    """Magnifies each eye where it is, as on a doll or a rendered character."""
    pull = _MIRRORED * (1 - 1 / factor) * np.exp(-((abs(_MIRRORED) / 3) ** 4))
    source = (POSITIONS - pull.real * np.sign(X) - 1j * pull.imag) * PX_PER_CM + (SIDE_PX - 1) * (0.5 + 0.5j)
    return cv2.remap(
        picture, source.real.astype(np.float32), source.imag.astype(np.float32), cv2.INTER_LINEAR
    )


def _drawn(random: Generator, picture: AnyFloats, huge: bool) -> AnyFloats:
    skin = skin_colour(picture) if random.random() < 0.6 else cartoon_skin(random)
    if random.random() < 0.65 or not huge:
        flat = shaded(skin, 1 + 0.08 * random.random() * noise(random, 5))
        picture = paint(picture, flat, soft_mask(random.uniform(3, 7) - abs(_MIRRORED), 1.5))
    positions = _MIRRORED - complex(random.normal(0.1, 0.3), random.normal(0, 0.45 if huge else 0.1))
    half_width = random.uniform(1.3, 2.6) if huge else random.uniform(1.1, 1.6)
    half_height = random.uniform(1.1, 2.6) if huge else random.uniform(0.25, 0.6)
    power = random.uniform(1.7, 3) if huge else 1.6
    outline = superellipse(positions.real / half_width, positions.imag / half_height, power)
    depth, ink = (1 - outline) * half_height, random.uniform(0, 70, 3)
    lashes = random.uniform(0, 0.15) + random.uniform(0, 0.4 if huge else 0.2) * soft_mask(-positions.imag, 1)
    picture = paint(picture, ink, soft_mask(depth + lashes) * soft_mask(lashes - 0.05))
    eye = shaded(np.full(3, random.uniform(215, 255)), 1 - random.uniform(0, 0.3) * outline.clip(0, 1) ** 3)
    radius = half_width * random.uniform(0.3, 0.95) if huge else random.uniform(0.45, 0.7)
    gaze = (
        positions.real * np.sign(X) - random.normal(0, 0.25) + 1j * positions.imag * random.uniform(0.65, 1)
    )
    iris = shaded(random.uniform(20, 190, 3), 1 + random.uniform(0, 0.6) * gaze.imag / radius)
    eye = paint(eye, iris, soft_mask(radius - abs(gaze)))
    eye = paint(eye, ink * 0.4, soft_mask(radius * random.uniform(0.3, 0.75) - abs(gaze)))
    eye = paint(eye, 255, soft_mask(radius * random.uniform(0, 0.35) - abs(gaze + radius * (0.35 + 0.4j))))
    picture = paint(picture, eye, soft_mask(depth))
    brow = positions.imag + half_height + random.uniform(0.6, 1.6) - 0.12 * positions.real**2
    picture = paint(
        picture, ink, soft_mask(np.minimum(random.uniform(0, 0.3) - abs(brow), 2 - abs(positions.real)))
    )
    if random.random() < 0.5:  # This adds a fringe of hair.
        hair = shaded(random.uniform(10, 250, 3), 1 + 0.2 * np.tanh(3 * noise(random, 30, 3)))
        picture = paint(
            picture, hair, soft_mask(noise(random, 16, 2) - Y - half_height - random.uniform(0.5, 3))
        )
    return picture


def _glasses(random: Generator, picture: AnyFloats, tint: float) -> AnyFloats:
    positions, power = _MIRRORED - complex(0.2, random.uniform(0, 0.6)), random.uniform(2, 4)
    across, down = positions.real / random.uniform(2.2, 3), positions.imag / random.uniform(1.3, 2.5)
    depth = 2 * (1 - superellipse(across, down, power))
    lens = shaded(random.uniform(5, 50, 3), np.exp(random.uniform(0, 0.7) * noise(random, 8)))
    picture = paint(picture, lens, soft_mask(depth) * tint)
    rim = random.uniform(0.04, 0.25)
    frame = np.maximum(rim - abs(depth), np.minimum(rim - abs(positions.imag + 0.7), -depth))
    return paint(picture, random.uniform(0, 130) * random.normal(1, 0.2, 3), soft_mask(frame))
