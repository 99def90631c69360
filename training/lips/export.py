"""Exports the lip models to the bundled ONNX files: `python -m training.lips.export [WORK]`.

Those files are the only copy of the weights in the repository. `read_weights` gets them back.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import onnx
import torch
from onnx import helper, numpy_helper
from safetensors.torch import load_file
from torch import Tensor, nn

from talkface.pipelines.motion.lips import offline, streaming
from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES
from training.lips.data.ground_truth import FINAL_MODEL
from training.lips.networks.offline import OfflineLipNetwork
from training.lips.networks.streaming import StreamingLipNetwork, StreamMemory
from training.lips.quantization import dequantize_int8, use_int8_matmuls
from training.onnx_export import to_onnx


class BundledModel(NamedTuple):
    """Describes how one lip model is exported."""

    network_class: Callable[[], nn.Module]
    runtime_module: ModuleType  # This module runs the model, and its NETWORK is the path of the file.
    inputs: tuple[Any, ...]  # These are examples to trace the network with.
    is_streaming: bool  # A streaming network takes any number of steps, and usually very few.


MODELS = {
    "offline": BundledModel(
        OfflineLipNetwork, offline, (torch.rand(offline.WINDOW_STEPS * HOP_SAMPLES),), False
    ),
    "streaming": BundledModel(
        StreamingLipNetwork,
        streaming,
        (torch.rand(7, 2, streaming.FFT_WINDOW_SAMPLES), torch.tensor([True]), StreamMemory.empty()),
        True,
    ),
}


def build(model: BundledModel, weights: dict[str, Tensor]) -> nn.Module:
    """Returns the network with these quantized weights, ready for inference."""
    network = model.network_class()
    network.load_state_dict(dequantize_int8(weights))
    return network.eval().requires_grad_(False)


def write(model: BundledModel, weights: dict[str, Tensor], path: Path) -> None:
    """Writes the network to an ONNX file in which its weights stay quantized."""
    network, dynamic_shapes = build(model, weights), torch.export.ShapesCollection()
    if model.is_streaming:
        use_int8_matmuls(network)
        dynamic_shapes[model.inputs[0]] = {0: torch.export.Dim.DYNAMIC}
    # Optimising would rename the weights.
    exported = to_onnx(network, model.inputs, dynamic_shapes=dynamic_shapes, optimize=False)
    graph = exported.graph
    # The matrices go back to eight bits. ONNX Runtime multiplies them out once, as it loads the file.
    for matrix in [matrix for matrix in graph.initializer if f"{matrix.name}.scale" in weights]:
        name = matrix.name
        matrix.CopyFrom(numpy_helper.from_array(weights[name].numpy(), f"{name}.int8"))
        graph.initializer.append(numpy_helper.from_array(weights[f"{name}.scale"].numpy(), f"{name}.scale"))
        graph.node.insert(0, helper.make_node("Mul", [f"{name}.float", f"{name}.scale"], [name]))
        graph.node.insert(
            0, helper.make_node("Cast", [matrix.name], [f"{name}.float"], to=onnx.TensorProto.FLOAT)
        )
    del graph.value_info[:]
    onnx.save(exported, path)


def read_weights(model: BundledModel) -> dict[str, Tensor]:
    """Reads the quantized weights back from the model's bundled file."""
    keys, tensors = (
        model.network_class().state_dict(),
        onnx.load(model.runtime_module.NETWORK).graph.initializer,
    )
    stored = {tensor.name.removesuffix(".int8"): tensor for tensor in tensors}
    names = (name for name in stored if name.removesuffix(".scale") in keys)
    return {name: torch.tensor(numpy_helper.to_array(stored[name])) for name in names}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "work",
        type=Path,
        nargs="?",
        help="holds the trained weights; without it, the bundled ones are exported again",
    )
    work = parser.parse_args().work
    for name, model in MODELS.items():
        weights = load_file(work / name / f"{FINAL_MODEL}.safetensors") if work else read_weights(model)
        write(model, weights, model.runtime_module.NETWORK)
