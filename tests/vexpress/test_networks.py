import subprocess
import sys

import pytest
import torch

from talkface.pipelines.engines.vexpress.models.ops import Ops
from talkface.pipelines.engines.vexpress.networks import LoadConfig, choose_ops


@pytest.mark.skipif(torch.cuda.is_available(), reason="Triton may be in use already")
def test_without_a_compiler_the_plain_path_runs_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 0))
    for name in [name for name in sys.modules if ".vexpress.kernels." in name]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "triton", None)
    assert type(choose_ops(LoadConfig("cuda", torch.float16, fast_start=True))) is Ops
    assert not caplog.text
    assert type(choose_ops(LoadConfig("cuda", torch.float16))) is Ops
    assert "triton" in caplog.text
    assert "plain PyTorch" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="Triton is built only for Linux")
@pytest.mark.parametrize(
    ("capability", "broken", "chosen"),
    [
        ((7, 5), "", "BasicOps"),
        ((8, 6), "", "FusedOps"),
        ((9, 0), "", "HopperOps"),
        ((12, 0), "", "FusedOps"),
        ((9, 0), "HopperOps", "FusedOps"),
    ],
)
def test_a_card_gets_the_best_kernels_that_pass_the_trial(monkeypatch, caplog, capability, broken, chosen):
    def verify(ops, dtype):
        if type(ops).__name__ == broken:
            raise ArithmeticError("their results are wrong")

    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr("talkface.pipelines.engines.vexpress.kernels.trial.verify", verify)
    assert type(choose_ops(LoadConfig("cuda", torch.float16))).__name__ == chosen
    assert ("results are wrong" in caplog.text) == bool(broken)


def test_the_engine_imports_nothing_that_takes_seconds_but_torch():
    script = "import sys, talkface.pipelines.engines.vexpress.engine; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"diffusers", "transformers", "torch._dynamo"} & set(modules)
