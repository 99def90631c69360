import pytest

from talkface.app.batch import capacity
from talkface.pipelines.options import Options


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
    monkeypatch.setattr(capacity, "WORKER_BYTES", capacity.psutil.virtual_memory().available / 4.5)
    shares = capacity.worker_environments([Options(engine=engine)] * rows, jobs)
    assert [(share["TALKFACE_CPUS"], share.get("CUDA_VISIBLE_DEVICES")) for share in shares] == expected
