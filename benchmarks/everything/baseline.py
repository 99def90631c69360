"""The yardstick that features are timed against: bare codecs and networks, each run alone on the same input.

This module runs none of talkface's code and imports none of its constants, so the baseline does not grow when
talkface does more work. Change it only in a commit of its own, and then record the figures again.

Each step is a generator that loads its models, yields, and then does its work.
"""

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
import onnxruntime
import psutil
from imageio_ffmpeg import get_ffmpeg_exe

from benchmarks.everything import model_files
from benchmarks.everything.inputs import FOOTAGE_FPS, PICTURES, ROWS, SENTENCES, Inputs
from benchmarks.samples import pcm

Step = Callable[[Inputs], Iterator[None]]

LIBRARIES = "cv2, numpy, onnxruntime, PIL.Image, pydantic, typer"  # Every command imports these.
VIDEO_DETECTOR_PIXELS = 640  # The longer side that the detector sees of a video's frame.
PICTURE_DETECTOR_PIXELS = 1920
MESH_PIXELS = 192
DETECTIONS_PER_SECOND = 2  # While faces are being tracked.
SEARCHED_FRAMES_PER_SECOND = 5  # In `find`, and in `extract --every 5`.
OCCLUSION_CHECK_FRAMES = 3  # Occlusion is checked on one frame in this many.
LIP_WINDOW_SAMPLES = 81_920
LIP_STRIDE_SAMPLES = 71_680
PORTRAIT_MATTE_PIXELS = 1024
FOOTAGE_MATTE_PIXELS = 768
MATTES_PER_SECOND = 1  # This suits a calm speaker.
EXTRACTED_FACE_PIXELS = 512
SEPARATOR_FRAMES_PER_SECOND = 50
SEPARATOR_BINS = 704
SPEAKER_WINDOWS_PER_SECOND = 2.5
SPEAKER_WINDOW_FRAMES = 160
SPEAKER_BINS = 201
TRANSLATOR_BEAMS = 4


def start_python() -> None:
    subprocess.run([sys.executable, "-c", f"import {LIBRARIES}"], check=True)


def _run_ffmpeg(video: Path, **options: object) -> None:
    ffmpeg.input(str(video)).output("-", format="null", an=None, **options).run(get_ffmpeg_exe(), quiet=True)


def _cores() -> int:
    return len(psutil.Process().cpu_affinity())


def _open_session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = _cores()
    options.log_severity_level = 3  # Only errors are logged.
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Idle threads would count as work.
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def _network(path: Path, dtype: type = np.float32) -> Callable[..., None]:
    """Returns a function that runs the network on blank pictures, by default of the network's own size."""
    session = _open_session(path)
    [network_input] = session.get_inputs()

    def run(count: int, size: tuple[int, ...] = ()) -> None:
        planes: np.ndarray = np.zeros((1, 3, *(size or network_input.shape[2:])), dtype)
        for _ in range(count):
            session.run(None, {network_input.name: planes})

    return run


