"""Makes the bank of mouths from one sharp clip: `python -m training.mouth_bank.build CLIP`."""

import argparse
from pathlib import Path

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Image, smoothstep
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
from training.clips.dataset import TrainingClip

INCISORS_CM = np.array([0, 4.3, -4.6])  # This is roughly where they are in the canonical face.
MAX_TURN_DEGREES = 11  # Pitch is measured from the clip's median, and yaw from the front.
MIN_GAP_CM = 0.45
SEARCH_CM = 0.35  # The incisors are sought within this distance of the mesh's estimate.
INCISORS_BOX = Box(int(ORIGIN[0]) - 18, ORIGIN[1] - 7, int(ORIGIN[0]) + 19, ORIGIN[1] + 3)
MIN_MATCH_SCORE = 0.6  # Above this correlation, the incisors have been found.
UPPER_LIP_CM = 0.2  # The mesh mistakes this much of the upper lip for the opening.
LIP_MARGIN_CM = 0.07  # This much is left out all round, since it may be lip too.
MAX_TEETH_CM = 0.8  # A match that shows more of the upper teeth has found the lower ones.
FLESH = np.array([0.8, 0.36, 0.38])  # This is the colour of a lit tongue.
EXTENDED_LIGHT = (0.8, 0.3)  # Enamel and flesh are dimmed to these shares beyond the visible opening.
SIDE_TEETH_LIGHT = 0.75
# Flesh that is brighter than LIP_FLESH is lip, unless the gap is wide enough to show a tongue.
LIP_FLESH = 0.3
TONGUE_GAP_CM = (0.7, 1.2)
MIN_FLESH = ([0.1, 1], [0.14, 0.3])  # These are centimetres below the upper teeth, and the tongue's light.
SHADOW_GAMMA = 0.8  # The clip's shadows are blacker than a photo's.
MAX_MOUTHS = 48
X, Y = Box(0, 0, *SIZE).axes()
MIDDLE = np.abs(X - ORIGIN[0]) < 0.6 * PIXELS_PER_CM


def frame_to_bank_matrix(mesh: Floats, offset: AnyFloats) -> AnyFloats:
    """Returns the matrix from the frame to the bank's pixels: level and frontal, with incisors at ORIGIN."""
    scale, rotation, origin = fit_head_transform(mesh)
    matrix = np.linalg.inv(scale * rotation[:2, :2]) * PIXELS_PER_CM
    return np.column_stack([matrix, ORIGIN - matrix @ (scale * rotation @ INCISORS_CM + origin)[:2] - offset])


def crop_mouth(frame: Image, mesh: Floats, offset: AnyFloats) -> tuple[AnyFloats, AnyFloats, AnyFloats]:
    """Returns the mouth's colours from 0 to 1, and the heights [width] of both lips' inner edges."""
    matrix = frame_to_bank_matrix(mesh, offset)
    top, bottom = (contour_heights(transform(mesh[lip, :2], matrix), X) for lip in (INNER_TOP, INNER_BOTTOM))
    top += np.minimum(UPPER_LIP_CM * PIXELS_PER_CM, 0.3 * (bottom - top))
    return cv2.warpAffine(frame, matrix, SIZE, flags=cv2.INTER_CUBIC) / np.float32(255), top, bottom


def unmix(picture: AnyFloats, enamel: AnyFloats) -> AnyFloats:
    """Returns [height, width, 2]: the amounts of enamel and of flesh that give each colour."""
    return (picture @ np.linalg.pinv(np.stack([enamel, FLESH]))).clip(0, 1).astype(np.float32)


def find_incisors(picture: AnyFloats, top: AnyFloats, bottom: AnyFloats) -> AnyFloats:
    """Returns the offset from ORIGIN of the point between the incisors' edges, in a wide open mouth."""
    light = blur(picture[..., 1] * coverage_between(top, bottom, Y), 0.7)
    edge = int(np.diff(light[: int((top + bottom)[MIDDLE].mean() / 2) + 3, MIDDLE].mean(1)).argmin())
    seam = np.diff(light[edge - 4 : edge].mean(0), 2)[MIDDLE[1:-1]].argmax()
    return np.array([X[MIDDLE][seam], edge + 0.5]) - ORIGIN


def register(picture: AnyFloats, incisors: AnyFloats) -> tuple[AnyFloats, float]:
    """Matches the `incisors` template, and returns its offset in the picture and its correlation."""
    search_px = round(SEARCH_CM * PIXELS_PER_CM)
    around = Box(*np.add(INCISORS_BOX, (-search_px, -search_px, search_px, search_px))).of(picture)
    scores = cv2.resize(
        cv2.matchTemplate(around[..., 1], incisors, cv2.TM_CCOEFF_NORMED),
        None,
        fx=4,
        fy=4,
        interpolation=cv2.INTER_CUBIC,
    )
    _, score, _, location = cv2.minMaxLoc(scores)
    return (np.array(location) - 1.5) / 4 - search_px, score


