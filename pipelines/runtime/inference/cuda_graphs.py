"""Records and replays CUDA graphs, which launch a network's thousand kernels in one call."""

import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten


class RecordedGraph(NamedTuple):
    kernels: torch.cuda.CUDAGraph
    outputs: Any


class CudaGraphCache:
    """Records a function on its second call with the same shapes. Recordings share inputs and memory."""

    def __init__(self) -> None:
        self.pool, self.graphs = torch.cuda.graph_pool_handle(), dict[tuple[Any, ...], RecordedGraph | None]()
        self.inputs = dict[tuple[Any, ...], Tensor]()
        # This is the tensor that was last copied into each input.
        self.sources = weakref.WeakValueDictionary[tuple[Any, ...], Tensor]()
        self.lock = threading.Lock()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Calls or replays `function`. `arguments` are nested tensors and Nones, never changed in place."""
        with self.lock:
            return self._call(function, arguments)

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        leaves, nesting = tree_flatten(arguments)
        key = (function.__name__, *(leaf if leaf is None else leaf.shape for leaf in leaves))
        if key not in self.graphs:  # The first call may compile kernels, which cannot be recorded.
            results, self.graphs[key] = function(*arguments), None
            return results
        inputs = [leaf if leaf is None else self._load(key[0], i, leaf) for i, leaf in enumerate(leaves)]
        if (graph := self.graphs[key]) is None:
            kernels = torch.cuda.CUDAGraph()
            with torch.cuda.graph(kernels, self.pool, capture_error_mode="thread_local"):
                outputs = function(*tree_unflatten(inputs, nesting))
            graph = self.graphs[key] = RecordedGraph(kernels, outputs)
        graph.kernels.replay()
        return tree_map(torch.clone, graph.outputs)  # The next replay overwrites the outputs.

    def _load(self, name: str, position: int, source: Tensor) -> Tensor:
        key = name, position, source.shape, source.dtype
        if key not in self.inputs:
            self.inputs[key] = source.clone()
        elif self.sources.get(key) is not source:  # Most inputs stay the same for a whole video.
            self.inputs[key].copy_(source)
        self.sources[key] = source
        return self.inputs[key]
