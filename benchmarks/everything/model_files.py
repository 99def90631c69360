"""Finds the files of the networks that the baseline runs, which lets the baseline import nothing of ours."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from talkface.pipelines.runtime.models import locate
from talkface.pipelines.runtime.paths import BUNDLED_MODELS, cache_dir

DETECTOR = BUNDLED_MODELS / "faces/yunet.onnx"
MESH = BUNDLED_MODELS / "faces/face_landmark_with_attention.onnx"
PALM_DETECTOR = BUNDLED_MODELS / "faces/palm_detection_lite.onnx"
OCCLUSION_CLASSIFIER = BUNDLED_MODELS / "portraits/parts.onnx"
LIP_MODEL = BUNDLED_MODELS / "lite/offline_lips.onnx"
SEPARATOR = BUNDLED_MODELS / "separation/separator.onnx"
SPEAKER_ENCODER = BUNDLED_MODELS / "speakers/speaker_encoder.onnx"
KOKORO_VOICE = "af_heart"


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


def kokoro(sentences: Sequence[str]) -> tuple[Path, list[dict[str, np.ndarray]]]:
    """Returns the 8-bit conversion of Kokoro's network, and its inputs for each sentence."""
    from talkface.pipelines.speech.tts import kokoro, kokoro_phonemes, kokoro_styles

    folder, locale = locate(kokoro.MODEL), kokoro_styles.LOCALES[KOKORO_VOICE[0]]
    network = kokoro.load_network(folder)
    phonemes = (list(kokoro_phonemes.phonemize(sentence, locale)) for sentence in sentences)
    return kokoro.converted_path(folder), [network.inputs(each, KOKORO_VOICE) for each in phonemes]


def translator() -> tuple[Path, Path]:
    """Returns the folder of T5's conversion, which the feature has made by now, and its tokenizer."""
    return next(cache_dir("translators").glob("*/model.bin")).parent, locate("t5-base") / "tokenizer.json"


def whisper() -> Path:
    """Returns the folder of the conversion for CTranslate2, which the feature has made before it is timed."""
    return next(path for path in cache_dir("whisper").iterdir() if (path / "model.bin").is_file())
