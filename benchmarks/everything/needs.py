"""What a feature's work needs: its codecs and networks, each run alone on the same input.

A step is a generator that loads its models, yields, and then does its work.
"""

import os
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2
import ffmpeg
import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe
from onnxruntime import InferenceSession

from benchmarks.everything.inputs import FOOTAGE_FPS, PICTURES, Inputs
from benchmarks.samples import pcm
from talkface.pipelines.arrays import Floats
from talkface.pipelines.faces import appearances, fine_matte, mesh
from talkface.pipelines.faces.footage import COVER_CHECK_FRAMES
from talkface.pipelines.faces.matte_network import load_matte_network
from talkface.pipelines.faces.pack import FOLLOWS
from talkface.pipelines.faces.tracks import DETECTOR_PIXELS
from talkface.pipelines.motion import reading
from talkface.pipelines.motion.hearing import HOP
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.paths import SHIPPED
from talkface.pipelines.runtime.sessions import Runtime, open_session
from talkface.pipelines.speech.options import SpeechOptions
from talkface.pipelines.speech.voices import find_voice
from talkface.pipelines.speech.whisper import load_whisper

Step = Callable[[Inputs], Iterator[None]]

LIBRARIES = "cv2, numpy, onnxruntime, PIL.Image, pydantic, typer"  # which every command imports
DETECTOR, MESH = SHIPPED / "faces/yunet.onnx", SHIPPED / "faces/face_landmark_with_attention.onnx"
PALMS, PARTS = SHIPPED / "faces/palm_detection_lite.onnx", SHIPPED / "portraits/parts.onnx"
KEY_FRAME_FPS = 1  # of footage's cut-outs, for a calm speaker
FACE_PIXELS = 512  # of an extracted face


def start_python(imports: str = LIBRARIES) -> None:
    subprocess.run([sys.executable, "-c", f"import {imports}"], check=True)


def x264(video: Path) -> None:
    """Encodes it again, with x264's usual settings."""
    _run_ffmpeg(video, vcodec="libx264", preset="medium", crf=18)


def _run_ffmpeg(video: Path, **options: object) -> None:
    ffmpeg.input(str(video)).output("-", format="null", an=None, **options).run(get_ffmpeg_exe(), quiet=True)


def _network(path: Path) -> Callable[..., None]:
    return _on_blanks(Runtime(threads=usable_cpus()).open(path, large=path == DETECTOR), np.float32)


def _on_blanks(session: InferenceSession, kind: type) -> Callable[..., None]:
    """Runs it on a blank picture, `count` times. Without a size, it takes the model's own."""
    [fed] = session.get_inputs()

    def run(count: int, size: tuple[int, ...] = ()) -> None:
        planes: Floats = np.zeros((1, 3, *(size or fed.shape[2:])), kind)
        for _ in range(count):
            session.run(None, {fed.name: planes})

    return run


