"""CUDA graphs: the host launches a whole branch of the denoiser at once, on a stream of its own."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten


class Lane:
    """Runs `function` beside other lanes. Its result is ready after `join`, and lasts until the next call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.stream, self.pool = function, torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self.graphs: dict[tuple[Any, ...], tuple[torch.cuda.CUDAGraph, list[Any], list[Any], Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        """`arguments` are tensors and Nones, nested in any way, that the caller never changes in place."""
        leaves, nesting = tree_flatten(arguments)
        shapes = tuple(leaf if leaf is None else leaf.shape for leaf in leaves)
        if shapes not in self.graphs:
            inputs = [leaf if leaf is None else leaf.clone() for leaf in leaves]
            self.function(*arguments)  # compiling and tuning cannot be captured
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, self.pool, self.stream, capture_error_mode="thread_local"):
                outputs = self.function(*tree_unflatten(inputs, nesting))
            self.graphs[shapes] = graph, inputs, list(leaves), outputs
        graph, inputs, seen, outputs = self.graphs[shapes]
        for index, leaf in enumerate(leaves):
            if leaf is not seen[index]:  # most stay the same for a whole video
                inputs[index].copy_(leaf)
                seen[index] = leaf
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            graph.replay()
        return outputs

    def join(self) -> None:
        torch.cuda.current_stream().wait_stream(self.stream)
