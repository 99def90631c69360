"""ONNX Runtime sessions."""

from pathlib import Path

import onnxruntime as ort

from talkface.pipelines.runtime.cpus import usable_cpus


def open_session(path: Path, provider: str = "cpu", threads: int | None = None) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads or usable_cpus()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3
    return ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