def extend_opening(components: AnyFloats, top: AnyFloats, bottom: AnyFloats) -> AnyFloats:
    """Keeps only the opening, extended up and down for lips that part further.

    It is dark beyond the corners of the mouth.
    """
    margin = np.minimum(LIP_MARGIN_CM * PIXELS_PER_CM, (bottom - top) / 2)
    rows = np.clip(Y, top + margin, bottom - margin)
    extended = sample(components, X, rows) * smoothstep(bottom - top, 1, 6)[:, None]
    beyond = smoothstep(np.abs(Y - rows), 0, 5)[..., None]
    extended[..., 1] = np.minimum(
        extended[..., 1], LIP_FLESH + smoothstep(bottom - top, *np.multiply(TONGUE_GAP_CM, PIXELS_PER_CM))
    )
    return extended * (1 - beyond) + blur(extended, 0.7) * beyond * EXTENDED_LIGHT


def fill_hidden_teeth(components: AnyFloats, most_teeth: AnyFloats) -> AnyFloats:
    """Adds the upper teeth that the lips hid, from the mouth that shows most teeth, and lifts shadows."""
    row = most_teeth * (SIDE_TEETH_LIGHT * smoothstep(Y, ORIGIN[1] + 1, ORIGIN[1] - 1))[..., None]
    floor = np.interp((Y - ORIGIN[1]) / PIXELS_PER_CM, *MIN_FLESH)
    enamel, flesh = np.moveaxis(np.maximum(components, row), -1, 0) ** SHADOW_GAMMA
    return np.dstack([enamel, np.maximum(flesh, floor) * (1 - enamel)])


def make_bank(frames: list[Image], meshes: Floats) -> tuple[MouthShapes, Image]:
    """Returns the shapes and pictures of a varied set of the clip's open mouths, aligned on the incisors."""
    poses = np.array([head_pose(mesh) for mesh in meshes])
    faces = np.array([frontalize(mesh) for mesh in meshes])
    turns = np.hypot(poses[:, 0] - np.median(poses[:, 0]), poses[:, 1])
    gaps, widths = lip_gap(faces), mouth_width(faces)
    usable = np.flatnonzero((turns < MAX_TURN_DEGREES) & (gaps > MIN_GAP_CM))
    widest = usable[(gaps + widths)[usable].argmax()]
    base_offset = find_incisors(*crop_mouth(frames[widest], meshes[widest], np.zeros(2)))
    incisors = INCISORS_BOX.of(crop_mouth(frames[widest], meshes[widest], base_offset)[0])
    enamel = np.percentile(incisors, 90, axis=(0, 1))

    rows, pictures = [], []
    for index in usable:
        offset, score = register(
            crop_mouth(frames[index], meshes[index], base_offset)[0], incisors[..., 1].copy()
        )
        picture, top, bottom = crop_mouth(
            frames[index], meshes[index], base_offset + offset * (score > MIN_MATCH_SCORE)
        )
        components = unmix(picture, enamel)
        upper, lower = ((lip[MIDDLE].mean() - ORIGIN[1]) / PIXELS_PER_CM for lip in (top, bottom))
        upper_teeth = (
            (components[..., 0] * coverage_between(top, (top + bottom) / 2, Y))[:, MIDDLE].sum(0).mean()
        )
        # Teeth that are out of place would jump.
        if (
            upper > -MAX_TEETH_CM
            and lower > 0
            and (score > MIN_MATCH_SCORE if upper < 0 else upper_teeth < 1)
        ):
            dark = (
                (smoothstep(components[..., 0], 0.35, 0.15) * coverage_between(top, bottom, Y))[:, MIDDLE]
                .sum(0)
                .mean()
            )
            rows.append((upper, lower, dark / PIXELS_PER_CM, widths[index] - np.median(widths[gaps < 0.3])))
            pictures.append(extend_opening(components, top, bottom))
    shapes = MouthShapes(*np.array(rows, np.float32).T)
    selected = farthest_point_sample(shapes.features(), MAX_MOUTHS)
    most_teeth = pictures[int((shapes.width_cm - 2 * shapes.upper_lip_cm).argmax())]
    kept = np.array([fill_hidden_teeth(pictures[index], most_teeth) for index in selected])
    # Upper teeth do not move, so what differs between the mouths there would only flicker.
    kept += (kept.mean(0) - kept) * smoothstep(Y, ORIGIN[1] + 3, ORIGIN[1])[..., None]
    return shapes[selected], (kept * 255).round().astype(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "clip", type=Path, help="one speaker, with 18 pixels or more to a centimetre of the face"
    )
    path = parser.parse_args().clip
    clip = TrainingClip(path, path.parent.name, "train")
    shapes, pictures = make_bank(clip.frames(), clip.meshes())
    np.savez_compressed(PATH, allow_pickle=False, pictures=pictures, **shapes.arrays())


if __name__ == "__main__":
    main()
