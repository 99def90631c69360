"""Learns how the skin moves in each expression: `python -m training.expressions.fit FOLDER`.

The clips show speech, with few whole expressions but all of their parts: corners that lift, cheeks that rise
and brows that knit. The skin's motion is regressed on those actions, within each clip and apart from the jaw
and the pose. An expression is then the motion that goes with chosen amounts of them.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, smoothstep
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.geometry import canonical_mesh, head_pose, transform
from talkface.pipelines.media.image.raster import blur, sample
from talkface.pipelines.motion.motion import EXPRESSION_SHAPES, EXPRESSION_SHAPES_PATH
from training.clips.dataset import TrainingClip, list_clips
from training.lip_modes.fit import symmetric

MAX_FRAMES = 500  # Only the start of each clip is used.
FRAME_STRIDE = 3
MIN_EYE_OPENING = 0.7  # A frame whose eyes are open less than this share of the usual is a blink.
# Optical flow is measured on a frontal picture of the face, which these describe.
PIXELS_PER_CM = 10
SIZE = (200, 220)  # Width and height, in pixels.
FLOW_BLUR_CM = 0.2

ALIGNED_POINTS = landmarks.RIGID_POINTS + landmarks.UPPER_HEAD
# These lie on the nose, the eyes' corners, the temples and the top of the forehead.
STILL_POINTS = [4, 5, 195, 197, 33, 133, 263, 362, 127, 356, 234, 454, 10, 109, 338, 103, 332]
LIP_POINTS = landmarks.INNER_TOP + landmarks.INNER_BOTTOM + landmarks.OUTER_TOP + landmarks.OUTER_BOTTOM
INNER_BROWS = ([107, 55], [336, 285])
OUTER_BROWS = [63, 53, 293, 283]
BROW_FADE_CM = (-1, -2.5)  # The brows' actions take over between these heights on the canonical face.
BROW_ACTIONS = 3  # They are the last fields of `Actions`.


class Actions(NamedTuple):
    """Movements of a face, in centimetres. A lift is upwards."""

    corner_lift: float = 0
    mouth_widening: float = 0
    lip_lift: float = 0  # This is of the middle of the lips.
    chin_lift: float = 0
    cheek_lift: float = 0
    brow_knit: float = 0  # Each brow's inner end moves this far towards the other.
    inner_brow_lift: float = 0
    outer_brow_lift: float = 0


# These amounts were chosen by looking at renders of many people.
AMOUNTS = {
    "happy": Actions(
        0.62, 1, 0.15, cheek_lift=0.35, brow_knit=-0.06, inner_brow_lift=0.1, outer_brow_lift=0.08
    ),
    "serious": Actions(-0.12, -0.1, brow_knit=0.22, inner_brow_lift=-0.35, outer_brow_lift=-0.12),
    "concerned": Actions(
        -0.22, -0.15, 0.05, 0.05, brow_knit=0.25, inner_brow_lift=0.42, outer_brow_lift=-0.1
    ),
}


def measure_clip(clip: TrainingClip) -> tuple[AnyFloats, AnyFloats]:
    """Returns how far each point has moved [frames, 468, 2], and the causes to discount [frames, 4].

    The face mesh barely follows the cheeks and the brows, so only the lips are taken from it. The rest is
    optical flow from the clip's most restful frame.
    """
    meshes = clip.meshes()[:MAX_FRAMES:FRAME_STRIDE]
    shapes = np.array([landmarks.frontalize(mesh) for mesh in meshes])
    openings = np.array([landmarks.eye_opening(shape) for shape in shapes])
    kept = np.flatnonzero(openings > MIN_EYE_OPENING * np.median(openings))
    frames, meshes, shapes = clip.frames()[:MAX_FRAMES:FRAME_STRIDE], meshes[kept], shapes[kept]
    turns = np.array([head_pose(mesh)[:2] for mesh in meshes])
    gaps, widths = landmarks.lip_gap(shapes), landmarks.mouth_width(shapes)
    unrest = 2 * gaps + np.abs(widths - np.median(widths)) + np.abs(turns - np.median(turns, 0)).sum(1) / 10
    rest = int(unrest.argmin())

    targets = shapes[rest, ALIGNED_POINTS, :2] * PIXELS_PER_CM + np.divide(SIZE, 2)
    matrices = [_fit_affine(mesh[ALIGNED_POINTS, :2], targets) for mesh in meshes]
    pictures = [
        cv2.warpAffine(cv2.cvtColor(frames[index], cv2.COLOR_RGB2GRAY), matrix, SIZE)
        for index, matrix in zip(kept, matrices)
    ]
    x, y = transform(meshes[rest, : landmarks.NUM_SURFACE_POINTS, :2], matrices[rest]).T
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    finder.setFinestScale(0)
    flows = (finder.calc(pictures[rest], picture, None) for picture in pictures)
    shifts = np.array([sample(blur(flow, FLOW_BLUR_CM * PIXELS_PER_CM), x, y) for flow in flows])
    shifts /= PIXELS_PER_CM
    shifts[:, LIP_POINTS] = (shapes - shapes[rest])[:, LIP_POINTS, :2]
    return shifts, np.column_stack([np.ones(len(gaps)), gaps, turns])


def _fit_affine(points: AnyFloats, targets: AnyFloats) -> AnyFloats:
    return np.linalg.lstsq(np.column_stack([points, np.ones(len(points))]), targets)[0].T


def measure_actions(shifts: AnyFloats) -> AnyFloats:
    """Returns the fields of `Actions` on each frame, as [frames, 8]."""
    right, up = shifts[..., 0], -shifts[..., 1]
    left_brow, right_brow = INNER_BROWS
    actions = (
        up[:, landmarks.MOUTH_CORNERS].mean(1),
        landmarks.mouth_width(shifts),
        up[:, [landmarks.UPPER_LIP, landmarks.LOWER_LIP]].mean(1),
        up[:, [landmarks.CHIN, 175, 199]].mean(1),
        up[:, np.ravel(landmarks.CHEEKS)].mean(1),
        (right[:, left_brow] - right[:, right_brow]).mean(1) / 2,
        up[:, left_brow + right_brow].mean(1),
        up[:, OUTER_BROWS].mean(1),
    )
    return np.column_stack(actions)


def fit_shapes(measured: list[tuple[AnyFloats, AnyFloats]]) -> Floats:
    """Returns [3, 468, 3]: how far each expression moves each point of the mesh, in centimetres."""
    rows, basis = [], np.column_stack([canonical_mesh(), np.ones(landmarks.NUM_SURFACE_POINTS)])
    # Aligning a frame by its mesh leaves some of the head's motion, which the still points show.
    head_motion = basis @ np.linalg.pinv(basis[STILL_POINTS])
    head_motion[LIP_POINTS] = 0
    for shifts, causes in measured:
        flat = (shifts - head_motion @ shifts[:, STILL_POINTS]).reshape(len(shifts), -1)
        # Each clip counts the same, whatever its length.
        rows.append((flat - causes @ np.linalg.lstsq(causes, flat)[0]) / np.sqrt(len(flat)))
    motion = np.concatenate(rows)
    per_action = np.linalg.lstsq(measure_actions(motion.reshape(len(motion), -1, 2)), motion)[0]
    # What seems to follow an action on the other half of the face is chance.
    near_brows = smoothstep(canonical_mesh()[:, 1].repeat(2), *BROW_FADE_CM)
    per_action[-BROW_ACTIONS:] *= near_brows
    per_action[:-BROW_ACTIONS] *= 1 - near_brows
    shapes = np.array([AMOUNTS[name] for name in EXPRESSION_SHAPES]) @ per_action
    flat_shapes = np.pad(shapes.reshape(len(shapes), -1, 2), ((0, 0), (0, 0), (0, 1)))
    return symmetric(flat_shapes).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds clips.csv")
    clips = [clip for clip in list_clips(parser.parse_args().folder, "train") if not clip.studio]
    np.save(EXPRESSION_SHAPES_PATH, fit_shapes([measure_clip(clip) for clip in clips]))


if __name__ == "__main__":
    main()
