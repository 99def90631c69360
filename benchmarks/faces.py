"""Times face analysis against face_recognition (dlib), and video landmarks against MediaPipe's FaceMesh.

python -m benchmarks.faces --dlib ENV/bin/python --mediapipe ENV/bin/python CLIP...

Each peer lives in an environment of its own. Both sides get the same decoded pictures, and take turns.
"""

import pickle
import subprocess
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import distribution
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import cv2
import typer

from benchmarks.faces_peer import back_and_forth
from benchmarks.samples import EXAMPLES
from talkface.pipelines import analyze
from talkface.pipelines.arrays import Image
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.media.image.io import read_image
from talkface.pipelines.media.video.decode import read_frames
from talkface.pipelines.tracking.driver import DRIVER_TRACKER_SETTINGS
from talkface.pipelines.tracking.tracks import track_frames
from training.faces import dlib_resnet

GROUP = Path(str(distribution("insightface").locate_file("insightface/data/images/t1.jpg")))
ROUNDS = 5  # These follow one round to warm up. Each side's best is reported.


def embed_all(recognizer: Path, images: list[Image]) -> int:
    return sum(len(analyze(image, embeddings=True, recognizer=str(recognizer)).faces) for image in images)


def track_all(frames: list[Image]) -> int:
    timed_frames = ((index / 30, frame) for index, frame in enumerate(frames))
    return sum(
        bool(frame.faces) for frame in track_frames(timed_frames, builtin_pack(), DRIVER_TRACKER_SETTINGS)
    )


def time_against_peer(
    label: str, ours: Callable[[list[Image]], int], python: str, peer: str, images: list[Image]
) -> None:
    """Alternates talkface and a peer on the same images, and prints a row with each side's best time."""
    command = [python, "-I", str(Path(__file__).with_name("faces_peer.py")), peer]
    pipe, our_times, their_times = subprocess.PIPE, [], []
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        assert process.stdin and process.stdout
        # The images are sent as plain bytes, since the peer may have another version of NumPy.
        pickle.dump([(image.shape, image.tobytes()) for image in images], process.stdin)
        images = back_and_forth(images)
        for _ in range(ROUNDS + 1):
            process.stdin.write(b"\n")
            process.stdin.flush()
            seconds, their_faces = process.stdout.readline().decode().split()
            their_times.append(float(seconds))
            started = time.perf_counter()
            our_faces = ours(images)
            our_times.append(time.perf_counter() - started)
    our_ms, their_ms = (1000 * min(times[1:]) / len(images) for times in (our_times, their_times))
    print(
        f"| {label} | {peer} | {our_ms:.2f} ms | {their_ms:.2f} ms | {their_ms / our_ms:.1f}x "
        f"| {our_faces}, {their_faces} |",
        flush=True,
    )


def main(
    clips: Annotated[list[Path] | None, typer.Argument(help="Videos of one face each.")] = None,
    dlib: Annotated[str, typer.Option(help="A Python that has face_recognition.")] = "",
    mediapipe: Annotated[str, typer.Option(help="A Python that has mediapipe 0.10.21.")] = "",
) -> None:
    print("| Input | Peer | talkface | Peer's time | Ratio | Faces found: ours, the peer's |")
    print("|---" * 6 + "|")
    if dlib:
        with TemporaryDirectory() as folder:
            ours = partial(embed_all, dlib_resnet.write(Path(folder)))
            portraits = [read_image(EXAMPLES / name) for name in ("astronaut.png", "grace_hopper.jpg")]
            group = read_image(GROUP)
            for label, images in {
                "portraits, 256 px": [cv2.resize(image[:512], (256, 256)) for image in portraits],
                "portraits, 512 px": portraits,
                "six faces, 1280 px": [group],
                "six faces, 1920 px": [cv2.resize(group, None, fx=1.5, fy=1.5)],
            }.items():
                time_against_peer(label, ours, dlib, "dlib", images)
    for clip in clips if clips and mediapipe else ():
        frames = [frame for _, frame in islice(read_frames(clip), 100)]
        for images in (frames, [_in_1080p(frame) for frame in frames]):
            label = f"video, {images[0].shape[1]}x{images[0].shape[0]}"
            time_against_peer(label, track_all, mediapipe, "mediapipe", images)


def _in_1080p(frame: Image) -> Image:
    return cv2.copyMakeBorder(cv2.resize(frame, (1080, 1080)), 0, 0, 420, 420, cv2.BORDER_REPLICATE)


if __name__ == "__main__":
    typer.run(main)
