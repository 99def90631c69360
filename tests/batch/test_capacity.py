from types import SimpleNamespace

import pytest

from talkface.app.batch import capacity
from talkface.pipelines.engines import ENGINES
from talkface.pipelines.options.video import AnimateOptions


@pytest.mark.parametrize(
    ("gpus", "engine", "rows", "jobs", "expected"),
    [
        ([], "lite", 9, None, [("2", None)] * 4),
        ([], "lite", 1, None, [("8", None)]),
        ([], "vexpress", 9, None, [("8", None)]),
        (["2", "5"], "vexpress", 9, None, [("4", "2"), ("4", "5")]),
        (["2", "5"], "lite", 9, 3, [("2", "2"), ("2", "5"), ("2", "2")]),
    ],
)
def test_eight_cores_and_memory_for_four_workers(monkeypatch, gpus, engine, rows, jobs, expected):
    monkeypatch.setattr(capacity, "usable_cpus", lambda: 8)
    monkeypatch.setattr(capacity, "_gpus", lambda devices: gpus)
    memory = SimpleNamespace(available=4.5 * ENGINES["lite"].worker_bytes)
    monkeypatch.setattr(capacity.psutil, "virtual_memory", lambda: memory)
    shares = capacity.worker_environments([AnimateOptions(engine=engine)] * rows, jobs)
    assert [(share["TALKFACE_CPUS"], share.get("CUDA_VISIBLE_DEVICES")) for share in shares] == expected


def test_only_an_engine_that_gains_from_a_gpu_takes_one_unasked(monkeypatch):
    monkeypatch.setattr(capacity, "_gpus", lambda devices: ["0"] * bool(devices - {"cpu"}))
    rows = AnimateOptions(), AnimateOptions(device="cuda"), AnimateOptions(engine="vexpress")
    on_gpu = ["CUDA_VISIBLE_DEVICES" in capacity.worker_environments([row], 1)[0] for row in rows]
    assert on_gpu == [False, True, True]
