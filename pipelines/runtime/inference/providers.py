"""Lists ONNX Runtime's execution providers, with their settings and requirements."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from talkface.pipelines.errors import OptionError
from talkface.pipelines.runtime.paths import cache_dir

ProviderName = Literal["auto", "cpu", "cuda", "tensorrt", "migraphx", "directml", "coreml", "openvino"]

# MIGraphX has no session option for this, only an environment variable.
MIGRAPHX_UNTIMED = "MIGRAPHX_SKIP_BENCHMARKING"


class Provider(NamedTuple):
    runtime_name: str
    package: str  # This build of ONNX Runtime has the provider.
    needs: str  # This says what else it needs in order to load.
    compiles: bool = False  # It compiles the model again for each input shape.


# "auto" tries them in this order. CUDA is before TensorRT, which compiles for minutes on first use.
PROVIDERS = {
    "cuda": Provider(
        "CUDAExecutionProvider",
        "onnxruntime-gpu",
        "an NVIDIA GPU, its driver, and the libraries from `pip install 'onnxruntime-gpu[cuda,cudnn]'`",
    ),
    "tensorrt": Provider(
        "TensorrtExecutionProvider",
        "onnxruntime-gpu",
        "a working cuda provider, and TensorRT's libraries on the library path",
        compiles=True,
    ),
    "migraphx": Provider(
        "MIGraphXExecutionProvider",
        "onnxruntime-migraphx",
        "an AMD GPU, and the ROCm and MIGraphX versions that the package was built for",
        compiles=True,
    ),
    "directml": Provider("DmlExecutionProvider", "onnxruntime-directml", "Windows and a DirectX 12 GPU"),
    "coreml": Provider("CoreMLExecutionProvider", "onnxruntime", "macOS 12 or later", compiles=True),
    "openvino": Provider(
        "OpenVINOExecutionProvider",
        "onnxruntime-openvino",
        "an x86 processor and, on Windows, `pip install openvino`",
        compiles=True,
    ),
    "cpu": Provider("CPUExecutionProvider", "onnxruntime", "an intact installation"),
}


def provider_options(name: str, model_key: str, threads: int, fast_start: bool) -> dict[str, str]:
    """Returns the provider's options. `model_key` must change whenever a compiled model would."""

    def cache(leaf: str = model_key) -> str:
        # A kernel chosen untimed is stored like a tuned one, so the two never share a folder.
        return str(cache_dir(str(Path("compiled", name, "untuned" if fast_start else "tuned", leaf))))

    match name:
        case "cuda":
            return {"cudnn_conv_algo_search": "HEURISTIC" if fast_start else "EXHAUSTIVE"}
        case "tensorrt":
            return {
                "trt_engine_cache_enable": "True",
                "trt_engine_cache_path": cache(),
                "trt_timing_cache_enable": "True",
                "trt_timing_cache_path": cache("timing"),
                "trt_builder_optimization_level": "0" if fast_start else "3",
            }
        case "migraphx":
            untimed = os.environ.get(MIGRAPHX_UNTIMED) == "1"
            if fast_start and not untimed:
                raise OptionError(f"For fast_start on migraphx, start Python with {MIGRAPHX_UNTIMED}=1.")
            fast_start = untimed
            return {"migraphx_model_cache_dir": cache()}
        case "coreml":
            return {
                "ModelFormat": "MLProgram",
                "ModelCacheDirectory": cache(),
                "SpecializationStrategy": "Default" if fast_start else "FastPrediction",
            }
        case "openvino":
            return {"device_type": "CPU", "num_of_threads": str(threads), "cache_dir": cache()}
    return {}
