"""Adds what the clips lack without hiding the mouth: beards, lipstick, drawings and poor cameras."""

import cv2
import numpy as np
from numpy.random import Generator

from talkface.pipelines.arrays import AnyFloats, Image
from training.portraits.canvas import (
    POSITIONS,
    X,
    Y,
    blur,
    cartoon_skin,
    noise,
    paint,
    shaded,
    skin_colour,
    soft_mask,
)

HAIR_COLOURS = np.array([[20, 17, 15], [70, 45, 28], [140, 80, 40], [190, 160, 110], [130] * 3, [225] * 3])


def beard(random: Generator, picture: AnyFloats, lips: AnyFloats) -> AnyFloats:
    """Paints facial hair, from stubble to a moustache that hangs over the upper lip."""
    ragged = 0.2 * noise(random, 50, 12)
    droop = Y + random.uniform(0.5, 1.3) - random.uniform(0, 0.16) * X**2
    hair = soft_mask(
        np.minimum(random.uniform(0.5, 1) - abs(droop), random.uniform(2.5, 5) - abs(X)) + ragged
    )
    if random.random() < 0.75:
        jaw = np.minimum(Y + 1.5 + random.uniform(-0.05, 0.08) * X**2, random.uniform(3, 7.5) - abs(X))
        bare = blur(lips, random.uniform(0.1, 0.5)) * random.uniform(0.9, 2.5)
        hair = np.maximum(hair, soft_mask(jaw + ragged, random.uniform(0.3, 1.5)) * (1 - bare).clip(0))
    strands = noise(random, int(random.integers(30, 110)), int(random.integers(6, 60)))
    light = 1 + random.uniform(0.08, 0.35) * strands + 0.12 * noise(random, 8)
    # The lips cast a shadow.
    light *= 1 - random.uniform(0.2, 0.7) * np.exp(-((Y / 0.35) ** 2) - (X / 2.3) ** 4)
    colour = random.choice(HAIR_COLOURS) * random.uniform(0.8, 1.15)
    return paint(picture, shaded(colour, light), hair * min(1, random.uniform(0.5, 1.6)))


def lipstick(random: Generator, picture: AnyFloats, lips: AnyFloats) -> AnyFloats:
    tint = np.array([random.uniform(0.4, 1.3), random.uniform(0.1, 0.7), random.uniform(0.2, 0.9)])
    return paint(picture, picture * tint, lips)


def drawn_mouth(random: Generator, picture: AnyFloats) -> AnyFloats:
    """Paints a cartoon's flat face, with a line or a hole for a mouth that the mesh finds only roughly."""
    skin = skin_colour(picture) if random.random() < 0.4 else cartoon_skin(random)
    chin = random.uniform(2.5, 5.5) - Y - random.uniform(0.1, 0.9) * abs(X) - random.uniform(0.02, 0.1) * X**2
    ink, pen = skin * random.uniform(0.05, 0.65) * [1, 0.8, 0.8], random.uniform(0.04, 0.15)
    if random.random() < 0.6:
        picture = shaded(random.uniform(0, 255, 3), 1 + 0.2 * np.sign(noise(random, 14, 3)))
        picture = paint(picture, skin * random.uniform(0.7, 1), soft_mask(random.uniform(1.5, 4) - abs(X)))
    picture = paint(picture, shaded(skin, 1 + 0.03 * random.random() * noise(random, 4)), soft_mask(chin))
    picture = paint(picture, ink, soft_mask(pen - abs(chin) / 2))
    nose = POSITIONS - complex(random.normal(0, 0.4), random.uniform(-4, -2))
    picture = paint(picture, ink, soft_mask(random.uniform(0, 0.3) - abs(nose)) * random.random())
    for side in (-1, 1):
        eye = POSITIONS - complex(3.6 * side, random.uniform(-7.5, -5.5))
        picture = paint(picture, random.uniform(0, 160, 3), soft_mask(random.uniform(1, 2) - abs(eye)))
    x, y, half_width = X - random.normal(0, 0.4), Y - random.normal(0, 0.5), random.uniform(0.4, 3)
    y = y + random.uniform(-0.08, 0.2) * x**2
    gap = random.choice([0, random.uniform(0.3, 2.2)]) * np.sqrt((1 - (x / half_width) ** 2).clip(0))
    opening = np.minimum(np.minimum(y + 0.3 * gap, 0.7 * gap - y), half_width - abs(x))
    picture = paint(picture, ink, soft_mask(opening + pen))
    fill = random.choice(np.array([[245, 245, 245], [200, 90, 90], [90, 25, 30]]))
    return paint(picture, fill, soft_mask(opening - pen))


def restyle(random: Generator, picture: AnyFloats) -> AnyFloats:
    """Sometimes turns the picture into a painting or a line drawing, and always varies colour and light."""
    style = random.random()
    if style < 0.3:
        grey = picture.mean(2)
        lines = ((blur(grey, 0.25) - blur(grey, 0.08)) / random.uniform(4, 14) - 0.25).clip(0, 1)
        flat = cv2.medianBlur(picture.clip(0, 255).astype(np.uint8), int(random.choice([3, 5])))
        picture = paint(np.full_like(picture, 240) if style < 0.04 else flat.astype(np.float32), 20, lines)
    if random.random() < 0.15:  # This imitates brush strokes, wrinkles or grain.
        picture = (
            picture * (1 + random.uniform(0, 0.15) * noise(random, int(random.integers(20, 90))))[..., None]
        )
    if random.random() < 0.08:
        picture = picture[..., random.permutation(3)]
    grey = picture.mean(2, keepdims=True)
    picture = grey + (picture - grey) * (0 if random.random() < 0.12 else random.uniform(0.5, 1.5))
    light = np.exp(random.uniform(0, 0.35) * noise(random, 3))[..., None]
    picture = (picture * light * random.normal(1, 0.07, 3).astype(np.float32) / 255).clip(0, 1)
    return picture ** float(np.exp(random.normal(-0.1, 0.3))) * random.uniform(150, 330)


def degrade(random: Generator, picture: Image) -> Image:
    """Sometimes lowers the picture's resolution, and sometimes compresses it as a poor JPEG."""
    size = picture.shape[:2]
    if random.random() < 0.4:
        small = int(random.integers(14, 70))
        picture = cv2.resize(cv2.resize(picture, (small, small), interpolation=cv2.INTER_AREA), size)
    if random.random() < 0.4:
        encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(25, 90))])[1]
        picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return picture
