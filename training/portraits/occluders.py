"""Draws things that occlude a face. Each returns its colours [side, side, 3] and opacity [side, side]."""

import numpy as np
from numpy.random import Generator

from talkface.pipelines.arrays import AnyFloats
from training.portraits.canvas import (
    POSITIONS,
    PX_PER_CM,
    X,
    Y,
    blur,
    distance_to_segment,
    noise,
    paint,
    random_direction,
    shaded,
    soft_mask,
    superellipse,
)

Occluder = tuple[AnyFloats, AnyFloats]
MASK_COLOURS = np.array([[150, 195, 225], [235, 235, 235], [25, 25, 28], [120, 190, 190], [50, 60, 90]])


def mask(random: Generator, centre: complex, skin: AnyFloats) -> Occluder:
    """Draws a surgical mask or a scarf. When it is off the mouth, it is pulled down under the chin."""
    on_mouth = abs(centre) < 2.5
    top = random.uniform(-6.5, -1.5) if on_mouth else random.uniform(1.8, 4)
    depth = Y - top - random.uniform(-0.02, 0.07) * X**2 + 0.2 * noise(random, 4)
    if random.random() < 0.65:
        outline = np.hypot(X / random.uniform(5.5, 8), (Y - top - 2) / (random.uniform(7, 10)))
        depth = np.minimum(depth, 7 * (1 - outline))
    sag = random.uniform(-0.05, 0.08) * X**2 + random.uniform(0, 0.5) * noise(random, 4)
    pleats = ((Y + sag) / random.uniform(0.9, 2.5) + random.random()) % 1
    light = 1 + random.uniform(-0.35, 0.35) * random.random() * (pleats - 0.5)
    light += random.uniform(0, 0.2) * noise(random, 4, int(random.integers(4, 22)))  # This adds folds.
    # This adds a seam.
    light -= random.uniform(0, 0.2) * soft_mask(0.1 - abs(X), 0.3) * (random.random() < 0.3)
    return _material(random) * light[..., None], soft_mask(depth)


def microphone(random: Generator, centre: complex, skin: AnyFloats) -> Occluder:
    positions, radius = POSITIONS - centre, random.uniform(2, 3.8)
    handle = 20j * np.exp(1j * random.uniform(-1.4, 1.4))
    head = radius - distance_to_segment(positions, 0, complex(handle * random.uniform(0.001, 0.15)))
    depth = np.maximum(
        head, radius * random.uniform(0.2, 0.65) - distance_to_segment(positions, 0, complex(handle))
    )
    gleam = np.exp(-((abs(positions - random_direction(random)) / radius / 0.6) ** 2))
    light = 1 + random.uniform(0, 1.2) * gleam + random.uniform(0, 0.35) * noise(random, 90) * (head > 0)
    colour = random.uniform(15, 130) + random.normal(0, 5, 3) if random.random() < 0.75 else _colour(random)
    return shaded(colour, light), soft_mask(depth)


def everyday_object(random: Generator, centre: complex, skin: AnyFloats) -> Occluder:
    """Draws a shape like a cup, a phone, a card or a ball."""
    positions, power = (POSITIONS - centre) * random_direction(random), random.uniform(2, 8)
    across, down = positions.real / random.uniform(2.2, 6), positions.imag / random.uniform(2.2, 7)
    outline = superellipse(across, down, power)
    light = 1 + random.uniform(-0.4, 0.2) * across**2
    return _material(random) * light[..., None], soft_mask(4 * (1 - outline))


def hand(random: Generator, centre: complex, skin: AnyFloats) -> Occluder:
    """Draws rounded fingers and a palm, lit as a relief. In the hand's axes the fingers point along x."""
    size = random.uniform(0.9, 1.4)
    positions = (POSITIONS - centre) * random_direction(random) / size + random.uniform(-2.5, 5)
    positions = (positions + 0.2 * (noise(random, 5) + 1j * noise(random, 5))).astype(np.complex64)
    length, spread = random.choice([3.5, 7.5, 7.5]) * random.uniform(0.85, 1.15), random.uniform(-0.02, 0.07)
    relief = _rounded(distance_to_segment(positions, -12, -2.5), 3.9) * 0.3
    nails = np.zeros_like(X)
    for row, reach in zip((-1.5, -0.5, 0.5, 1.5), (0.9, 1, 0.95, 0.75)):
        knuckle = complex(-1, 1.8 * row)
        tip = knuckle + (1 + length * reach) * complex(np.exp(1j * (spread * row + random.normal(0, 0.03))))
        relief = np.maximum(
            relief, _rounded(distance_to_segment(positions, knuckle, tip), random.uniform(0.9, 1.1))
        )
        nails += soft_mask(0.55 - distance_to_segment(positions, tip - 0.3, tip + 0.15))
    relief = np.maximum(
        relief, _rounded(distance_to_segment(positions, -5 - 3j, random.uniform(-1, 3) - 6j), 1.1)
    )
    smooth = blur(relief, random.uniform(0.08, 0.25))
    down, across = np.gradient(smooth * PX_PER_CM)
    lamp = random_direction(random) * random.uniform(0.03, 0.25)
    light = 1 + np.tanh(across) * lamp.real + np.tanh(down) * lamp.imag
    light -= random.uniform(0.2, 0.9) * (0.9 - smooth).clip(0, 1)  # The gaps between fingers are dark.
    light += random.uniform(0.02, 0.12) * noise(random, 6) + random.uniform(0, 0.04) * noise(random, 50)
    joints = np.cos(positions.real * 2.2 + noise(random, 8)).clip(0) ** 8 * (positions.real > 0)
    light -= random.uniform(0, 0.12) * joints * (1 + np.cos(positions.real * 16))
    colour = skin * random.uniform(0.75, 1.2) * random.normal(1, 0.025, 3)
    colours = colour * light.clip(0.05)[..., None] ** np.array([0.85, 1.05, 1.1])  # Shadows on skin are red.
    varnish = _colour(random) if random.random() < 0.2 else colour * random.uniform(1, 1.2)
    return paint(colours, varnish, nails.clip(0, 1) * random.random()), soft_mask(smooth - 0.25, 0.25)


def _rounded(distance: AnyFloats, radius: float) -> AnyFloats:
    return np.sqrt((radius**2 - distance**2).clip(0))


def _colour(random: Generator) -> AnyFloats:
    return random.uniform(0, 255, 3)


def _material(random: Generator) -> AnyFloats:
    """Returns the colours of a plain, woven or printed material."""
    base = random.choice(MASK_COLOURS) + random.normal(0, 8, 3) if random.random() < 0.5 else _colour(random)
    light = 1 + random.uniform(0, 0.15) * noise(random, 3) + random.uniform(0, 0.06) * noise(random, 100)
    colours = shaded(base, light)
    if random.random() < 0.25:
        colours = paint(colours, _colour(random), soft_mask(noise(random, int(random.integers(8, 50))) - 0.6))
    return colours
