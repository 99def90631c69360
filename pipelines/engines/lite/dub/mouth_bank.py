"""A bank of the mouths in some footage. Shapes that it never shows are drawn as for a portrait."""

from contextlib import closing
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.engines.lite.canvas import make_canvas, sharpened
from talkface.pipelines.engines.lite.dub.closed_mouth import only_seem_shut, with_soft_seam
from talkface.pipelines.engines.lite.dub.neutral_shape import Heads, by_lips
from talkface.pipelines.engines.lite.mouth.bank import Bank, farthest_point_sample
from talkface.pipelines.engines.lite.mouth.lower_face import LowerFace, pure_noise
from talkface.pipelines.engines.protocols import FootageReader
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.geometry import transform
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.media.video.yuv import Frame, to_rgb
from talkface.pipelines.motion.driving.mesh_to_motion import lips_from_measurements
from talkface.pipelines.motion.motion import Lips, Motion
from talkface.pipelines.runtime.inference.networks import Network
from talkface.pipelines.tracking.footage import LOWER_FACE_POINTS, MOUTH_REGION

MAX_MOUTHS = 160
MARGIN_CM = 1.5  # of picture that is kept around each
MAX_PIXELS_PER_CM = 45
SHARPEN = 0.12  # makes up for the blur of warping a mouth and blending it with others
# Differences that are equally easy to see: of gap and width, and of the head's turn, light and size.
LIPS_CM, TURN_RAD, LOG_LIGHT, LOG_SIZE = np.array([0.13, 0.3]), 0.13, 0.15, 0.4
PARTED_CM = 0.2
PRESSED_CM = 0.07  # shut lips go this far past touching, since the mesh reads a slit as shut
DRAWN_PRESSED_CM = 0.2  # more for those that are drawn shut; at twice this, the warp folds the upper lip
SPOKEN_GAP_CM = 1.3  # the speech model's gap is under this nineteen times in twenty
GAP_SCALES = (0.75, 1.25)  # how far a person's own range may change that
DRAWN_GAPS_CM, DRAWN_WIDTHS_CM = (0, 0.2, 0.4, 0.6, 0.85, 1.1, 1.4), (-0.7, 0, 0.5)
LACKING_CM = 0.22  # a gap is drawn if the footage has too few frames as near to it as this
MIN_FRAMES = 2
FACE_REACH_CM = 9  # from the head's origin to each side of the box in which its face is measured again
DRAWN_PENALTY = 2.5  # in those differences: the person's own mouths come first
MOUTH_REGION_POINTS = [LOWER_FACE_POINTS.index(point) for point in MOUTH_REGION]


class Exemplar(NamedTuple):
    image: Image
    matrix: Floats  # [2, 3], from the frame's pixels
    points: Floats  # [len(POINTS), 2], in the frame's pixels


@dataclass(frozen=True, eq=False)
class SpeakerMouthBank:
    bank: Bank[Exemplar]
    heads: Heads  # one for each mouth
    gap_scale: float
    shut_width_cm: float

    def wanted(self, lips: Lips) -> Floats:
        """[n, 2]: the speech model's gap and width, in this person's range."""
        pressed_cm = PRESSED_CM * np.exp(-lips.gap_cm / PRESSED_CM)
        return np.column_stack(
            [lips.gap_cm * self.gap_scale - pressed_cm, lips.width_cm + self.shut_width_cm]
        )


def describe(heads: Heads, lips: Floats, drawn: Floats | None = None) -> Floats:
    """[n, 9]: where mouths with these `lips`, on these heads, lie in the bank's space."""
    size = np.linalg.norm(heads.axes, axis=(1, 2)) / np.sqrt(2)
    penalty = DRAWN_PENALTY * (np.zeros(len(heads)) if drawn is None else drawn)
    lips = lips + np.outer(np.tanh(lips[:, 0] / PARTED_CM), [PARTED_CM, 0])  # shut or not is easiest to see
    turn = heads.axes[:, 2] / size[:, None]
    return np.column_stack(
        [lips / LIPS_CM, turn / TURN_RAD, heads.light / LOG_LIGHT, np.log(size) / LOG_SIZE, penalty]
    )


