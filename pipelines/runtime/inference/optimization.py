"""Caches the graphs that ONNX Runtime has optimised for this CPU.

Optimising a graph takes several times as long as loading it, and is most of a short command's time.
"""

import platform
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime as ort

from talkface.pipelines.runtime.model_cache import cached_conversion, is_cached_conversion
from talkface.pipelines.runtime.paths import BUNDLED_MODELS


def session_options(dimensions: Mapping[str, int]) -> ort.SessionOptions:
    """Returns options that fix a model's named, free dimensions, and that log only errors."""
    options = ort.SessionOptions()
    options.log_severity_level = 3
    for name, size in dimensions.items():
        options.add_free_dimension_override_by_name(name, size)
    return options


def is_own_model(path: Path) -> bool:
    """Returns whether talkface bundled or converted a model. A user's own are not copied into the cache."""
    return path.is_relative_to(BUNDLED_MODELS) or is_cached_conversion(path)


def optimized_copy(path: Path, dimensions: Mapping[str, int]) -> Path:
    """Returns the path of the optimised model, which is made on first use."""
    # The weights are laid out for the CPU's vector instructions, and several machines may share one cache.
    cpu = platform.machine(), np.show_config("dicts").get("SIMD Extensions")
    conversion = f"optimized by {ort.__version__} for {cpu} at {dimensions}"
    return cached_conversion(path, partial(_optimize, dimensions), conversion)


def _optimize(dimensions: Mapping[str, int], path: Path) -> bytes:
    with TemporaryDirectory() as folder:
        optimized, options = Path(folder, path.name), session_options(dimensions)
        options.optimized_model_filepath = str(optimized)
        options.intra_op_num_threads = 1  # This session is never run.
        ort.InferenceSession(path, options, ["CPUExecutionProvider"])
        return optimized.read_bytes()
