"""CUDA graphs: the host launches a network's thousand kernels at once."""

import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten


class Graph(NamedTuple):
    kernels: torch.cuda.CUDAGraph
    outputs: Any


class Graphs:
    """Records a function the second time that it meets some shapes. Recordings share inputs and memory."""

    def __init__(self) -> None:
        self.pool, self.graphs = torch.cuda.graph_pool_handle(), dict[tuple[Any, ...], Graph | None]()
        self.inputs = dict[tuple[Any, ...], Tensor]()
        self.sources = weakref.WeakValueDictionary[tuple[Any, ...], Tensor]()  # of each input's last copy
        self.lock = threading.Lock()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`arguments` are nested tensors and Nones, never changed in place."""
        with self.lock:
            return self._call(function, arguments)

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        leaves, nesting = tree_flatten(arguments)
        key = (function.__name__, *(leaf if leaf is None else leaf.shape for leaf in leaves))
        if key not in self.graphs:  # compiling cannot be recorded
            results, self.graphs[key] = function(*arguments), None
            return results
        inputs = [leaf if leaf is None else self._fill(key[0], i, leaf) for i, leaf in enumerate(leaves)]
        if (graph := self.graphs[key]) is None:
            kernels = torch.cuda.CUDAGraph()
            with torch.cuda.graph(kernels, self.pool, capture_error_mode="thread_local"):
                outputs = function(*tree_unflatten(inputs, nesting))
            graph = self.graphs[key] = Graph(kernels, outputs)
        graph.kernels.replay()
        return tree_map(torch.clone, graph.outputs)  # the next replay overwrites them

    def _fill(self, name: str, position: int, source: Tensor) -> Tensor:
        key = name, position, source.shape, source.dtype
        if key not in self.inputs:
            self.inputs[key] = source.clone()
        elif self.sources.get(key) is not source:  # most stay the same for a whole video
            self.inputs[key].copy_(source)
        self.sources[key] = source
        return self.inputs[key]
