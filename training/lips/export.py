"""Turns trained weights into the ONNX files that ship: `python -m training.lips.export [WORK]`.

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
from talkface.pipelines.motion.lips.prediction import HOP
from training.lips.networks.offline import ReaderNetwork
from training.lips.networks.streaming import ListenerNetwork, Memory
from training.lips.quantization import from_eight_bits
from training.mouth_denoiser.export import to_onnx


class Model(NamedTuple):
    define: Callable[[], nn.Module]
    user: ModuleType  # whose NETWORK is the file
    inputs: tuple[Any, ...]
    any_length: bool  # of the first input


MODELS = {
    "reader": Model(ReaderNetwork, offline, (torch.rand(offline.WINDOW_STEPS * HOP),), False),
    "listener": Model(
        ListenerNetwork,
        streaming,
        (torch.rand(7, 2, streaming.SPAN), torch.tensor([True]), Memory.empty()),
        True,
    ),
}


def build(model: Model, weights: dict[str, Tensor]) -> nn.Module:
    """From weights in eight bits."""
    network = model.define()
    network.load_state_dict(from_eight_bits(weights))
    return network.eval().requires_grad_(False)


def write(model: Model, weights: dict[str, Tensor], path: Path) -> None:
    varying = torch.export.ShapesCollection()
    if model.any_length:
        varying[model.inputs[0]] = {0: torch.export.Dim.DYNAMIC}
    # Optimising would rename the weights.
    exported = to_onnx(build(model, weights), model.inputs, dynamic_shapes=varying, optimize=False)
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


def read_weights(model: Model) -> dict[str, Tensor]:
    keys, tensors = model.define().state_dict(), onnx.load(model.user.NETWORK).graph.initializer
    stored = {tensor.name.removesuffix(".int8"): tensor for tensor in tensors}
    wanted = (name for name in stored if name.removesuffix(".scale") in keys)
    return {name: torch.tensor(numpy_helper.to_array(stored[name])) for name in wanted}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "work", type=Path, nargs="?", help="without it, the shipped weights get a new definition"
    )
    work = parser.parse_args().work
    for name, model in MODELS.items():
        weights = load_file(work / name / "shipped.safetensors") if work else read_weights(model)
        write(model, weights, model.user.NETWORK)
