"""Compares the motion in lite's videos with real speakers': `python -m benchmarks.lite_motion FOLDER`.

Nine measures are taken by the face mesh on decoded video, by a rigid fit that the engine does not use.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from benchmarks.samples import convert
from talkface.pipelines import animate
from talkface.pipelines.arrays import Doubles, Floats
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.geometry import canonical_mesh
from talkface.pipelines.media.image.io import write_image
from talkface.pipelines.media.video.decode import read_frames
from training.clips.dataset import FPS, TrainingClip, list_clips, track_meshes

MEASURE_NAMES = ("pitch", "yaw", "roll", "brow", "gaze", "gap", "width", "upper lip", "chin")
EYE_CORNERS = [lid[end] for lid in landmarks.UPPER_LIDS for end in (0, -1)]
BROW_MIDDLES = [landmarks.BROWS[0][1], landmarks.BROWS[1][2]]
MIN_SECONDS = 8  # Shorter clips are left out.
MAX_SECONDS = 10  # Longer clips are cut to this.


def measure_face(mesh: Floats) -> Doubles:
    """Returns the nine measures that MEASURE_NAMES names.

    Angles are in degrees, and lengths in hundredths of the distance between the outer corners of the eyes.
    """
    observed, canonical = (
        points[landmarks.UPPER_HEAD] - points[landmarks.UPPER_HEAD].mean(0)
        for points in (mesh, canonical_mesh())
    )
    rotation = Rotation.align_vectors(observed, canonical)[0]
    first_eye, second_eye = mesh[landmarks.OUTER_EYE_CORNERS]
    x, y, _ = (rotation.inv().apply(mesh) * 100 / np.linalg.norm(second_eye - first_eye)).T
    first_corner, second_corner = landmarks.MOUTH_CORNERS
    lengths = (
        y[EYE_CORNERS].mean() - y[BROW_MIDDLES].mean(),
        x[list(landmarks.IRISES)].mean() - x[EYE_CORNERS].mean(),
        y[landmarks.LOWER_LIP] - y[landmarks.UPPER_LIP],
        x[second_corner] - x[first_corner],
        y[landmarks.UPPER_LIP_TOP] - y[landmarks.NOSE_BASE],
        y[landmarks.CHIN] - y[landmarks.NOSE_BASE],
    )
    return np.array([*rotation.as_euler("xyz", degrees=True), *lengths])


def speeds(values: Doubles) -> Doubles:
    """Returns the mean change in a second, after the mesh's own jitter is smoothed away."""
    return np.abs(np.diff(gaussian_filter1d(values, 1, axis=0), axis=0)).mean(0) * FPS


def jitter(values: Doubles) -> Doubles:
    """Returns the mean size of the second difference between frames."""
    return np.abs(np.diff(values, 2, axis=0)).mean(0)


def slopes(rendered: Doubles, real: Doubles) -> Doubles:
    """Regresses `rendered` on `real`. Both are smoothed, since the mesh's jitter would flatten the slope."""
    rendered, real = (gaussian_filter1d(values - values.mean(0), 1, axis=0) for values in (rendered, real))
    return (rendered * real).sum(0) / np.square(real).sum(0)


def compare(clip: TrainingClip, folder: Path, seed: int) -> dict[str, Doubles]:
    """Animates a frame of the clip by its speech and by its video, and compares both with the clip."""
    source = convert(clip.path, folder / "clip.mp4", t=MAX_SECONDS, codec="copy")
    real = np.array([measure_face(mesh) for mesh in clip.meshes()[: MAX_SECONDS * FPS]])
    # The portrait is a frame near the usual pose, with the lips together and the eyes open.
    meshes, deviation = clip.meshes()[: len(real)], np.abs(real - np.median(real, 0))
    upper_lid, lower_lid = landmarks.UPPER_LIDS[0][4], landmarks.LOWER_LIDS[0][4]  # These are the middles.
    eyes = np.linalg.norm(meshes[:, upper_lid] - meshes[:, lower_lid], axis=1)
    most_neutral = (
        deviation[:, :3].sum(1) + real[:, MEASURE_NAMES.index("gap")] - 20 * eyes / np.median(eyes)
    ).argmin()
    write_image(folder / "portrait.png", clip.frames()[most_neutral])

    def render(audio: Path | None, driving: Path | None) -> Doubles:
        output = folder / "video.mp4"
        animate(
            folder / "portrait.png",
            audio,
            output,
            driving=driving,
            fps=FPS,
            seed=seed,
            fit="loop" if driving else "auto",
            mark=False,
        )
        return np.array(
            [measure_face(mesh) for mesh in track_meshes(frame for _, frame in read_frames(output))]
        )

    spoken, driven = render(source, None), render(None, source)
    count = min(len(driven), len(real))
    results = {"slope, driven": slopes(driven[:count], real[:count])}
    for name, summary in {"spread": lambda values: values.std(0), "speed": speeds, "jitter": jitter}.items():
        results |= {f"{name}, real": summary(real), f"{name}, ours": summary(spoken)}
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds clips.csv")
    parser.add_argument(
        "--clips",
        type=lambda text: slice(*(int(n) if n else None for n in text.split(":"))),
        default=slice(None),
        help="a slice of them, such as 1::2",
    )
    arguments = parser.parse_args()
    clips = [clip for split in ("train", "test") for clip in list_clips(arguments.folder, split)]
    clips = [clip for clip in clips if not clip.studio and len(clip.meshes()) >= MIN_SECONDS * FPS][
        arguments.clips
    ]
    with TemporaryDirectory() as folder:
        results = [compare(clip, Path(folder), seed) for seed, clip in enumerate(clips)]
    rows = {name: np.median([each[name] for each in results], 0) for name in results[0]}
    for name in ("spread", "speed", "jitter"):
        rows[f"{name}, ratio"] = rows[f"{name}, ours"] / rows[f"{name}, real"]
    print(f"Medians of {len(clips)} clips", *(f"{name:>9}" for name in MEASURE_NAMES))
    for name in sorted(rows):
        print(f"{name:19}", *(f"{value:9.2f}" for value in rows[name]))


if __name__ == "__main__":
    main()
