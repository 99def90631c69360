"""Reduces real lip motion to a few controls, and fits the modes that turn those back into a mesh.

`python -m training.lip_modes.fit FOLDER` fits new modes, after which the lip models must be trained again.
"""

import argparse
from pathlib import Path

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats
from talkface.pipelines.engines.lite.mouth.region import CROP_SIZE, CROP_WIDTH_CM
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.geometry import canonical_mesh
from talkface.pipelines.runtime.paths import BUNDLED_MODELS
from training.clips.dataset import TrainingClip, group_by_speaker, list_clips
from training.clips.reference_frame import ReferenceFrame
from training.lips.data.ground_truth import GAP, TEETH, WIDTH

MODES = BUNDLED_MODELS / "lite/lip_modes.npy"
FITTED_POINTS = [*landmarks.INNER_TOP, *landmarks.INNER_BOTTOM, *landmarks.OUTER_TOP, *landmarks.OUTER_BOTTOM]
FITTED_POINTS += landmarks.JAW[4:-4]
CLIPS_PER_SPEAKER = 6


def symmetric(shapes: AnyFloats) -> AnyFloats:
    """Averages each shape [..., 468, 3] with its mirror image, which cancels what is left of the pose."""
    flip, mesh = np.array([-1, 1, 1], np.float32), canonical_mesh()
    mirror_index = np.linalg.norm(mesh[:, None] - mesh * flip, axis=2).argmin(1)
    return (shapes + shapes[..., mirror_index, :] * flip) / 2


def teeth_gap(clip: TrainingClip) -> AnyFloats:
    """Returns each frame's gap between the teeth, in centimetres, in the middle of the mouth's opening."""
    frames, meshes = clip.frames(), clip.meshes()
    *_, layout = ReferenceFrame(frames[0], meshes[0]).align(frames, meshes)
    dark = (layout[:, 0] - layout[:, 1])[..., CROP_SIZE[0] // 2 - 8 : CROP_SIZE[0] // 2 + 8]
    return dark.sum(1).mean(1) * CROP_WIDTH_CM / CROP_SIZE[0]


def mesh_motion(clip: TrainingClip) -> tuple[AnyFloats, AnyFloats]:
    """Returns the frontal mesh minus its mean [frames, 468, 3], and the gap between the lips [frames]."""
    frontal = [landmarks.frontalize(mesh)[: landmarks.NUM_SURFACE_POINTS] for mesh in clip.meshes()]
    shapes = symmetric(np.array(frontal))
    return shapes - shapes.mean(0), landmarks.lip_gap(shapes)


def gap_and_width(motion: AnyFloats) -> AnyFloats:
    """Returns the first two controls of each frame, as [frames, 2]."""
    return np.column_stack([landmarks.lip_gap(motion), landmarks.mouth_width(motion)])


def fitted_coordinates(motion: AnyFloats) -> AnyFloats:
    """Returns each frame's x and y of the points that the modes are fitted to, as one row."""
    return motion[:, FITTED_POINTS, :2].reshape(len(motion), -1)


def fit_modes(clips: list[TrainingClip]) -> AnyFloats:
    """Returns [5, 468, 3]: what moves with the gap and the width, and three principal components more."""
    groups = group_by_speaker(clips).values()
    motion = np.concatenate([mesh_motion(clip)[0] for group in groups for clip in group[:CLIPS_PER_SPEAKER]])
    residual = (
        fitted_coordinates(motion)
        - gap_and_width(motion) @ np.linalg.lstsq(gap_and_width(motion), fitted_coordinates(motion))[0]
    )
    directions = np.linalg.svd(residual, full_matrices=False)[2][: TEETH - 2]
    controls = np.column_stack([gap_and_width(motion), residual @ directions.T])
    modes = np.linalg.lstsq(controls, motion.reshape(len(motion), -1))[0]
    return modes.reshape(-1, landmarks.NUM_SURFACE_POINTS, 3).astype(np.float32)


def measure_controls(clips: list[TrainingClip]) -> dict[TrainingClip, Floats]:
    """Returns each clip's controls [frames, 6] for the bundled modes, with speakers scaled to one range."""
    modes, result, spreads = fitted_coordinates(np.load(MODES)), {}, {}
    for clip in clips:
        motion, gap = mesh_motion(clip)
        residual = (fitted_coordinates(motion) - gap_and_width(motion) @ modes[:2]) @ np.linalg.pinv(
            modes[2:]
        )
        result[clip] = values = np.column_stack([gap_and_width(motion), residual, teeth_gap(clip)]).astype(
            np.float32
        )
        closed_gap = max(float(np.percentile(gap, 2)), 0.02)
        values[:, GAP] = np.maximum(gap - closed_gap, 0)
        # Rest is where the lips are together, and not the clip's mean.
        values[:, WIDTH:TEETH] -= np.average(values[:, WIDTH:TEETH], 0, 1 / (values[:, GAP] + 0.1))
        values[:, TEETH] = np.minimum(values[:, TEETH], values[:, GAP])
    for name, group in group_by_speaker(clips).items():
        spreads[name] = np.concatenate([result[clip][:, GAP] for clip in group]).std()
    for clip, values in result.items():
        values[:, [GAP, TEETH]] *= np.median(list(spreads.values())) / spreads[clip.speaker]
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds clips.csv")
    np.save(MODES, fit_modes(list_clips(parser.parse_args().folder, "train")))
