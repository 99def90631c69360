"""Runs a torch network on any device: directly on a GPU, and as a bundled ONNX export on a CPU.

Importing torch takes longer than rendering a short video, so nothing imports it on a CPU.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from talkface.pipelines.arrays import Floats
from talkface.pipelines.runtime.inference.sessions import open_session

Network = Callable[..., Floats]


@dataclass(frozen=True)
class NetworkDefinition:
    """Names a torch module without importing it.

    The module has `build(weights)`, which returns a network with one output, and `EXAMPLE`, which maps
    each of its inputs to a shape. The length of the first input may vary, with any other that is as long.
    """

    module: str
    weights: Path
    cuda_graphs: bool = False  # If the inputs have few shapes, a CUDA graph is kept for each.

    def build(self) -> Any:
        return import_module(self.module).build(self.weights).eval().requires_grad_(False)

    @property
    def graph(self) -> Path:
        """The path of the ONNX export, which training/mouth_denoiser/export.py writes."""
        return self.weights.with_suffix(".onnx")


def load_network(definition: NetworkDefinition, device: str, threads: int | None = None) -> Network:
    """Loads a network as a thread-safe function from NumPy arrays to a NumPy array."""
    if device == "cpu":
        session = open_session(definition.graph, threads)
        names = [node.name for node in session.get_inputs()]
        return lambda *arrays: session.run(None, dict(zip(names, arrays)))[0]

    import torch

    from talkface.pipelines.runtime.inference.cuda_graphs import CudaGraphCache

    network = definition.build().to(device)
    use_graphs = definition.cuda_graphs and device == "cuda"
    call = partial(CudaGraphCache().call, network.forward) if use_graphs else network
    # cuDNN plans its convolutions anew on each thread, so every call is made from the same one.
    thread = ThreadPoolExecutor(1)

    def run(*arrays: Floats) -> Floats:
        return call(*(torch.from_numpy(array).to(device) for array in arrays)).cpu().numpy()

    return lambda *arrays: thread.submit(run, *arrays).result()