def collect_mouths(heads: Heads, reader: FootageReader, denoiser: Network) -> SpeakerMouthBank:
    heads = heads[~only_seem_shut(heads)]
    gaps, widths = heads.lips.T
    gap_scale = float(np.clip(np.percentile(gaps, 95) / SPOKEN_GAP_CM, *GAP_SCALES))
    shut_width_cm = float(np.average(widths, weights=1 / (np.maximum(gaps, 0) + 0.1) ** 2))
    kept = heads[np.sort(farthest_point_sample(describe(heads, heads.lips), MAX_MOUTHS))]
    # The most restful of them stands in for a portrait.
    model = int(
        np.square(describe(kept, kept.lips) - np.median(describe(heads, 0 * heads.lips), 0)).sum(1).argmin()
    )

    patches, portrait, points = [], None, kept.points()
    with closing(reader.read(kept.frame.tolist())) as frames:
        for index, image in enumerate(frames):
            patches.append(_cut(image, points[index], kept.axes[index]))
            portrait = image if index == model else portrait
    lacking = [
        gap for gap in DRAWN_GAPS_CM if (np.abs(gaps - gap * gap_scale) < _tolerance(gap)).sum() < MIN_FRAMES
    ]
    if lacking and portrait is not None:
        wanted = np.array(list(product(np.multiply(lacking, gap_scale), DRAWN_WIDTHS_CM)), np.float32)
        if drawn := _draw(to_rgb(portrait), kept[[model]], wanted, reader, denoiser):
            lips = wanted + np.array([0, shut_width_cm], np.float32)
            patches += drawn
            speech = by_lips(lips - np.outer(lips[:, 0] == 0, [DRAWN_PRESSED_CM, 0]))
            kept = kept.then(replace(kept[np.full(len(lips), model)], lips=lips, speech=speech))
    is_drawn = np.arange(len(kept)) >= len(points)
    return SpeakerMouthBank(
        Bank(describe(kept, kept.lips, is_drawn), patches), kept, gap_scale, shut_width_cm
    )


def _tolerance(gap_cm: float) -> float:
    return LACKING_CM if gap_cm else LACKING_CM / 2  # lips that are nearly shut still show teeth


def _cut(image: Frame, points: Floats, axes: Floats) -> Exemplar:
    pixels_per_cm = float(np.linalg.norm(axes[1]))
    box = Box.around(points[MOUTH_REGION_POINTS], MARGIN_CM * pixels_per_cm).within(
        Box(0, 0, *image.shape[1::-1])
    )
    scale = min(1, MAX_PIXELS_PER_CM / pixels_per_cm)
    patch = cv2.resize(to_rgb(image, box), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    shift = (0.5 - np.array(box[:2])) * scale - 0.5
    return Exemplar(sharpened(patch, SHARPEN), np.column_stack([np.eye(2) * scale, shift]), points)


def _draw(
    image: Image, head: Heads, wanted: Floats, reader: FootageReader, denoiser: Network
) -> list[Exemplar]:
    """The mouth of one frame, in each of the `wanted` gaps and widths [n, 2]."""
    (across, down, _), centre = head.axes[0], head.origin[0]
    reach = FACE_REACH_CM * np.linalg.norm(down)
    around = Face(np.r_[centre - reach, centre + reach], 1, np.array([centre - across, centre + across]))
    face = reader.fit_mesh(image, around)
    if face is None or face.mesh is None:
        return []
    canvas = make_canvas(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), face.mesh, Box.around(face.mesh))
    lower_face, to_frame = LowerFace(canvas), cv2.invertAffineTransform(canvas.matrix)
    lips = replace(lips_from_measurements(*wanted.T), gap_cm=wanted[:, 0], width_cm=wanted[:, 1])
    patches, picture = [], canvas.image.copy()
    for index in range(len(lips)):  # one at a time, or the denoiser would take them for a sequence
        [drawn], [shape] = lower_face.draw(
            replace(Motion.at_rest(1), lips=lips[[index]]), denoiser, pure_noise(0)
        )
        lower_face.box.of(picture)[:] = drawn
        patch = _cut(picture[..., :3], shape[LOWER_FACE_POINTS], head.axes[0] * canvas.zoom)
        if not lips.gap_cm[index]:
            points, pixels_per_cm = (
                transform(patch.points, patch.matrix),
                canvas.pixels_per_cm * patch.matrix[0, 0],
            )
            patch = patch._replace(image=with_soft_seam(patch.image, points, pixels_per_cm))
        matrix = patch.matrix @ np.vstack([canvas.matrix, [0, 0, 1]])
        patches.append(Exemplar(patch.image, matrix, transform(shape[LOWER_FACE_POINTS], to_frame)))
    return patches
