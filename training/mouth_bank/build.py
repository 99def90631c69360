"""Makes the bank of mouths from one sharp clip: `python -m training.mouth_bank.build CLIP`."""

import argparse
from pathlib import Path

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image, smoothstep
from talkface.pipelines.engines.lite.mouth.bank import (
    ORIGIN,
    PATH,
    PIXELS_PER_CM,
    SIZE,
    MouthShapes,
    farthest_point_sample,
)
from talkface.pipelines.faces.geometry import fit_head_transform, head_pose, transform
from talkface.pipelines.faces.landmarks import INNER_BOTTOM, INNER_TOP, frontalize, lip_gap, mouth_width
from talkface.pipelines.media.image.raster import Box, blur, contour_heights, coverage_between, sample
from training.clips.dataset import Clip

INCISORS_CM = np.array([0, 4.3, -4.6])  # roughly, in the canonical face
MAX_TURN_DEGREES = 11  # from the clip's usual pose, and in yaw from the front
MIN_GAP_CM = 0.45
SEARCH_CM = 0.35  # how far from the mesh's guess the incisors are sought
INCISORS_BOX = Box(int(ORIGIN[0]) - 18, ORIGIN[1] - 7, int(ORIGIN[0]) + 19, ORIGIN[1] + 3)
SURE_MATCH = 0.6  # a correlation
UPPER_LIP_CM = 0.2  # the mesh takes so much of the upper lip for the opening
LIP_MARGIN_CM = 0.07  # is left out all round, since it may be lip too
MAX_TEETH_CM = 0.8  # a match that shows more of the upper teeth has found the lower ones
FLESH = np.array([0.8, 0.36, 0.38])  # the colour of a lit tongue
CARRIED_LIGHT = (0.8, 0.3)  # of enamel and flesh, beyond what was seen
SIDE_TEETH_LIGHT = 0.75
# Flesh that is brighter is lip, unless the gap is wide enough for a tongue.
LIP_FLESH, TONGUE_GAP_CM = 0.3, (0.7, 1.2)
MIN_FLESH = ([0.1, 1], [0.14, 0.3])  # by the height below the upper teeth, in centimetres: the tongue
SHADOW_GAMMA = 0.8  # the clip's shadows are blacker than a photo's
MAX_MOUTHS = 48
X, Y = Box(0, 0, *SIZE).axes()
MIDDLE = np.abs(X - ORIGIN[0]) < 0.6 * PIXELS_PER_CM


def to_bank(mesh: Floats, offset: Floats) -> Floats:
    """From the frame to the bank's pixels: level, frontal in scale, with the incisors at ORIGIN."""
    scale, rotation, origin = fit_head_transform(mesh)
    matrix = np.linalg.inv(scale * rotation[:2, :2]) * PIXELS_PER_CM
    return np.column_stack([matrix, ORIGIN - matrix @ (scale * rotation @ INCISORS_CM + origin)[:2] - offset])


def cut(frame: Image, mesh: Floats, offset: Floats) -> tuple[Floats, Floats, Floats]:
    """The mouth's colours from 0 to 1, and the heights [width] of the upper and lower lips' inner edges."""
    matrix = to_bank(mesh, offset)
    top, bottom = (contour_heights(transform(mesh[lip, :2], matrix), X) for lip in (INNER_TOP, INNER_BOTTOM))
    top += np.minimum(UPPER_LIP_CM * PIXELS_PER_CM, 0.3 * (bottom - top))
    return cv2.warpAffine(frame, matrix, SIZE, flags=cv2.INTER_CUBIC) / np.float32(255), top, bottom


def unmix(picture: Floats, enamel: Floats) -> Floats:
    """[height, width, 2]: the amounts of enamel and of flesh that give each colour."""
    return (picture @ np.linalg.pinv(np.stack([enamel, FLESH]))).clip(0, 1).astype(np.float32)


def find_incisors(picture: Floats, top: Floats, bottom: Floats) -> Floats:
    """How far the point between their edges is from ORIGIN, in a mouth whose teeth are well apart."""
    light = blur(picture[..., 1] * coverage_between(top, bottom, Y), 0.7)
    edge = int(np.diff(light[: int((top + bottom)[MIDDLE].mean() / 2) + 3, MIDDLE].mean(1)).argmin())
    seam = np.diff(light[edge - 4 : edge].mean(0), 2)[MIDDLE[1:-1]].argmax()
    return np.array([X[MIDDLE][seam], edge + 0.5]) - ORIGIN


def register(picture: Floats, incisors: Floats) -> tuple[Floats, float]:
    """How far the picture's `incisors` are from their place, and how well they match there."""
    reach = round(SEARCH_CM * PIXELS_PER_CM)
    around = Box(*np.add(INCISORS_BOX, (-reach, -reach, reach, reach))).of(picture)
    scores = cv2.resize(
        cv2.matchTemplate(around[..., 1], incisors, cv2.TM_CCOEFF_NORMED),
        None,
        fx=4,
        fy=4,
        interpolation=cv2.INTER_CUBIC,
    )
    _, score, _, place = cv2.minMaxLoc(scores)
    return (np.array(place) - 1.5) / 4 - reach, score


