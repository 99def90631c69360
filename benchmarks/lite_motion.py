"""Whether lite's videos move as real speakers do: `python -m benchmarks.lite_motion FOLDER`.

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
from talkface.pipelines.arrays import Floats
from talkface.pipelines.faces.geometry import canonical_mesh
from talkface.pipelines.media.image.io import write_image
from talkface.pipelines.media.video.decode import read_frames
from training.clips.dataset import FPS, Clip, list_clips, track

NAMES = ("pitch", "yaw", "roll", "brow", "gaze", "gap", "width", "upper lip", "chin")
RIGID = [
    33,
    133,
    362,
    263,
    168,
    6,
    197,
    127,
    356,
    162,
    389,
    10,
    151,
    67,
    297,
]  # eye corners, bridge, temples, forehead
MIN_SECONDS, MAX_SECONDS = 8, 10


def measures(mesh: Floats) -> Floats:
    """Angles in degrees, and lengths in hundredths of the distance between the outer corners of the eyes."""
    seen, canonical = (points[RIGID] - points[RIGID].mean(0) for points in (mesh, canonical_mesh()))
    rotation = Rotation.align_vectors(seen, canonical)[0]
    x, y, _ = (rotation.inv().apply(mesh) * 100 / np.linalg.norm(mesh[263] - mesh[33])).T
    corners = [33, 133, 362, 263]
    brow, gaze = y[corners].mean() - y[[105, 334]].mean(), x[[468, 473]].mean() - x[corners].mean()
    lengths = brow, gaze, y[14] - y[13], x[291] - x[61], y[0] - y[2], y[152] - y[2]
    return np.array([*rotation.as_euler("xyz", degrees=True), *lengths])


def speeds(values: Floats) -> Floats:
    """The mean change in a second, after the mesh's own jitter is smoothed away."""
    return np.abs(np.diff(gaussian_filter1d(values, 1, axis=0), axis=0)).mean(0) * FPS


def jitter(values: Floats) -> Floats:
    return np.abs(np.diff(values, 2, axis=0)).mean(0)


def slopes(made: Floats, real: Floats) -> Floats:
    """By least squares, both lightly smoothed: the mesh's jitter in `real` would flatten it."""
    made, real = (gaussian_filter1d(values - values.mean(0), 1, axis=0) for values in (made, real))
    return (made * real).sum(0) / np.square(real).sum(0)


def compare(clip: Clip, folder: Path, seed: int) -> dict[str, Floats]:
    source = convert(clip.path, folder / "clip.mp4", t=MAX_SECONDS, codec="copy")
    real = np.array([measures(mesh) for mesh in clip.meshes()[: MAX_SECONDS * FPS]])
    # The portrait is a frame near the usual pose, with the lips together and the eyes open.
    meshes, away = clip.meshes()[: len(real)], np.abs(real - np.median(real, 0))
    eyes = np.linalg.norm(meshes[:, 159] - meshes[:, 145], axis=1)
    restful = (away[:, :3].sum(1) + real[:, NAMES.index("gap")] - 20 * eyes / np.median(eyes)).argmin()
    write_image(folder / "portrait.png", clip.frames()[restful])

    def render(audio: Path | None, driving: Path | None) -> Floats:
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
        return np.array([measures(mesh) for mesh in track(frame for _, frame in read_frames(output))])

    spoken, driven = render(source, None), render(None, source)
    count = min(len(driven), len(real))
    found = {"slope, driven": slopes(driven[:count], real[:count])}
    for name, summary in {"spread": lambda values: values.std(0), "speed": speeds, "jitter": jitter}.items():
        found |= {f"{name}, real": summary(real), f"{name}, ours": summary(spoken)}
    return found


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
        found = [compare(clip, Path(folder), seed) for seed, clip in enumerate(clips)]
    rows = {name: np.median([each[name] for each in found], 0) for name in found[0]}
    for name in ("spread", "speed", "jitter"):
        rows[f"{name}, ratio"] = rows[f"{name}, ours"] / rows[f"{name}, real"]
    print(f"Medians of {len(clips)} clips", *(f"{name:>9}" for name in NAMES))
    for name in sorted(rows):
        print(f"{name:19}", *(f"{value:9.2f}" for value in rows[name]))


if __name__ == "__main__":
    main()
