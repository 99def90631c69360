"""Measures the speed and memory of `find` and of a gallery, with dlib's ResNet."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import ffmpeg
import numpy as np
import psutil
import sqlalchemy as sa
import typer
from imageio_ffmpeg import get_ffmpeg_exe

from benchmarks.measure import TALKFACE, cpu_seconds, measure, timed
from benchmarks.samples import PORTRAIT, convert
from talkface.pipelines import Gallery, analyze, find
from talkface.pipelines.identity.store import faces
from talkface.pipelines.media.image.io import read_image, write_image
from talkface.pipelines.media.video.decode import open_video, read_frames
from training.faces import dlib_resnet

FPS = 30
PEER_THRESHOLD = 0.5  # Both sides use this, so that they look for the same matches.
SHOT_SECONDS = (2.9, 1.7, 2.3, 1.1)  # Shots take these in turn, so that cuts fall between sampled frames.
SMALL_FACE = (slice(10, 234), slice(112, 336))  # This crops the head from the portrait.

app = typer.Typer(help=__doc__)


@contextmanager
def temporary_workspace() -> Iterator[tuple[Path, str]]:
    """Yields a temporary folder and the path of a recognizer in it."""
    with TemporaryDirectory() as folder:
        yield Path(folder), str(dlib_resnet.write(Path(folder, "dlib")))


def montage(clips: list[Path], seconds: float, path: Path) -> list[tuple[float, float]]:
    """Writes 720p footage that cuts from clip to clip, and gives the spans of the first."""
    shots: list[Any] = []
    spans, now = [], 0.0
    while now < seconds:
        clip_index, length = len(shots) % len(clips), SHOT_SECONDS[len(shots) % len(SHOT_SECONDS)]
        shot = ffmpeg.input(str(clips[clip_index]), t=length + 1 + len(shots) / 1000).video.filter("fps", FPS)
        shot = shot.filter("scale", 1280, 720, force_original_aspect_ratio="decrease").filter("setsar", 1)
        shots.append(shot.filter("pad", 1280, 720, -1, -1).filter("trim", end_frame=round(length * FPS)))
        spans += [(now, now + length)] * (clip_index == 0)
        now += length
    job = ffmpeg.concat(*shots).output(str(path), preset="veryfast", pix_fmt="yuv420p", r=FPS)
    job.run(get_ffmpeg_exe(), quiet=True)
    return spans


def agreement(found: list[tuple[float, float]], spans: list[tuple[float, float]]) -> str:
    if len(found) != len(spans):
        return f"{len(found)} hits for {len(spans)} appearances"
    return f"all {len(spans)} appearances, with edges within {np.abs(np.subtract(found, spans)).max():.2f} s"


@app.command()
def speed(clips: list[Path], seconds: float = 60, dlib: Path | None = None) -> None:
    """Looks for the first clip's person in a montage of clips of 3 s or more. --dlib is the peer's Python."""
    with temporary_workspace() as (folder, recognizer):
        photo, video, process = folder / "photo.png", folder / "montage.mp4", psutil.Process()
        spans = montage(clips, seconds, video)
        [(_, last)] = read_frames(clips[0], indices=[74])
        write_image(photo, last)
        length = open_video(video).seconds
        list(find(photo, photo, recognizer=recognizer))  # This loads the models, as the peer's import does.

        def report(name: str, took: float, cpu: float, found: list[tuple[float, float]]) -> None:
            pace = f"{took:.2f} s ({length / took:.1f} times real time), {cpu:.2f} CPU s"
            print(f"{name}: {length:.0f} s in {pace}; {agreement(found, spans)}", flush=True)

        cpu, began = cpu_seconds(process), time.perf_counter()
        hits = find(photo, video, recognizer=recognizer, threshold=PEER_THRESHOLD)
        found = [(hit.start or 0, hit.end or 0) for hit in hits]
        report("find", time.perf_counter() - began, cpu_seconds(process) - cpu, found)
        cold = measure(*TALKFACE, "find", photo, video, "--recognizer", recognizer)
        print(f"The command, cold: {cold.seconds:.2f} s, {cold.peak_mb:.0f} MB")
        if dlib:
            cpu, peer = cpu_seconds(process), Path(__file__).with_name("search_peer.py")
            took, found = json.loads(measure(dlib, "-P", peer, get_ffmpeg_exe(), photo, video).stdout)
            report(
                "face_recognition (its CPU time includes starting)", took, cpu_seconds(process) - cpu, found
            )


@app.command()
def gallery(count: int = 100_000, rounds: int = 30) -> None:
    """Measures what `count` people, of one random vector each, add to the time to identify a face."""
    with temporary_workspace() as (folder, recognizer):
        image = read_image(PORTRAIT)
        few, many = (Gallery(folder / name, recognizer=recognizer) for name in ("few", "many"))
        for each in (few, many):
            each.add("astronaut", image)
        vectors = np.random.default_rng(0).normal(0, 0.1, (count, 128)).astype("<f4")
        rows = [
            {"owner": "", "name": str(n), "digest": "", "vector": v.tobytes()} for n, v in enumerate(vectors)
        ]
        with sa.create_engine(f"sqlite:///{many.path}").begin() as connection:
            connection.execute(faces.insert(), rows)
        found = analyze(image)
        print(f"The first call, which reads the gallery: {1000 * timed(many.identify, found):.0f} ms")
        assert many.identify(found)[0].name == "astronaut"
        times = [[timed(each.identify, found) for each in (few, many)] for _ in range(rounds)]
        one, all_of_them = (1000 * median(column) for column in zip(*times))
        print(
            f"Among 1: {one:.1f} ms. Among {count:,}: {all_of_them:.1f} ms, {all_of_them - one:.1f} ms more."
        )


@app.command()
def files(counts: list[int]) -> None:
    """Measures peak memory over archives of this many small pictures. Each tenth is a hit."""
    with temporary_workspace() as (folder, recognizer):
        write_image(photo := folder / "photo.jpg", read_image(PORTRAIT)[SMALL_FACE])
        write_image(blank := folder / "blank.jpg", np.zeros((32, 160, 3), np.uint8))
        for count in counts:
            for number in range(count):
                (album := folder / str(count) / str(number // 100)).mkdir(parents=True, exist_ok=True)
                os.link(blank if number % 10 else photo, album / f"{number}.jpg")
            report_memory(f"{count:,} files", photo, folder / str(count), recognizer)


@app.command()
def minutes(
    clips: list[Path], counts: Annotated[list[float], typer.Option("--count")], height: int = 720
) -> None:
    """Measures peak memory over this many minutes of a montage. The detector's size follows --height."""
    with temporary_workspace() as (folder, recognizer):
        montage(clips, 8, folder / "montage.mp4")
        short = convert(
            folder / "montage.mp4", folder / "short.mp4", vf=f"scale=-2:{height}", preset="veryfast"
        )
        write_image(photo := folder / "photo.png", next(read_frames(clips[0], indices=[74]))[1])
        detector = "--detector-size", str(height * 640 // 720)
        for count in counts:
            video = convert(short, folder / "long.mp4", loop=True, t=60 * count, codec="copy")
            report_memory(f"{count:g} minutes at {height}p", photo, video, recognizer, *detector)


def report_memory(what: str, photo: Path, path: Path, recognizer: str, *flags: str) -> None:
    run = measure(*TALKFACE, "find", photo, path, "--json", "--recognizer", recognizer, *flags)
    print(
        f"{what}: {run.peak_mb:.0f} MB, {run.seconds:.1f} s, {len(run.stdout.splitlines()):,} hits",
        flush=True,
    )


if __name__ == "__main__":
    app()
