"""Every feature through the command line, Python and HTTP, on a small and a large input.

The command line is timed from a cold start. Python and HTTP are timed warm, after one small call.
"""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import httpx
import typer

from benchmarks.measure import TALKFACE, measure, peak_mb, tree_mb
from benchmarks.samples import EXAMPLES, SPEECH, convert
from training.faces import dlib_resnet

Files = dict[str, str]


@dataclass(frozen=True)
class Feature:
    command: str  # after `talkface`; {names} are files
    python: str | None = None  # an expression over the same names
    http: tuple[str, dict[str, str]] | None = None  # a route, and the file for each of its fields


FEATURES = {
    "animate": Feature(
        "animate {photo} {speech} -o {out}.mp4",
        "animate(photo, speech, f'{out}.mp4')",
        ("/v1/videos", {"image": "photo", "audio": "speech"}),
    ),
    "animate --driving": Feature(
        "animate {photo} {speech} --driving {video} -o {out}.mp4",
        "animate(photo, speech, f'{out}.mp4', driving=video)",
        ("/v1/videos", {"image": "photo", "audio": "speech", "driving_video": "video"}),
    ),
    "batch": Feature("batch {manifest} -o {out}"),
    "keypoints": Feature("keypoints {video} -o {out}.npz", "track_video(video)"),
    "analyze": Feature("analyze {photo}", "analyze(photo)", ("/v1/faces/analyze", {"image": "photo"})),
    "compare": Feature(
        "compare {photo} {photo}",
        "compare(photo, photo, recognizer=os.environ['TALKFACE_RECOGNIZER'])",
        ("/v1/faces/compare", {"a": "photo", "b": "photo"}),
    ),
    "extract": Feature("extract {video} -o {out} --every 5", "extract(video, out, every=5)"),
}
# Photo size, video size, seconds of speech and of video, and rows of a manifest.
SIZES = {"small": ("360x422", "426x240", 1, 2), "large": ("3024x3544", "1920x1080", 8, 3)}

PYTHON = """
import json, os, sys, time
from pathlib import Path
from talkface.pipelines import analyze, animate, compare, extract
from talkface.pipelines.motion.driving import track_video

for files in json.loads(sys.argv[1]):
    globals().update({{name: Path(path) for name, path in files.items()}})
    started = time.perf_counter()
    {call}
print(time.perf_counter() - started)
"""


def make_files(folder: Path, portrait: Path, audio: Path, size: str) -> Files:
    photo_size, video_size, seconds, rows = SIZES[size]
    width, height = video_size.split("x")
    fitted = "scale={0}:{1}:force_original_aspect_ratio=decrease,pad={0}:{1}:-1:-1".format
    photo = convert(portrait, folder / f"{size}.jpg", vf=fitted(*photo_size.split("x")), q=2)
    speech = convert(audio, folder / f"{size}.m4a", loop=True, t=seconds, ar=48_000, ac=2)
    moving = f"{fitted(width, height)},loop=-1:1,rotate=0.08*sin(2*t),format=yuv420p"
    video = convert(portrait, folder / f"{size}.mp4", vf=moving, t=seconds, preset="superfast")
    manifest = folder / f"{size}.csv"
    manifest.write_text("portrait,audio\n" + f"{photo.name},{speech.name}\n" * rows)
    return {"photo": str(photo), "speech": str(speech), "video": str(video), "manifest": str(manifest)}


def with_output(files: Files) -> Files:
    return files | {"out": str(Path(mkdtemp(dir=Path(files["photo"]).parent), "out"))}


def by_command(feature: Feature, files: Files) -> tuple[float, float]:
    names = with_output(files)
    return measure(*TALKFACE, *(word.format(**names) for word in feature.command.split()))[:2]


def by_python(feature: Feature, small: Files, files: Files) -> tuple[float, float]:
    calls = json.dumps([with_output(small), with_output(files)])
    run = measure(sys.executable, "-c", PYTHON.format(call=feature.python), calls)
    return float(run.stdout), run.peak_mb


def by_http(feature: Feature, small: Files, files: Files, url: str, pid: int) -> tuple[float, float]:
    assert feature.http
    route, fields = feature.http

    def post(files: Files) -> float:
        uploads = {
            field: (Path(files[name]).name, Path(files[name]).read_bytes()) for field, name in fields.items()
        }
        started = time.perf_counter()
        httpx.post(
            url + route, files=uploads, headers={"Accept": "video/mp4"}, timeout=600
        ).raise_for_status()
        return time.perf_counter() - started

    post(small)
    with ThreadPoolExecutor() as pool:
        peak = peak_mb(pid, request := pool.submit(post, files))
    return request.result(), peak


@contextmanager
def serving(folder: Path) -> Iterator[tuple[str, int]]:
    """The address and process id of a server with a warm worker."""
    started = time.perf_counter()
    command: list[Any] = [*TALKFACE, "serve", "--port", "0", "--data-dir", folder / "data"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            [url] = re.findall(r"http://[\d.:]+", server.stdout.readline())
            while not httpx.get(f"{url}/readyz").is_success:
                time.sleep(0.1)
            print(f"serve: ready in {time.perf_counter() - started:.1f} s, {tree_mb(server.pid):.0f} MB\n")
            yield url, server.pid
        finally:
            server.terminate()


def cell(timing: Callable[..., tuple[float, float]], *arguments: Any) -> str:
    try:
        return "{:.2f} s, {:.0f} MB".format(*timing(*arguments))
    except (subprocess.CalledProcessError, httpx.HTTPStatusError):
        return "failed"


def main(
    portrait: Path = EXAMPLES / "grace_hopper.jpg",
    audio: Path = SPEECH,
    recognizer: str | None = None,
    only: list[str] | None = None,
) -> None:
    """Prints a Markdown table of seconds and peak memory. --only names the features to time.

    `compare` uses --recognizer, or else dlib's ResNet, which needs no download from the hub.
    """
    print(f"--help: {min(measure(*TALKFACE, '--help').seconds for _ in range(3)):.2f} s")
    with TemporaryDirectory() as name, ExitStack() as stack:
        os.environ["TALKFACE_RECOGNIZER"] = recognizer or str(dlib_resnet.write(Path(mkdtemp(dir=name))))
        server = stack.enter_context(serving(Path(name)))
        inputs = {size: make_files(Path(name), portrait, audio, size) for size in SIZES}
        print("| Feature | Input | Command line, cold | Python, warm | HTTP, warm |\n|---|---|---|---|---|")
        for title in only or FEATURES:
            feature = FEATURES[title]
            for size, files in inputs.items():
                cells = (
                    cell(by_command, feature, files),
                    cell(by_python, feature, inputs["small"], files) if feature.python else "",
                    cell(by_http, feature, inputs["small"], files, *server) if feature.http else "",
                )
                print(f"| {title} | {size} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
