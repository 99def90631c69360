import subprocess
import sys

import pytest

from talkface.pipelines.errors import DeviceError
from talkface.pipelines.runtime import devices

pytestmark = pytest.mark.skipif(devices._has_nvidia_driver(), reason="these are about machines without a GPU")
choose_device = devices.choose_device.__wrapped__


def test_auto_is_the_cpu_and_does_not_import_torch():
    script = f"import sys, {devices.__name__} as d; print(d.choose_device(), 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["cpu", "False"]


def test_cuda_without_a_driver_says_so():
    with pytest.raises(DeviceError, match="No NVIDIA driver"):
        choose_device("cuda")


def test_a_gpu_that_torch_cannot_use_is_never_passed_over_in_silence(monkeypatch, caplog):
    monkeypatch.setattr(devices, "_has_nvidia_driver", lambda: True)
    with pytest.raises(DeviceError, match=r"PyTorch cannot run on cuda: .+ Install the build"):
        choose_device("cuda")
    assert choose_device("auto") == "cpu"
    assert "Using the CPU" in caplog.text
