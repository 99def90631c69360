"""CUDA graphs: the host launches a network's thousand kernels at once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten


class Graph(NamedTuple):
    kernels: torch.cuda.CUDAGraph
    inputs: list[Any]
    copied: list[Any]  # what each input was last filled from
    outputs: Any


class Graphs:
    """Records a function the first time that it meets some shapes. Recordings share working memory."""

    def __init__(self) -> None:
        self.pool, self.graphs = torch.cuda.graph_pool_handle(), dict[tuple[Any, ...], Graph]()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`arguments` are nested tensors and Nones, never changed in place. A later call spoils results."""
        leaves, nesting = tree_flatten(arguments)
        key = (function.__name__, *(leaf if leaf is None else leaf.shape for leaf in leaves))
        if key not in self.graphs:
            function(*arguments)  # compiling cannot be recorded
            kernels, inputs = (
                torch.cuda.CUDAGraph(),
                [leaf if leaf is None else leaf.clone() for leaf in leaves],
            )
            with torch.cuda.graph(kernels, self.pool, capture_error_mode="thread_local"):
                self.graphs[key] = Graph(kernels, inputs, leaves, function(*tree_unflatten(inputs, nesting)))
        graph = self.graphs[key]
        for index, leaf in enumerate(leaves):
            if leaf is not graph.copied[index]:  # most stay the same for a whole video
                graph.inputs[index].copy_(leaf)
                graph.copied[index] = leaf
        graph.kernels.replay()
        return graph.outputs
