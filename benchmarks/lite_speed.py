"""Times the lite engine: `python -m benchmarks.lite_speed`. `--gpu` compares CUDA with the CPU."""

import argparse
import json
import time
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from PIL import Image, ImageOps

from benchmarks.measure import TALKFACE, measure, x264_seconds
from benchmarks.samples import EXAMPLES, PORTRAIT, SPEECH, convert
from talkface.pipelines.options.base import Device

RUNS = 3
DEVICES: tuple[Device, ...] = "cuda", "cpu"


def portraits(folder: Path) -> dict[str, Path]:
    """Makes a loose and a tight framing at each size, since the work grows with the face."""
    hopper, paths = Image.open(EXAMPLES / "grace_hopper.jpg"), {"512, half length": PORTRAIT}
    for name, size in (("512, head and shoulders", (512, 512)), ("1080p, close-up", (1920, 1080))):
        paths[name] = folder / f"{size[1]}.png"
        ImageOps.fit(hopper, size, Image.Resampling.LANCZOS, centering=(0.5, 0.2)).save(paths[name])
    paths["1080p, head and shoulders"] = folder / "wide.png"
    ImageOps.pad(hopper, (1920, 1080), Image.Resampling.LANCZOS).save(paths["1080p, head and shoulders"])
    return paths


def whole_command(name: str, portrait: Path, speech: Path, output: Path, device: Device = "cpu") -> None:
    ours, x264 = [], []
    for _ in range(1 if "1080" in name else RUNS):
        ours.append(
            measure(*TALKFACE, "animate", portrait, speech, "-o", output, "--device", device, "--json")
        )
        x264.append(x264_seconds(output))
    seconds, frames = median(run.seconds for run in ours), json.loads(ours[0].stdout)["frames"]
    ratio = median(run.seconds / other for run, other in zip(ours, x264))
    memory = max(run.peak_mb for run in ours)
    print(
        f"{name:28} {seconds:5.1f} s {frames / seconds:4.0f} fps {ratio:4.1f} x x264 {memory:5.0f} MB",
        flush=True,
    )


def against_gpu(cases: dict[str, Path], speech: Path, output: Path) -> None:
    """Times the whole command on the sample, and then warm jobs in this process, on each device."""
    import torch

    from talkface.pipelines import animate

    def fps(portrait: Path, device: Device) -> float:
        start = time.perf_counter()
        return animate(portrait, speech, output, device=device).frames / (time.perf_counter() - start)

    print(torch.cuda.get_device_name())
    for device in DEVICES:
        whole_command(f"the 5.5 s sample, {device}", PORTRAIT, SPEECH, output, device)
    for (name, portrait), device in product(cases.items(), DEVICES):
        _, *warm = (fps(portrait, device) for _ in range(1 + RUNS))
        print(f"{name:28} {device:4} {median(warm):4.0f} fps", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    gpu = parser.parse_args().gpu
    with TemporaryDirectory() as name:
        folder = Path(name)
        cases, speech = portraits(folder), convert(SPEECH, folder / "speech.wav", loop=True, t=30)
        if gpu:
            against_gpu(cases, speech, folder / "out.mp4")
            return
        whole_command("the 5.5 s sample", PORTRAIT, SPEECH, folder / "out.mp4")
        for case, portrait in cases.items():
            whole_command(case, portrait, speech, folder / "out.mp4")


if __name__ == "__main__":
    main()
