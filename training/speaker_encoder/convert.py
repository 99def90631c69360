"""Converts the speaker encoder in Resemblyzer's wheel to ONNX, together with its mel spectrogram.

pip download --no-deps resemblyzer==0.1.4
python -m training.speaker_encoder.convert Resemblyzer-0.1.4-py3-none-any.whl
"""

import argparse
import hashlib
import io
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import onnx
import torch
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, helper, numpy_helper
from transformers.audio_utils import mel_filter_bank

from talkface.pipelines.arrays import Floats
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.runtime.inference.sessions import open_session
from talkface.pipelines.speech.diarization.encoder import (
    EMBEDDING_SIZE,
    FFT_SAMPLES,
    NETWORK,
    WINDOW_SAMPLES,
    power_spectra,
)
from talkface.pipelines.speech.recording import open_speech

WHEEL_SHA256 = "8f12eb2f1a9982d32e8db7856de754709b59c93a77bcf0ff536584b619a9dd1f"
MEL_BANDS = 40
LAYERS = 3
HIDDEN_SIZE = 256
FREQUENCIES = FFT_SAMPLES // 2 + 1
# PyTorch's gates are input, forget, cell and output. ONNX's are input, output, forget and cell.
ONNX_GATE_ORDER = [0, 3, 1, 2]


def read_weights(wheel: Path) -> dict[str, torch.Tensor]:
    if hashlib.sha256(wheel.read_bytes()).hexdigest() != WHEEL_SHA256:
        raise SystemExit(f"{wheel} is not the wheel of Resemblyzer 0.1.4.")
    with ZipFile(wheel) as archive:
        checkpoint = io.BytesIO(archive.read("resemblyzer/pretrained.pt"))
    return torch.load(checkpoint, map_location="cpu", weights_only=True)["model_state"]


def mel_filters() -> Floats:
    """Returns [frequencies, bands]: Slaney's filters, the default of librosa, as in training."""
    filters = mel_filter_bank(FREQUENCIES, MEL_BANDS, 0, SAMPLE_RATE / 2, SAMPLE_RATE, "slaney", "slaney")
    return filters.astype(np.float32)


def build_model(weights: dict[str, torch.Tensor]) -> onnx.ModelProto:
    """Returns a graph from power spectra [frames, windows, frequencies] to embeddings [windows, 256]."""
    nodes: list[onnx.NodeProto] = []
    constants: list[TensorProto] = []

    def constant(values: np.ndarray) -> str:
        constants.append(numpy_helper.from_array(values, f"c{len(constants)}"))
        return constants[-1].name

    def op(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def int8(matrix: Floats) -> str:
        """Stores a matrix as int8, with a scale for each row. The runtime expands it as it loads."""
        scales = np.abs(matrix).max(axis=-1, keepdims=True) / 127
        integers = constant(np.round(matrix / scales).astype(np.int8))
        return op("Mul", op("Cast", integers, to=TensorProto.FLOAT), constant(scales))

    def gates(name: str) -> Floats:
        values = weights[f"lstm.{name}"].numpy()
        return values.reshape(4, HIDDEN_SIZE, -1)[ONNX_GATE_ORDER].reshape(1, *values.shape)

    hidden = op("MatMul", "power", constant(mel_filters()))
    for layer in range(LAYERS):
        # The bands are not logarithmic, so the first weights span too wide a range for 8 bits.
        inputs = (int8 if layer else constant)(gates(f"weight_ih_l{layer}"))
        biases = constant(np.hstack([gates(f"bias_ih_l{layer}"), gates(f"bias_hh_l{layer}")]))
        states = op(
            "LSTM", hidden, inputs, int8(gates(f"weight_hh_l{layer}")), biases, hidden_size=HIDDEN_SIZE
        )
        hidden = op("Squeeze", states, constant(np.array([1])))
    last = op("Gather", hidden, constant(np.array(-1)))
    bias = constant(weights["linear.bias"].numpy())
    projected = op("Relu", op("Gemm", last, int8(weights["linear.weight"].numpy()), bias, transB=1))
    graph = helper.make_graph(
        [*nodes, helper.make_node("LpNormalization", [projected], ["embeddings"])],
        "speaker_encoder",
        [helper.make_tensor_value_info("power", TensorProto.FLOAT, ["frames", "windows", FREQUENCIES])],
        [helper.make_tensor_value_info("embeddings", TensorProto.FLOAT, ["windows", EMBEDDING_SIZE])],
        constants,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 16)], ir_version=8)


def agreement(weights: dict[str, torch.Tensor], power: Floats) -> float:
    """Returns the lowest cosine between the converted model's embeddings and those of PyTorch."""
    lstm = torch.nn.LSTM(MEL_BANDS, HIDDEN_SIZE, LAYERS).requires_grad_(False)
    lstm.load_state_dict({name: weights[f"lstm.{name}"] for name in lstm.state_dict()})
    last = lstm(torch.from_numpy(power @ mel_filters()))[0][-1]
    expected = torch.relu(last @ weights["linear.weight"].T + weights["linear.bias"])
    converted = torch.from_numpy(open_session(NETWORK).run(None, {"power": power})[0])
    return float(torch.cosine_similarity(expected, converted).min())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    weights = read_weights(parser.parse_args().wheel)
    onnx.save(build_model(weights), NETWORK)
    with open_speech(Path("examples/speech.wav")) as speech:
        samples = speech.read(0, speech.samples)
    power = power_spectra(sliding_window_view(samples, WINDOW_SAMPLES)[:: SAMPLE_RATE // 4])
    print(f"{NETWORK}: {NETWORK.stat().st_size:,} bytes; cosine to PyTorch {agreement(weights, power):.4f}")


if __name__ == "__main__":
    main()
