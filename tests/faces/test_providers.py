import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from talkface.pipelines import analyze
from talkface.pipelines.errors import DeviceError, OptionError
from talkface.pipelines.faces.models.builtin import BuiltinPack, find_faces
from talkface.pipelines.faces.models.pack import detect_faces
from talkface.pipelines.runtime.cpus import cgroup_quota, usable_cpus
from talkface.pipelines.runtime.inference import provider_check, sessions
from talkface.pipelines.runtime.inference.providers import PROVIDERS, provider_options
from talkface.pipelines.runtime.inference.sessions import Runtime
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

YUNET = BUNDLED_MODELS / "faces/yunet.onnx"
stock = pytest.mark.skipif(
    provider_check.is_built_in("cuda"), reason="needs a build of ONNX Runtime without CUDA"
)


@pytest.fixture(autouse=True)
def fresh(monkeypatch, tmp_path):
    monkeypatch.setenv("TALKFACE_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("MIGRAPHX_SKIP_BENCHMARKING", "")
    for name in ("choose_provider", "provider_failure"):  # This removes their caches.
        monkeypatch.setattr(provider_check, name, getattr(provider_check, name).__wrapped__)


@pytest.fixture
def claims_cuda(monkeypatch):
    """Lists CUDA as available, as a GPU build does on a machine where it cannot load."""
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"]
    )


@stock
def test_a_provider_that_is_not_installed_names_its_fix(grace):
    with pytest.raises(DeviceError, match=r"not in this build.*pip install onnxruntime-gpu"):
        analyze(grace, provider="cuda")


@stock
def test_a_provider_that_is_listed_but_does_not_load_is_an_error(claims_cuda):
    with pytest.raises(DeviceError, match=r"cuda provider cannot run: .*did not load.*NVIDIA GPU"):
        provider_check.choose_provider("cuda")


@stock
def test_auto_skips_such_a_provider_and_says_why(claims_cuda, caplog):
    assert provider_check.choose_provider("auto") in ("cpu", "coreml")
    [warning] = caplog.messages
    assert warning.startswith("Not using the cuda provider: ") and "did not load" in warning


def test_a_trial_that_hangs_is_a_failure(claims_cuda, monkeypatch):
    monkeypatch.setattr(provider_check, "TIMEOUT_SECONDS", 0.001)
    assert "did not finish" in provider_check.provider_failure("cuda")


def test_the_trial_passes_where_a_provider_works():
    assert subprocess.run([sys.executable, "-m", provider_check.__name__, "cpu"]).returncode == 0


def test_the_cause_is_picked_out_of_the_log():
    log = (  # This is shortened from onnxruntime-gpu 1.32 without CUDA.
        "\x1b[1;31m[E:onnxruntime:Default, provider_bridge_ort.cc:2436 operator()] FAIL : Failed to load "
        "library libonnxruntime_providers_cuda.so with error: libcublasLt.so.13: cannot open shared object "
        "file: No such file or directory\n\x1b[m\nThe cuda provider did not load.\n"
    )
    assert provider_check._cause(log, 1) == "libcublasLt.so.13: cannot open shared object file"
    assert provider_check._cause("", -11) == "a trial run crashed with status -11"


@pytest.mark.parametrize("name", ["cuda", "tensorrt", "migraphx", "coreml"])
def test_fast_start_changes_the_tuning_and_never_shares_a_cache(name, monkeypatch):
    tuned = provider_options(name, "model", 2, fast_start=False)
    monkeypatch.setenv("MIGRAPHX_SKIP_BENCHMARKING", "1")  # The command line sets this.
    quick = provider_options(name, "model", 2, fast_start=True)
    assert tuned != quick
    folders = [value for value in tuned.values() if Path(value).is_dir()]
    assert bool(folders) == PROVIDERS[name].compiles and not set(folders) & set(quick.values())


def test_migraphx_cannot_start_fast_without_its_variable():
    with pytest.raises(OptionError, match="MIGRAPHX_SKIP_BENCHMARKING=1"):
        provider_options("migraphx", "model", 2, fast_start=True)


def test_tensorrt_leaves_its_other_nodes_to_cuda(monkeypatch):
    asked = []

    def session(path, options, providers, **_):
        asked.extend(name for name, _ in providers)
        return SimpleNamespace(get_providers=lambda: asked)

    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    sessions.Runtime("tensorrt").open(YUNET)
    assert asked == ["TensorrtExecutionProvider", "CUDAExecutionProvider"]


def test_a_cache_is_for_one_set_of_weights_and_one_shape(tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(b"one")
    keys = {sessions._cache_key(path, {"H": 160}), sessions._cache_key(path, {"H": 320})}
    path.write_bytes(b"two")
    assert len(keys | {sessions._cache_key(path, {"H": 160})}) == 3


def test_a_compiling_provider_sees_a_few_fixed_shapes(grace, monkeypatch):
    expected, shapes, real_open = find_faces(grace)[0], [], Runtime.open

    def spy(self, *arguments, **keywords):
        session = real_open(self, *arguments, **keywords)
        shapes.append(session.get_inputs()[0].shape[2])
        return session

    monkeypatch.setattr(Runtime, "compiles", True)
    monkeypatch.setattr(Runtime, "open", spy)
    pack = BuiltinPack(Runtime())
    for height in (400, 500, 600):
        [face] = detect_faces(pack, grace[:height])
        assert np.abs(face.keypoints - expected.keypoints).max() < 3
    assert sorted(shapes) == [160, 192, 640]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_threads_follow_the_cpu_set():
    script = (
        "import os, pathlib; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from talkface.pipelines.runtime.inference.sessions import open_session;"
        f"print(open_session(pathlib.Path({str(YUNET)!r})).get_session_options().intra_op_num_threads)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "1\n" and "affinity" not in run.stderr


@pytest.mark.parametrize(
    ("files", "quota"),
    [
        ({}, float("inf")),
        ({"cpu.max": "max 100000\n"}, float("inf")),
        ({"cpu.max": "150000 100000\n"}, 1.5),
        ({"pod/cpu.max": "200000 100000\n", "pod/box/cpu.max": "400000 100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, float("inf")),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
    ],
)
def test_the_cgroup_quota(tmp_path, files, quota):
    for name, text in (files | {"membership": "0::/pod/box\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cgroup_quota(tmp_path, tmp_path / "membership") == quota


def test_the_user_can_lower_the_cpu_count_but_not_raise_it(monkeypatch):
    monkeypatch.delenv("TALKFACE_CPUS", raising=False)
    unset = usable_cpus()
    for value, expected in (("1", 1), ("9999", unset), ("", unset)):
        monkeypatch.setenv("TALKFACE_CPUS", value)
        assert usable_cpus() == expected
    monkeypatch.setenv("TALKFACE_CPUS", "all")
    with pytest.raises(OptionError, match="TALKFACE_CPUS"):
        usable_cpus()
