"""Implements in standard ONNX the three custom operators with which MediaPipe refines lips and eyes.

A region is [N, 3, 2]: its x axis, its y axis and its origin, so that a point is [x, y, 1] @ region.
"""

from typing import Any

import numpy as np

from training.faces.graph import Graph


def region(graph: Graph, landmarks: str, options: dict[str, Any]) -> str:
    """Returns the region around some landmarks [N, n, 3], rotated so that two of them are level."""
    op = graph.op
    flat = op("Gather", landmarks, [0, 1], axis=2)
    left, right = (
        op("Gather", flat, [options[f"{side}_rotation_idx"]], axis=1) for side in ("left", "right")
    )
    across = op("LpNormalization", op("Sub", right, left), axis=2)
    axes = op("Concat", across, op("MatMul", across, [[0.0, 1.0], [-1.0, 0.0]]), axis=1)
    subset = options["subset_idxs"]
    points = op("Gather", flat, subset[: len(subset) // 2 * 2], axis=1)  # MediaPipe reads them in pairs.
    level = op("MatMul", points, op("Transpose", axes, perm=[0, 2, 1]))
    low, high = op("ReduceMin", level, axes=[1]), op("ReduceMax", level, axes=[1])
    extent = op("Mul", op("Sub", high, low), [options["scale_x"], options["scale_y"]])
    origin = op("MatMul", op("Mul", op("Sub", op("Add", low, high), extent), 0.5), axes)
    steps = op("Div", extent, np.array([options["output_width"], options["output_height"]], float))
    return op("Concat", op("Mul", axes, op("Transpose", steps, perm=[0, 2, 1])), origin, axis=1)


def as_region(matrix: np.ndarray) -> np.ndarray:
    """Returns the entries of MediaPipe's [1, 4, 4] matrix that make up a region."""
    return matrix[0, :2][:, [0, 1, 3]].T


def transform_points(graph: Graph, points: Any, region: str) -> str:
    """Maps points [N, n, 2] of a region to the coordinates of the image that it was cropped from."""
    axes, origin = graph.op("Gather", region, [0, 1], axis=1), graph.op("Gather", region, [2], axis=1)
    return graph.op("Add", graph.op("MatMul", points, axes), origin)


def sample(graph: Graph, features: str, region: str, size: list[int], output_size: list[int]) -> str:
    """Resamples a region of a feature map of `size` to `output_size`. Both are (height, width)."""
    centres = np.indices(output_size)[::-1].reshape(2, -1).T[None] + 0.5
    grid = graph.op(
        "Sub", graph.op("Mul", transform_points(graph, centres, region), 2 / np.array(size[::-1])), 1.0
    )
    return graph.op("GridSample", features, graph.op("Reshape", grid, [-1, *output_size, 2]), align_corners=0)
