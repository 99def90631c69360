"""Writes the separator's ONNX file: `python -m training.separation.export WEIGHTS MODEL`."""

import argparse
from io import BytesIO
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from talkface.pipelines.speech.separation.spectrum import BINS
from training.separation.network import Separator

# These were chosen on the validation split.
MASK_SHARPNESS = 2.0  # It multiplies the mask's logits.
MASK_BIAS = 0.6  # It is added to them. A higher value keeps more music, and more of the voice.
GATE_CLOSED_PROBABILITY = 0.1  # Where speech is less likely than this, the mask is exactly 1.
GATE_OPEN_PROBABILITY = 0.3
GATE_MARGIN_FRAMES = 15  # The gate opens this long before speech, and stays open this long after it.

MIN_HALVED_VALUES = 1000  # Smaller tensors stay in float32.


class GatedSeparator(nn.Module):
    """Maps power (frames, BINS) to a mask of that shape, and to each frame's probability of speech."""

    def __init__(self, network: Separator) -> None:
        super().__init__()
        self.network = network

    def forward(self, power: Tensor) -> tuple[Tensor, Tensor]:
        mask_logits, speech_logits = self.network(power[None])
        speech = speech_logits.sigmoid()
        nearby = functional.max_pool1d(speech[None], 2 * GATE_MARGIN_FRAMES + 1, 1, GATE_MARGIN_FRAMES)[0, 0]
        gate = (nearby - GATE_CLOSED_PROBABILITY) / (GATE_OPEN_PROBABILITY - GATE_CLOSED_PROBABILITY)
        removed = 1 - (MASK_SHARPNESS * mask_logits[0] + MASK_BIAS).sigmoid()
        return 1 - gate.clamp(0, 1)[:, None] * removed, speech[0]


def store_in_float16(graph: onnx.GraphProto) -> None:
    """Halves the file. ONNX Runtime casts the weights back when it loads them, and computes in float32."""
    for tensor in graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.dtype == np.float32 and values.size >= MIN_HALVED_VALUES:
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.float16"))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))


def export(network: Separator, path: Path) -> None:
    file = BytesIO()
    torch.onnx.export(
        GatedSeparator(network).eval(),
        (torch.rand(51, BINS),),
        file,  # type: ignore[arg-type]
        input_names=["power"],
        output_names=["mask", "speech"],
        dynamic_axes={name: {0: "frames"} for name in ("power", "mask", "speech")},
        dynamo=False,  # This exporter writes each GRU as one node, for any number of frames.
    )
    model = onnx.load_from_string(file.getvalue())
    store_in_float16(model.graph)
    onnx.checker.check_model(model)
    onnx.save(model, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("model", type=Path, help="the ONNX file to write")
    arguments = parser.parse_args()
    network = Separator()
    network.load_state_dict(load_file(arguments.weights))
    export(network, arguments.model)


if __name__ == "__main__":
    main()
