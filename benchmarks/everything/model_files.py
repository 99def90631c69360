"""Finds the files of the networks that the baseline runs, which lets the baseline import nothing of ours."""

import os
from pathlib import Path

from talkface.pipelines.runtime.paths import BUNDLED_MODELS, cache_dir

DETECTOR = BUNDLED_MODELS / "faces/yunet.onnx"
MESH = BUNDLED_MODELS / "faces/face_landmark_with_attention.onnx"
PALM_DETECTOR = BUNDLED_MODELS / "faces/palm_detection_lite.onnx"
OCCLUSION_CLASSIFIER = BUNDLED_MODELS / "portraits/parts.onnx"
LIP_MODEL = BUNDLED_MODELS / "lite/offline_lips.onnx"


def recognizer() -> Path:
    return next(Path(os.environ["TALKFACE_RECOGNIZER"]).glob("*.onnx"))


def matting_network() -> Path:
    """Returns the 8-bit conversion, because the published file is slower and would flatter the product."""
    from talkface.pipelines.matting.network import converted_path

    return converted_path(None)


def voice() -> Path:
    from talkface.pipelines.options.speech import DEFAULT_VOICE
    from talkface.pipelines.speech.tts.piper_files import find_voice, pull_voice

    return find_voice(DEFAULT_VOICE) or pull_voice(DEFAULT_VOICE)


def whisper() -> Path:
    """Returns the folder of the conversion for CTranslate2, which the feature has made before it is timed."""
    return next(path for path in cache_dir("whisper").iterdir() if (path / "model.bin").is_file())
