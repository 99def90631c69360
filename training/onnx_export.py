"""Exports a PyTorch network to ONNX, for every model that is trained here."""

from typing import Any

import onnx
import torch


def to_onnx(network: torch.nn.Module, inputs: tuple[Any, ...], **options: Any) -> onnx.ModelProto:
    """Traces the network on these inputs. The options go to `torch.onnx.export`."""
    program = torch.onnx.export(network, inputs, dynamo=True, **options)
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # They hold stack traces, with the paths of the exporting machine.
    return program.model_proto
