"""Learns how speech changes the light around the mouth: `python -m training.creases.fit FOLDER`.

One frame of a clip is warped to the lips of the others, and what the warp lacks is fitted to their motion.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, smoothstep
from talkface.pipelines.engines.lite.mouth.creases import ORIGIN, PATH, PIXELS_PER_CM, SIZE
from talkface.pipelines.faces.geometry import fit_head_transform
from talkface.pipelines.faces.landmarks import (
    OUTER_BOTTOM,
    OUTER_TOP,
    UPPER_LIP,
    frontalize,
    lip_gap,
    mouth_width,
)
from talkface.pipelines.media.image.raster import LUMA, blur, distance_inside, sample
from training.clips.dataset import TrainingClip, list_clips
from training.clips.reference_frame import ReferenceFrame

MIN_PIXELS_PER_CM = 12  # Clips with smaller faces are left out.
MAX_FRAMES = 200  # Only the start of each clip is used.
FRAME_STRIDE = 3
BROAD_CM = 1.5  # Broader changes come from the room's light as the head moves, so they are removed.
LIP_MARGIN_CM = 0.2  # The lips themselves are left to the mouth denoiser.
RIM_CM = 1.2  # The maps fade out over this distance from their edges.


def fit_shading(clip: TrainingClip) -> Floats:
    """Returns [height, width, 2]: the change in log brightness per centimetre of lip gap and of width."""
    frames, meshes = clip.frames()[:MAX_FRAMES:FRAME_STRIDE], clip.meshes()[:MAX_FRAMES:FRAME_STRIDE]
    shapes = np.array([frontalize(mesh) for mesh in meshes])
    controls = np.column_stack([lip_gap(shapes), mouth_width(shapes), np.ones(len(shapes))])
    most_closed = int(controls[:, 0].argmin())
    reference = ReferenceFrame(frames[most_closed], meshes[most_closed])
    canvas, warp = reference.canvas, reference.mouth.warp
    x, y = (
        (np.arange(count) - origin) / PIXELS_PER_CM * canvas.pixels_per_cm
        for count, origin in zip(SIZE, ORIGIN)
    )
    upper_lip = reference.mouth.points[UPPER_LIP] - warp.box[:2]

    changes = []
    for frame, mesh in zip(frames, meshes):
        points, real = reference.align_frame(frame, mesh, warp.box)
        change = np.log((real @ LUMA + 10) / (warp(points[None])[0, ..., :3] @ LUMA + 10))
        outline = (points[OUTER_TOP + OUTER_BOTTOM[::-1]] - warp.box[:2]).astype(np.int32)
        skin = smoothstep(
            distance_inside(cv2.fillPoly(np.ones_like(change), [outline], 0)),
            0,
            LIP_MARGIN_CM * canvas.pixels_per_cm,
        )
        change = blur(change * skin, canvas.pixels_per_cm / PIXELS_PER_CM / 2)
        changes.append(sample(change, upper_lip[0] + x, upper_lip[1] + y[:, None]).ravel())
    return np.linalg.lstsq(controls, np.array(changes))[0][:2].T.reshape(*SIZE[::-1], 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds clips.csv")
    clips = list_clips(parser.parse_args().folder, "train")
    shadings = np.array(
        [
            fit_shading(c)
            for c in clips
            if not c.studio and fit_head_transform(c.meshes()[0])[0] > MIN_PIXELS_PER_CM
        ]
    )
    maps = np.median(np.concatenate([shadings, shadings[:, :, ::-1]]), 0).astype(np.float32)
    inside = distance_inside(np.pad(np.ones(SIZE[::-1]), 1))[1:-1, 1:-1] - 1
    fade = smoothstep(inside, 0, RIM_CM * PIXELS_PER_CM)[..., None]
    np.save(PATH, (maps - blur(maps, BROAD_CM * PIXELS_PER_CM)) * fade)


if __name__ == "__main__":
    main()
