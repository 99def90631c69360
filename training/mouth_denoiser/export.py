"""Exports the mouth denoiser to ONNX. Run it after changing the weights or the network."""

from importlib import import_module

import onnx
import torch

from talkface.pipelines.engines.lite.engine import MOUTH_DENOISER
from talkface.pipelines.runtime.inference.networks import NetworkDefinition
from training.onnx_export import to_onnx


def export(definition: NetworkDefinition) -> None:
    """Writes the network's ONNX file, which accepts any number of frames."""
    inputs = tuple(torch.rand(shape) for shape in import_module(definition.module).EXAMPLE.values())
    dynamic_shapes = [{0: torch.export.Dim.DYNAMIC} if len(x) == len(inputs[0]) else None for x in inputs]
    onnx.save(to_onnx(definition.build(), inputs, dynamic_shapes=dynamic_shapes), definition.graph)


if __name__ == "__main__":
    export(MOUTH_DENOISER)