def _detector_size(sides: tuple[int, ...], longest: int) -> tuple[int, ...]:
    scale = min(1, longest / max(sides))
    return tuple(-(-round(side * scale) // 32) * 32 for side in sides)


def _frames(inputs: Inputs, fps: float) -> int:
    return round(inputs.size.seconds * fps)


def _decoding(inputs: Inputs) -> Iterator[None]:
    yield
    _run_ffmpeg(inputs.footage)


def _tracking(inputs: Inputs) -> Iterator[None]:
    """The mesh on each frame, and the detector twice a second."""
    detect, measure = _network(DETECTOR), _network(MESH)
    yield
    measure(_frames(inputs, FOOTAGE_FPS), (mesh.SIZE, mesh.SIZE))
    detect(_frames(inputs, 2), _detector_size(inputs.size.footage, DETECTOR_PIXELS))


def _covers(inputs: Inputs) -> Iterator[None]:
    """The two networks that tell whether a mouth is hidden, on every third frame."""
    networks = _network(PALMS), _network(PARTS)
    yield
    for run in networks:
        run(_frames(inputs, FOOTAGE_FPS / COVER_CHECK_FRAMES))


def _sound(inputs: Inputs) -> Iterator[None]:
    """Decoding it, and the speech model on each of its windows."""
    session = open_session(reading.NETWORK)
    yield
    for _ in range(0, len(pcm(inputs.speech)), reading.STRIDE_STEPS * HOP):
        session.run(None, {"samples": np.zeros(reading.WINDOW_STEPS * HOP, np.float32)})


def _searching(pixels: int, inputs: Inputs) -> Iterator[None]:
    """The detector, with no side above `pixels`, and the mesh, five times a second."""
    detect, measure = _network(DETECTOR), _network(MESH)
    yield
    detect(looks := _frames(inputs, appearances.FPS), _detector_size(inputs.size.footage, pixels))
    measure(looks, (mesh.SIZE, mesh.SIZE))


def _pictures(field: str, inputs: Inputs) -> Iterator[None]:
    """Decoding each picture, the detector on it, and the mesh on each face."""
    detect, measure, path = _network(DETECTOR), _network(MESH), getattr(inputs, field)
    yield
    for picture in path.iterdir() if path.is_dir() else [path]:
        image = cv2.imread(str(picture))
        assert image is not None
        detect(1, _detector_size(image.shape[:2], FOLLOWS[1]))
        measure(inputs.size.times if field == "crowd" else 1, (mesh.SIZE, mesh.SIZE))


def _embeddings(count: Callable[[Inputs], int], inputs: Inputs) -> Iterator[None]:
    embed = _network(next(Path(os.environ["TALKFACE_RECOGNIZER"]).glob("*.onnx")))
    yield
    embed(count(inputs))


def _pngs(count: Callable[[Inputs], int], inputs: Inputs) -> Iterator[None]:
    """OpenCV's, of each face. Its masks are left out."""
    face = cv2.resize(np.asarray(cv2.imread(str(inputs.photo))), (FACE_PIXELS, FACE_PIXELS))
    yield
    for _ in range(count(inputs)):
        cv2.imencode(".png", face)


def _cut_outs(count: Callable[[Inputs], int], side: int, inputs: Inputs) -> Iterator[None]:
    load_matte_network.cache_clear()
    cut_out = _on_blanks(load_matte_network(None), np.uint8)
    yield
    cut_out(count(inputs), (side, side))


def _voice(inputs: Inputs) -> Iterator[None]:
    from piper import PiperVoice

    voice = PiperVoice.load(str(find_voice(SpeechOptions.parse({}).voice)))
    yield
    list(voice.synthesize(inputs.script.read_text()))


def _whisper(inputs: Inputs) -> Iterator[None]:
    model, samples = load_whisper(None), pcm(inputs.speech) / np.float32(2**15)
    yield
    list(model.transcribe(samples, language="en", temperature=0, word_timestamps=True)[0])


def _worker(inputs: Inputs) -> Iterator[None]:
    """A process that can be ended if a picture hangs it."""
    yield
    start_python()


def _pytorch(inputs: Inputs) -> Iterator[None]:
    start_python("torch")
    yield


def _sqlite(inputs: Inputs) -> Iterator[None]:
    """One transaction."""
    path = inputs.new_path()
    yield
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE people (name)")


def _album(inputs: Inputs) -> int:
    return PICTURES * inputs.size.times


STEPS: dict[str, Step] = {
    "decoding": _decoding,
    "tracking": _tracking,
    "covers": _covers,
    "sound": _sound,
    "searching": partial(_searching, DETECTOR_PIXELS),
    "searching at full size": partial(_searching, FOLLOWS[1]),
    "picture": partial(_pictures, "photo"),
    "crowd": partial(_pictures, "crowd"),
    "album": partial(_pictures, "album"),
    "embedding": partial(_embeddings, lambda _: 1),
    "crowd's embeddings": partial(_embeddings, lambda inputs: inputs.size.times),
    "album's embeddings": partial(_embeddings, _album),
    "album's PNGs": partial(_pngs, _album),
    "frames' PNGs": partial(_pngs, lambda inputs: _frames(inputs, FOOTAGE_FPS / 5)),
    "cut-out": partial(_cut_outs, lambda _: 1, fine_matte.SIDE),
    "cut-outs": partial(
        _cut_outs, lambda inputs: 1 + _frames(inputs, KEY_FRAME_FPS), fine_matte.FOOTAGE_SIDE
    ),
    "voice": _voice,
    "Whisper": _whisper,
    "a worker's start": _worker,
    "PyTorch": _pytorch,
    "SQLite": _sqlite,
}
