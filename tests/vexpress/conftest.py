import numpy as np
import pytest
import torch

from benchmarks.vexpress_cases import DATA, write_checkpoints
from talkface.pipelines.engines.vexpress.engine import load
from talkface.pipelines.engines.vexpress.networks import LoadConfig


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    return write_checkpoints(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def engine(models):
    return load("cpu", models)


@pytest.fixture
def networks(engine):
    with torch.no_grad():
        yield engine.networks(LoadConfig("cpu", torch.float32))


@pytest.fixture(scope="session")
def expected():
    """What the authors' code made of data/job_small."""
    return np.load(DATA / "job_small" / "expected.npz")
