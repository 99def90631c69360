"""Real lip motion as a few controls, and the modes that turn those back into a mesh."""

from collections import defaultdict

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.engines.lite import lips
from talkface.pipelines.engines.lite.mouth import CROP, CROP_CM
from talkface.pipelines.faces import expression
from talkface.pipelines.faces.geometry import canonical_mesh
from training.lite.clips import Clip
from training.lite.crops import Reference

FITTED = [*expression.INNER_TOP, *expression.INNER_BOTTOM, *expression.OUTER_TOP, *expression.OUTER_BOTTOM]
FITTED += expression.JAW[4:-4]


def symmetric(shapes: Floats) -> Floats:
    """The mean of each shape [..., 468, 3] and its mirror image, which cancels what is left of the pose."""
    flip, mesh = np.array([-1, 1, 1], np.float32), canonical_mesh()
    twin = np.linalg.norm(mesh[:, None] - mesh * flip, axis=2).argmin(1)
    return (shapes + shapes[..., twin, :] * flip) / 2


def teeth_gap(clip: Clip) -> Floats:
    """[frames]: the height of what is not teeth, in the middle of the opening."""
    frames, meshes = clip.frames(), clip.meshes()
    *_, layout = Reference(frames[0], meshes[0]).align(frames, meshes)
    dark = (layout[:, 0] - layout[:, 1])[..., CROP[0] // 2 - 8 : CROP[0] // 2 + 8]
    return dark.sum(1).mean(1) * CROP_CM / CROP[0]


def fit_controls(clips: list[Clip]) -> tuple[dict[Clip, Floats], Floats]:
    """Each clip's controls [frames, 6], as if all speakers moved as far, and the modes [5, 468, 3]."""
    shapes = {c: symmetric(np.array([expression.unposed(m)[:468] for m in c.meshes()])) for c in clips}
    speakers = defaultdict(list)
    for clip in clips:
        speakers[clip.speaker].append(clip)
    gaps = {clip: expression.lip_gap(shape) for clip, shape in shapes.items()}
    moves = {clip: shape - shape.mean(0) for clip, shape in shapes.items()}
    motion = np.concatenate([moves[clip] for group in speakers.values() for clip in group[:6]])

    def measured(motion: Floats) -> Floats:
        return np.column_stack([expression.lip_gap(motion), expression.mouth_width(motion)])

    def left_over(motion: Floats) -> Floats:
        return motion[:, FITTED, :2].reshape(len(motion), -1) - measured(motion) @ plain

    def controls(motion: Floats) -> Floats:
        return np.column_stack([measured(motion), left_over(motion) @ directions.T])

    def regress(inputs: Floats, outputs: Floats) -> Floats:
        return np.linalg.lstsq(inputs, outputs.reshape(len(inputs), -1))[0]

    plain = regress(measured(motion), motion[:, FITTED, :2])
    directions = np.linalg.svd(left_over(motion), full_matrices=False)[2][: lips.TEETH - 2]
    modes = regress(controls(motion), motion).reshape(-1, 468, 3)

    spreads = {name: np.concatenate([gaps[c] for c in group]).std() for name, group in speakers.items()}
    typical, result = np.median(list(spreads.values())), {}
    for clip in clips:
        values = np.column_stack([controls(moves[clip]), teeth_gap(clip)])
        values[:, lips.GAP] = np.maximum(gaps[clip] - max(np.percentile(gaps[clip], 2), 0.02), 0)
        # Rest is where the lips are together, and not the clip's mean.
        values[:, 1 : lips.TEETH] -= np.average(values[:, 1 : lips.TEETH], 0, 1 / (values[:, lips.GAP] + 0.1))
        values[:, lips.TEETH] = np.minimum(values[:, lips.TEETH], values[:, lips.GAP])
        values[:, [lips.GAP, lips.TEETH]] *= typical / spreads[clip.speaker]
        result[clip] = values.astype(np.float32)
    return result, modes.astype(np.float32)
