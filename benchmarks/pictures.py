"""Measures peak memory on very large pictures, for each command, the service and each format's decoder.

python -m benchmarks.pictures commands [--recognizer FOLDER]
python -m benchmarks.pictures service
python -m benchmarks.pictures driver
python -m benchmarks.pictures formats      (Linux only)
"""

import argparse
import json
import re
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import PIL.Image
import pillow_heif
import pyvips

from benchmarks.measure import TALKFACE, measure, peak_mb
from benchmarks.samples import EXAMPLES, PORTRAIT, SPEECH, convert
from benchmarks.server import VIDEO, serving
from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image.io import open_picture

# Each picture has a width and options for saving it. The height is three quarters of the width.
LARGEST = {"200MP.jpg": (16320, {"Q": 80}), "63MP.webp": (9165, {"effort": 0})}
COSTLIEST = {"50MP.webp": (8160, {"effort": 0})}  # This nearly fills the service's memory for pictures.
FORMAT_WIDTH = 8960  # This gives 60 megapixels, so the picture is searched at half size.
VIPS_FORMATS: dict[str, dict[str, Any]] = {
    "baseline.jpg": {},
    "progressive.jpg": {"interlace": True},
    "progressive-444.jpg": {"interlace": True, "subsample_mode": "off"},
    "plain.png": {"compression": 1},
    "interlaced.png": {"compression": 1, "interlace": True},
    "lossy.webp": {"effort": 0},
    "lossless.webp": {"effort": 0, "lossless": True},
    "lzw.tif": {"compression": "lzw"},
}
PILLOW_FORMATS: dict[str, dict[str, Any]] = {
    "a.heic": {"enc_params": {"preset": "ultrafast"}},
    "a.avif": {"speed": 10},
    "a.bmp": {},
    "a.jp2": {"quality_layers": [50]},
}


def group_photo(width: int) -> pyvips.Image:
    """Returns a picture with two large faces, and one that is a ninetieth of its width."""
    astronaut, grace = (
        pyvips.Image.new_from_file(str(path))[:3] for path in (PORTRAIT, EXAMPLES / "grace_hopper.jpg")
    )
    large = astronaut.join(grace, "horizontal").embed(0, 256, 1024, 768, extend="white").copy_memory()
    small = astronaut.resize(width / 8192)
    return large.resize(width / 1024, kernel="linear").insert(small, width // 2, width // 20)


def save(folder: Path, pictures: dict[str, tuple[int, dict[str, int]]]) -> list[Path]:
    for name, (width, options) in pictures.items():
        group_photo(width).write_to_file(str(folder / name), **options)
    return [folder / name for name in pictures]


def commands(folder: Path, recognizer: str) -> None:
    speech = convert(SPEECH, folder / "speech.wav", t=0.5)
    for path in save(folder, LARGEST):
        runs: dict[str, list[str | Path]] = {
            "analyze": [path, "--json"],
            "compare": [path, path, "--recognizer", recognizer],
            "extract": [path, "-o", folder / path.stem],
            "animate": [path, speech, "-o", folder / "out.mp4", "--face", "1", "--max-size", "256"],
        }
        for command, arguments in runs.items():
            run = measure(*TALKFACE, command, *arguments)
            print(f"{path.name} {command}: {run.peak_mb:,.0f} MB, {run.seconds:.1f} s", flush=True)
            if command == "analyze":
                print(
                    "  boxes:",
                    [[round(side) for side in face["box"]] for face in json.loads(run.stdout)["faces"]],
                )


def service(folder: Path) -> None:
    """Sends four requests at once: two analyses with a drawing, and two videos."""
    speech = convert(SPEECH, folder / "speech.wav", t=0.5).read_bytes()
    for path in save(folder, LARGEST | COSTLIEST):
        image = {"image": (path.name, path.read_bytes())}
        video = {"options": json.dumps({"face": 1, "max_size": 256})}
        with serving(folder, workers=1) as running, ThreadPoolExecutor(8) as pool:
            post = running.client.post
            responses = [
                *(
                    pool.submit(post, "/v1/faces/analyze", files=image, data={"annotate": "true"})
                    for _ in range(2)
                ),
                *(
                    pool.submit(
                        post,
                        "/v1/videos",
                        files=image | {"audio": ("a.wav", speech)},
                        data=video,
                        headers=VIDEO,
                    )
                    for _ in range(2)
                ),
            ]
            statuses = pool.submit(list, (response.result().status_code for response in responses))
            server, worker = pool.map(peak_mb, [running.api.pid, running.workers[0].pid], [statuses] * 2)
        print(
            f"{path.name}: server {server:,.0f} MB, worker {worker:,.0f} MB, {statuses.result()}", flush=True
        )


def driver(folder: Path) -> None:
    """Sends an 8K driving video to a worker that has its engine loaded."""
    options = {"vf": "scale=4320:4320,pad=7680:4320", "pix_fmt": "yuv420p", "preset": "superfast"}
    clip = convert(PORTRAIT, folder / "8K.mp4", loop=True, frames=24, **options)
    files = {"image": (PORTRAIT.name, PORTRAIT.read_bytes()), "driving_video": (clip.name, clip.read_bytes())}
    with serving(folder, workers=1) as running, ThreadPoolExecutor(3) as pool:
        running.post(SPEECH, VIDEO)
        response = pool.submit(running.client.post, "/v1/videos", files=files, headers=VIDEO)
        server, worker = pool.map(peak_mb, [running.api.pid, running.workers[0].pid], [response] * 2)
    print(f"{clip.name}: server {server:,.0f} MB, worker {worker:,.0f} MB, {response.result().status_code}")


def formats(folder: Path) -> None:
    """Prints the memory that opening each picture takes, beside what is reserved for it."""
    picture = group_photo(FORMAT_WIDTH).copy_memory()
    for name, options in VIPS_FORMATS.items():
        picture.write_to_file(str(folder / name), **options)
    pillow_heif.register_heif_opener()
    for name, settings in PILLOW_FORMATS.items():
        PIL.Image.fromarray(picture.numpy()).save(folder / name, **settings)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in VIPS_FORMATS | PILLOW_FORMATS:
            print(f"{name}: {pool.submit(_measure_opening, folder / name).result()}", flush=True)


def _measure_opening(path: Path) -> str:
    def megabytes(field: str) -> float:
        return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6

    before = megabytes("VmRSS")
    with open_picture(path):
        taken = megabytes("VmHWM") - before
    try:
        with open_picture(path, Context(Limits(decode_bytes=1))):
            raise AssertionError("nothing was reserved")
    except LimitError as refusal:
        return f"took {taken:,.0f} MB, reserved {re.findall(r'needs (.*? MB)', str(refusal))[0]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["commands", "service", "driver", "formats"])
    parser.add_argument("--recognizer", default="sface")
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        if arguments.what == "commands":
            commands(Path(name), arguments.recognizer)
        else:
            {"service": service, "driver": driver, "formats": formats}[arguments.what](Path(name))


if __name__ == "__main__":
    main()