def inside(lights: Floats, top: Floats, bottom: Floats) -> Floats:
    """The opening alone, carried on up and down for lips that part further, and dark beyond the corners."""
    margin = np.minimum(LIP_MARGIN_CM * PIXELS_PER_CM, (bottom - top) / 2)
    rows = np.clip(Y, top + margin, bottom - margin)
    carried = sample(lights, X, rows) * smoothstep(bottom - top, 1, 6)[:, None]
    beyond = smoothstep(np.abs(Y - rows), 0, 5)[..., None]
    carried[..., 1] = np.minimum(
        carried[..., 1], LIP_FLESH + smoothstep(bottom - top, *np.multiply(TONGUE_GAP_CM, PIXELS_PER_CM))
    )
    return carried * (1 - beyond) + blur(carried, 0.7) * beyond * CARRIED_LIGHT


def finished(lights: Floats, fullest: Floats) -> Floats:
    """With the upper teeth that the lips hid, from the `fullest` row, and with shadows lifted."""
    row = fullest * (SIDE_TEETH_LIGHT * smoothstep(Y, ORIGIN[1] + 1, ORIGIN[1] - 1))[..., None]
    floor = np.interp((Y - ORIGIN[1]) / PIXELS_PER_CM, *MIN_FLESH)
    enamel, flesh = np.moveaxis(np.maximum(lights, row), -1, 0) ** SHADOW_GAMMA
    return np.dstack([enamel, np.maximum(flesh, floor) * (1 - enamel)])


def make_bank(frames: list[Image], meshes: Floats) -> tuple[MouthShapes, Image]:
    poses = np.array([head_pose(mesh) for mesh in meshes])
    faces = np.array([frontalize(mesh) for mesh in meshes])
    turns = np.hypot(poses[:, 0] - np.median(poses[:, 0]), poses[:, 1])
    gaps, widths = lip_gap(faces), mouth_width(faces)
    usable = np.flatnonzero((turns < MAX_TURN_DEGREES) & (gaps > MIN_GAP_CM))
    widest = usable[(gaps + widths)[usable].argmax()]
    usual = find_incisors(*cut(frames[widest], meshes[widest], np.zeros(2)))
    incisors = INCISORS_BOX.of(cut(frames[widest], meshes[widest], usual)[0])
    enamel = np.percentile(incisors, 90, axis=(0, 1))

    rows, pictures = [], []
    for index in usable:
        offset, score = register(cut(frames[index], meshes[index], usual)[0], incisors[..., 1].copy())
        picture, top, bottom = cut(frames[index], meshes[index], usual + offset * (score > SURE_MATCH))
        lights = unmix(picture, enamel)
        upper, lower = ((lip[MIDDLE].mean() - ORIGIN[1]) / PIXELS_PER_CM for lip in (top, bottom))
        upper_teeth = (lights[..., 0] * coverage_between(top, (top + bottom) / 2, Y))[:, MIDDLE].sum(0).mean()
        # Teeth that are out of place would jump.
        if upper > -MAX_TEETH_CM and lower > 0 and (score > SURE_MATCH if upper < 0 else upper_teeth < 1):
            dark = (
                (smoothstep(lights[..., 0], 0.35, 0.15) * coverage_between(top, bottom, Y))[:, MIDDLE]
                .sum(0)
                .mean()
            )
            rows.append((upper, lower, dark / PIXELS_PER_CM, widths[index] - np.median(widths[gaps < 0.3])))
            pictures.append(inside(lights, top, bottom))
    shapes = MouthShapes(*np.array(rows, np.float32).T)
    chosen = farthest_point_sample(shapes.as_points(), MAX_MOUTHS)
    fullest = pictures[int((shapes.width_cm - 2 * shapes.upper_lip_cm).argmax())]
    kept = np.array([finished(pictures[index], fullest) for index in chosen])
    # Upper teeth do not move, so what differs between the mouths there would only flicker.
    kept += (kept.mean(0) - kept) * smoothstep(Y, ORIGIN[1] + 3, ORIGIN[1])[..., None]
    return shapes[chosen], (kept * 255).round().astype(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "clip", type=Path, help="one speaker, with 18 pixels or more to a centimetre of the face"
    )
    path = parser.parse_args().clip
    clip = Clip(path, path.parent.name, "train")
    shapes, pictures = make_bank(clip.frames(), clip.meshes())
    np.savez_compressed(PATH, allow_pickle=False, pictures=pictures, **shapes.arrays())


if __name__ == "__main__":
    main()