def _detector_size(sides: tuple[int, ...], longest: int) -> tuple[int, ...]:
    scale = min(1, longest / max(sides))
    return tuple(-(-round(side * scale) // 32) * 32 for side in sides)


def _frames(inputs: Inputs, fps: float) -> int:
    return round(inputs.size.seconds * fps)


def _x264(field: str, inputs: Inputs) -> Iterator[None]:
    """Encodes one of the input videos again, with x264's usual settings."""
    yield
    _run_ffmpeg(getattr(inputs, field), vcodec="libx264", preset="medium", crf=18)


def _decoding(inputs: Inputs) -> Iterator[None]:
    yield
    _run_ffmpeg(inputs.footage)


def _faces_in_video(meshes_fps: float, detections_fps: float, pixels: int, inputs: Inputs) -> Iterator[None]:
    detector, mesh = _network(model_files.DETECTOR), _network(model_files.MESH)
    yield
    detector(_frames(inputs, detections_fps), _detector_size(inputs.size.footage, pixels))
    mesh(_frames(inputs, meshes_fps), (MESH_PIXELS, MESH_PIXELS))


def _occlusion(inputs: Inputs) -> Iterator[None]:
    networks = _network(model_files.PALM_DETECTOR), _network(model_files.OCCLUSION_CLASSIFIER)
    yield
    for run in networks:
        run(_frames(inputs, FOOTAGE_FPS / OCCLUSION_CHECK_FRAMES))


def _lips(inputs: Inputs) -> Iterator[None]:
    """Decodes the speech, and runs the lip model on each window of it."""
    session = _open_session(model_files.LIP_MODEL)
    yield
    for _ in range(0, len(pcm(inputs.speech)), LIP_STRIDE_SAMPLES):
        session.run(None, {"samples": np.zeros(LIP_WINDOW_SAMPLES, np.float32)})


def _faces_in_pictures(field: str, inputs: Inputs) -> Iterator[None]:
    """Decodes each picture, runs the detector on it, and runs the mesh on each face."""
    detector, mesh, path = _network(model_files.DETECTOR), _network(model_files.MESH), getattr(inputs, field)
    yield
    for picture in path.iterdir() if path.is_dir() else [path]:
        image = cv2.imread(str(picture))
        assert image is not None
        detector(1, _detector_size(image.shape[:2], PICTURE_DETECTOR_PIXELS))
        mesh(inputs.size.times if field == "crowd" else 1, (MESH_PIXELS, MESH_PIXELS))


def _embeddings(count: Callable[[Inputs], int], inputs: Inputs) -> Iterator[None]:
    recognizer = _network(model_files.recognizer())
    yield
    recognizer(count(inputs))


def _pngs(count: Callable[[Inputs], int], inputs: Inputs) -> Iterator[None]:
    """Encodes each extracted face with OpenCV. The masks are left out."""
    face = cv2.resize(np.asarray(cv2.imread(str(inputs.photo))), (EXTRACTED_FACE_PIXELS,) * 2)
    yield
    for _ in range(count(inputs)):
        cv2.imencode(".png", face)


def _mattes(count: Callable[[Inputs], int], pixels: int, inputs: Inputs) -> Iterator[None]:
    network = _network(model_files.matting_network(), np.uint8)
    yield
    network(count(inputs), (pixels, pixels))


def _voice(inputs: Inputs) -> Iterator[None]:
    from piper import PiperVoice

    voice = PiperVoice.load(str(model_files.voice()))
    yield
    list(voice.synthesize(inputs.script.read_text()))


def _kokoro(inputs: Inputs) -> Iterator[None]:
    path, sentences = model_files.kokoro(SENTENCES[: inputs.size.sentences])
    session = _open_session(path)
    yield
    for sentence in sentences:
        session.run(None, sentence)


def _translator(inputs: Inputs) -> Iterator[None]:
    """Translates the script, which has about as many words as the speech."""
    from ctranslate2 import Translator
    from tokenizers import Tokenizer

    folder, tokenizer_file = model_files.translator()
    model = Translator(str(folder), "cpu", compute_type="int8", intra_threads=_cores())
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    yield
    texts = (f"translate English to French: {text}" for text in SENTENCES[: inputs.size.sentences])
    model.translate_batch([tokenizer.encode(text).tokens for text in texts], beam_size=TRANSLATOR_BEAMS)


def _separator(inputs: Inputs) -> Iterator[None]:
    session = _open_session(model_files.SEPARATOR)
    yield
    shape = _frames(inputs, SEPARATOR_FRAMES_PER_SECOND), SEPARATOR_BINS
    session.run(None, {"power": np.ones(shape, np.float32)})


def _speaker_encoder(inputs: Inputs) -> Iterator[None]:
    session = _open_session(model_files.SPEAKER_ENCODER)
    yield
    shape = SPEAKER_WINDOW_FRAMES, _frames(inputs, SPEAKER_WINDOWS_PER_SECOND), SPEAKER_BINS
    session.run(None, {"power": np.ones(shape, np.float32)})


def _whisper(inputs: Inputs) -> Iterator[None]:
    from faster_whisper import WhisperModel

    model = WhisperModel(str(model_files.whisper()), "cpu", compute_type="int8", cpu_threads=_cores())
    samples = pcm(inputs.speech) / np.float32(2**15)
    yield
    list(model.transcribe(samples, language="en", temperature=0, word_timestamps=True)[0])


def _worker(inputs: Inputs) -> Iterator[None]:
    """Starts a process, which work that may hang needs so that it can be ended."""
    yield
    start_python()


def _sqlite(inputs: Inputs) -> Iterator[None]:
    """Commits one transaction."""
    path = inputs.new_path()
    yield
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE people (name)")


def batch_rows(inputs: Inputs) -> int:
    return ROWS * inputs.size.times


def _album_size(inputs: Inputs) -> int:
    return PICTURES * inputs.size.times


_searching = partial(_faces_in_video, SEARCHED_FRAMES_PER_SECOND, SEARCHED_FRAMES_PER_SECOND)

STEPS: dict[str, Step] = {
    "x264 of the portrait": partial(_x264, "portrait_video"),
    "x264 at 512 px": partial(_x264, "live_sized_video"),
    "x264 of the footage": partial(_x264, "footage"),
    "x264 of the lesson": partial(_x264, "lesson_video"),
    "x264 of the conversation": partial(_x264, "conversation_video"),
    "decoding": _decoding,
    "tracking": partial(_faces_in_video, FOOTAGE_FPS, DETECTIONS_PER_SECOND, VIDEO_DETECTOR_PIXELS),
    "occlusion": _occlusion,
    "lips": _lips,
    "searching": partial(_searching, VIDEO_DETECTOR_PIXELS),
    "searching at full size": partial(_searching, PICTURE_DETECTOR_PIXELS),
    "picture": partial(_faces_in_pictures, "photo"),
    "crowd": partial(_faces_in_pictures, "crowd"),
    "album": partial(_faces_in_pictures, "album"),
    "embedding": partial(_embeddings, lambda _: 1),
    "crowd's embeddings": partial(_embeddings, lambda inputs: inputs.size.times),
    "album's embeddings": partial(_embeddings, _album_size),
    "album's PNGs": partial(_pngs, _album_size),
    "frames' PNGs": partial(_pngs, lambda inputs: _frames(inputs, SEARCHED_FRAMES_PER_SECOND)),
    "matte": partial(_mattes, lambda _: 1, PORTRAIT_MATTE_PIXELS),
    "mattes": partial(_mattes, lambda inputs: 1 + _frames(inputs, MATTES_PER_SECOND), FOOTAGE_MATTE_PIXELS),
    "voice": _voice,
    "Kokoro": _kokoro,
    "Whisper": _whisper,
    "translator": _translator,
    "separator": _separator,
    "speaker encoder": _speaker_encoder,
    "a worker's start": _worker,
    "SQLite": _sqlite,
}
