"""ONNX Runtime sessions that run where they were asked to, or fail."""

import hashlib
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import onnxruntime as ort

from talkface.pipelines.errors import DeviceError, ModelError
from talkface.pipelines.progress import OnProgress, Progress, Stage, ignore
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.inference.providers import PROVIDERS, configure

A = TypeVar("A")
B = TypeVar("B")


def open_session(path: Path, threads: int | None = None) -> ort.InferenceSession:
    """A session on the CPU, by default with a thread for each usable one."""
    return Runtime(threads=threads or usable_cpus()).open(path)


RUNS_BETWEEN_REPORTS = 16  # so that measuring a crowd can be canceled


@dataclass(frozen=True)
class Runtime:
    """Where and how networks run. `provider` is one that `choose_provider` has returned."""

    provider: str = "cpu"
    threads: int = 1
    fast_start: bool = False

    @property
    def compiles(self) -> bool:
        return PROVIDERS[self.provider].compiles

    def map(self, work: Callable[[A], B], items: Sequence[A], on_progress: OnProgress = ignore) -> list[B]:
        """Several small runs at once, which gains more than threads inside each would."""
        results: list[B] = []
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
        """`dimensions` fixes the model's named, free dimensions. `large` is for runs on whole pictures."""
        if not path.is_file():
            raise ModelError(f"The model file {path} is missing.")
        options = ort.SessionOptions()
        options.log_severity_level = 3
        # A stated count also stops ONNX Runtime from pinning threads to CPUs outside a container's set.
        options.intra_op_num_threads = self.threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the cores are shared
        pooled = large and self.provider == "cpu"
        options.enable_cpu_mem_arena = pooled  # any other session would keep its largest use for ever
        for name, size in (dimensions or {}).items():
            options.add_free_dimension_override_by_name(name, size)
        if self.provider == "openvino":  # it does better with the graph as written
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        # DirectML cannot plan memory ahead, and for inputs of many lengths a plan doubles what is held.
        options.enable_mem_pattern = False
        if self.provider in ("cuda", "tensorrt"):
            ort.preload_dlls()  # finds what pip installed; it prints failures, which the trial has ruled out
        key = _cache_key(path, dimensions) if self.compiles else ""
        wanted = PROVIDERS[self.provider].runtime_name
        providers = [(wanted, configure(self.provider, key, self.threads, self.fast_start))]
        if self.provider == "tensorrt":  # or the nodes that it cannot run would fall to the CPU
            providers.append(
                (PROVIDERS["cuda"].runtime_name, configure("cuda", key, self.threads, self.fast_start))
            )
        kind = _PooledSession if pooled else ort.InferenceSession
        if self.provider == "directml":
            kind = _SerialSession
        try:
            session = kind(path, options, providers, enable_fallback=0)
        except Exception as error:  # ONNX Runtime's errors have no narrower base
            cause = " ".join(str(error).split())
            raise ModelError(f"{path} cannot be loaded on the {self.provider} provider: {cause}") from None
        if wanted not in session.get_providers():  # one whose libraries fail is only logged
            raise DeviceError(f"The {self.provider} provider did not load. Run `talkface doctor`.")
        return session


class _SerialSession(ort.InferenceSession):
    """DirectML allows one call at a time."""

    _lock = threading.Lock()

    def run(self, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            return super().run(*args, **kwargs)


class _PooledSession(ort.InferenceSession):
    """Reuses memory within a run, since fresh pages would take half its time, and gives it back after."""

    def run(self, outputs: Any, inputs: Any) -> Any:
        options = ort.RunOptions()
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        return super().run(outputs, inputs, options)


def _cache_key(path: Path, dimensions: Mapping[str, int] | None) -> str:
    # Providers key their caches by path or by graph, and would reuse one for new weights or another size.
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(f"{ort.__version__} {dimensions}".encode())
    return digest.hexdigest()[:16]
