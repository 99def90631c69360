"""Writes the mouth's ONNX file, which ships beside its weights. Run it after changing them or the network."""

from importlib import import_module
from typing import Any

import onnx
import torch

from talkface.pipelines.engines.lite.engine import MOUTH
from talkface.pipelines.runtime.inference.networks import NetworkDefinition


def to_onnx(network: torch.nn.Module, inputs: tuple[Any, ...], **options: Any) -> onnx.ModelProto:
    program = torch.onnx.export(network, inputs, dynamo=True, **options)
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    return program.model_proto


def export(definition: NetworkDefinition) -> None:
    inputs = tuple(torch.rand(shape) for shape in import_module(definition.module).EXAMPLE.values())
    varying = [{0: torch.export.Dim.DYNAMIC} if len(x) == len(inputs[0]) else None for x in inputs]
    onnx.save(to_onnx(definition.build(), inputs, dynamic_shapes=varying), definition.graph)


if __name__ == "__main__":
    export(MOUTH)
