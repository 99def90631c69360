"""Real lip motion as a few controls, and the modes that turn those back into a mesh.

`python -m training.lip_modes.fit FOLDER` fits new modes, after which the speech model must be trained again.
"""

import argparse
from pathlib import Path

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.engines.lite.mouth.region import CROP, CROP_CM
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.geometry import canonical_mesh
from talkface.pipelines.runtime.paths import BUNDLED_MODELS
from training.clips.dataset import Clip, by_speaker, list_clips
from training.lips.data.ground_truth import GAP, TEETH, WIDTH
from training.mouth_denoiser.dataset import Reference

MODES = BUNDLED_MODELS / "lite/lip_modes.npy"
FITTED = [*landmarks.INNER_TOP, *landmarks.INNER_BOTTOM, *landmarks.OUTER_TOP, *landmarks.OUTER_BOTTOM]
FITTED += landmarks.JAW[4:-4]
CLIPS_PER_SPEAKER = 6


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


def movements(clip: Clip) -> tuple[Floats, Floats]:
    """The unposed mesh about its mean [frames, 468, 3], and the gap between the lips [frames]."""
    shapes = symmetric(np.array([landmarks.frontalize(mesh)[:468] for mesh in clip.meshes()]))
    return shapes - shapes.mean(0), landmarks.lip_gap(shapes)


def measured(motion: Floats) -> Floats:
    return np.column_stack([landmarks.lip_gap(motion), landmarks.mouth_width(motion)])


def fitted(motion: Floats) -> Floats:
    return motion[:, FITTED, :2].reshape(len(motion), -1)


def fit_modes(clips: list[Clip]) -> Floats:
    """[5, 468, 3]: what moves with the gap and the width, and three principal components of the rest."""
    groups = by_speaker(clips).values()
    motion = np.concatenate([movements(clip)[0] for group in groups for clip in group[:CLIPS_PER_SPEAKER]])
    rest = fitted(motion) - measured(motion) @ np.linalg.lstsq(measured(motion), fitted(motion))[0]
    directions = np.linalg.svd(rest, full_matrices=False)[2][: TEETH - 2]
    controls = np.column_stack([measured(motion), rest @ directions.T])
    return (
        np.linalg.lstsq(controls, motion.reshape(len(motion), -1))[0].reshape(-1, 468, 3).astype(np.float32)
    )


def measure_controls(clips: list[Clip]) -> dict[Clip, Floats]:
    """Each clip's controls [frames, 6] for the shipped modes, as if all speakers moved as far."""
    modes, result, spreads = fitted(np.load(MODES)), {}, {}
    for clip in clips:
        motion, gap = movements(clip)
        rest = (fitted(motion) - measured(motion) @ modes[:2]) @ np.linalg.pinv(modes[2:])
        result[clip] = values = np.column_stack([measured(motion), rest, teeth_gap(clip)]).astype(np.float32)
        values[:, GAP] = np.maximum(gap - max(np.percentile(gap, 2), 0.02), 0)
        # Rest is where the lips are together, and not the clip's mean.
        values[:, WIDTH:TEETH] -= np.average(values[:, WIDTH:TEETH], 0, 1 / (values[:, GAP] + 0.1))
        values[:, TEETH] = np.minimum(values[:, TEETH], values[:, GAP])
    for name, group in by_speaker(clips).items():
        spreads[name] = np.concatenate([result[clip][:, GAP] for clip in group]).std()
    for clip, values in result.items():
        values[:, [GAP, TEETH]] *= np.median(list(spreads.values())) / spreads[clip.speaker]
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds clips.csv")
    np.save(MODES, fit_modes(list_clips(parser.parse_args().folder, "train")))
