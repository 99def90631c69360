"""The child process that writes the ONNX graphs of `networks.py`."""

import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from talkface.pipelines.runtime.networks import Definition


def export(definition: Definition) -> None:
    inputs = tuple(torch.rand(shape) for shape in import_module(definition.module).EXAMPLE.values())
    varying = [{0: torch.export.Dim.DYNAMIC} if len(x) == len(inputs[0]) else None for x in inputs]
    with TemporaryDirectory(dir=definition.graph.parent) as folder:
        draft = Path(folder) / "graph.onnx"
        program = torch.onnx.export(definition.build(), inputs, dynamic_shapes=varying, dynamo=True)
        assert program
        program.save(draft, external_data=False)
        draft.replace(definition.graph)


if __name__ == "__main__":
    for module, weights in zip(sys.argv[1::2], sys.argv[2::2]):
        export(Definition(module, Path(weights)))
