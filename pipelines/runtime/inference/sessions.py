"""Opens ONNX Runtime sessions that either run on the requested provider or fail."""

import hashlib
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import onnxruntime as ort

from talkface.pipelines.errors import DeviceError, ModelError
from talkface.pipelines.progress import OnProgress, Progress, Stage, ignore_progress
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.inference.optimization import is_own_model, optimized_copy, session_options
from talkface.pipelines.runtime.inference.providers import PROVIDERS, provider_options

T = TypeVar("T")
R = TypeVar("R")

RUNS_BETWEEN_REPORTS = 16  # Progress is reported this often, so that measuring a crowd can be cancelled.


def open_session(path: Path, threads: int | None = None) -> ort.InferenceSession:
    """Opens a session on the CPU, by default with one thread for each usable CPU."""
    return Runtime(threads=threads or usable_cpus()).open(path)


@dataclass(frozen=True)
class Runtime:
    """Where and how networks run. `provider` is one that `choose_provider` has returned."""

    provider: str = "cpu"
    threads: int = 1
    fast_start: bool = False

    @property
    def compiles(self) -> bool:
        return PROVIDERS[self.provider].compiles

    def map(
        self, work: Callable[[T], R], items: Sequence[T], on_progress: OnProgress = ignore_progress
    ) -> list[R]:
        """Calls `work` on several items at once, which gains more than threads inside each run would."""
        results: list[R] = []
        with ThreadPoolExecutor(self.threads) as pool:
            run = map if min(self.threads, len(items)) < 2 else pool.map
            for start in range(0, len(items), RUNS_BETWEEN_REPORTS):
                if start:
                    on_progress(Progress(Stage.CHECKING, 0, 0))
                results += run(work, items[start : start + RUNS_BETWEEN_REPORTS])
        return results

    def open(
        self, path: Path, dimensions: Mapping[str, int] | None = None, large: bool = False
    ) -> ort.InferenceSession:
        """Opens a model. `dimensions` fixes its named, free dimensions.

        Set `large` for a model that runs on whole pictures.
        """
        if not path.is_file():
            raise ModelError(f"The model file {path} is missing.")
        dimensions = dimensions or {}
        if self.provider == "cpu" and is_own_model(path):
            # The copy only saves time, so after any failure, such as a read-only cache, the original is used.
            with suppress(Exception):
                return self._open(optimized_copy(path, dimensions), dimensions, large, optimize=False)
        # OpenVINO does better with the graph as written.
        return self._open(path, dimensions, large, optimize=self.provider != "openvino")

    def _open(
        self, path: Path, dimensions: Mapping[str, int], large: bool, optimize: bool
    ) -> ort.InferenceSession:
        options = session_options(dimensions)
        # A stated count also stops ONNX Runtime from pinning threads to CPUs outside a container's set.
        options.intra_op_num_threads = self.threads
        # Other threads need the cores.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        pooled = large and self.provider == "cpu"
        # An ordinary session's arena would stay at its largest size for ever.
        options.enable_cpu_mem_arena = pooled
        if not optimize:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        # DirectML cannot plan memory ahead, and for inputs of many lengths a plan doubles what is held.
        options.enable_mem_pattern = False
        if self.provider in ("cuda", "tensorrt"):
            # This finds the libraries that pip installed. It prints failures, which the trial has ruled out.
            ort.preload_dlls()
        key = _cache_key(path, dimensions) if self.compiles else ""
        runtime_name = PROVIDERS[self.provider].runtime_name
        providers = [(runtime_name, provider_options(self.provider, key, self.threads, self.fast_start))]
        # Without CUDA, the nodes that TensorRT cannot run would fall to the CPU.
        if self.provider == "tensorrt":
            providers.append(
                (PROVIDERS["cuda"].runtime_name, provider_options("cuda", key, self.threads, self.fast_start))
            )
        session_class = _PooledSession if pooled else ort.InferenceSession
        if self.provider == "directml":
            session_class = _SerialSession
        try:
            session = session_class(path, options, providers, enable_fallback=0)
        except Exception as error:  # ONNX Runtime's errors have no narrower base class.
            cause = " ".join(str(error).split())
            raise ModelError(f"{path} cannot be loaded on the {self.provider} provider: {cause}") from None
        # ONNX Runtime only logs a provider whose libraries fail to load.
        if runtime_name not in session.get_providers():
            raise DeviceError(f"The {self.provider} provider did not load. Run `talkface doctor`.")
        return session


class _SerialSession(ort.InferenceSession):
    """A session that takes one call at a time, as DirectML requires."""

    _lock = threading.Lock()

    def run(self, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            return super().run(*args, **kwargs)


class _PooledSession(ort.InferenceSession):
    """Reuses memory within a run, since fresh pages would take half its time, and gives it back after."""

    def run(self, outputs: Any, inputs: Any, keep_memory: bool = False) -> Any:
        """With `keep_memory`, the memory stays until the end of a later run that does not keep it."""
        options = ort.RunOptions()
        if not keep_memory:
            options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        return super().run(outputs, inputs, options)


def _cache_key(path: Path, dimensions: Mapping[str, int]) -> str:
    # Providers key their caches by path or by graph, and would reuse one for new weights or another size.
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(f"{ort.__version__} {dimensions}".encode())
    return digest.hexdigest()[:16]
