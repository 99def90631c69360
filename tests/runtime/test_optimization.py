import numpy as np
import onnxruntime
import pytest

from talkface.pipelines.runtime import model_cache
from talkface.pipelines.runtime.inference import optimization
from talkface.pipelines.runtime.inference.sessions import open_session
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

MODEL = BUNDLED_MODELS / "faces/yunet.onnx"
PICTURE = np.random.default_rng(0).uniform(0, 255, (1, 3, 64, 96)).astype(np.float32)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TALKFACE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def assert_runs_as_the_original(path=MODEL):
    original = onnxruntime.InferenceSession(MODEL, providers=["CPUExecutionProvider"])
    inputs = {original.get_inputs()[0].name: PICTURE}
    for found, expected in zip(open_session(path).run(None, inputs), original.run(None, inputs), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_bundled_model_is_optimised_once(cache, monkeypatch):
    assert_runs_as_the_original()
    [copy] = cache.rglob("*.onnx")
    monkeypatch.delattr(optimization, "TemporaryDirectory")  # Optimising again would now fail.
    assert open_session(MODEL)._model_path == str(copy)


def test_another_installation_shares_the_copy(cache, monkeypatch, tmp_path):
    first = optimization.optimized_copy(MODEL, {})
    (reinstalled := tmp_path / MODEL.name).write_bytes(MODEL.read_bytes())
    monkeypatch.setattr(model_cache, "BUNDLED_MODELS", tmp_path)
    assert optimization.optimized_copy(reinstalled, {}) == first


def test_another_kind_of_cpu_has_its_own_copy(cache, monkeypatch):
    first = optimization.optimized_copy(MODEL, {})
    monkeypatch.setattr(np, "show_config", lambda _: {"SIMD Extensions": {"found": ["other"]}})
    assert optimization.optimized_copy(MODEL, {}) != first


def test_the_original_is_used_if_the_copy_is_damaged(cache):
    optimization.optimized_copy(MODEL, {}).write_bytes(b"damaged")
    assert_runs_as_the_original()


def test_the_original_is_used_if_the_cache_cannot_be_written(cache):
    cache.touch()  # No folder can be made in a file.
    assert_runs_as_the_original()


def test_a_users_own_model_is_not_copied(cache, tmp_path):
    (own := tmp_path / "own.onnx").write_bytes(MODEL.read_bytes())
    assert_runs_as_the_original(own)
    assert not cache.exists()
