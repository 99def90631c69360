import os
from pathlib import Path

import pytest
from hypothesis import settings

from talkface.pipelines.runtime.processes.settings import SINGLE_THREADED

# Tests run in several processes at once, where threads that spin while they wait take each other's cores.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
for name, value in SINGLE_THREADED.items():
    os.environ.setdefault(name, value)

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def shared():
    """Reference data that is too large, or not ours, to commit."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the ../shared folder of reference data is absent")
    return folder
