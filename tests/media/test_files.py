import os
import stat
import time

import pytest

from talkface.pipelines.errors import OutputError
from talkface.pipelines.runtime.files import atomic_output, atomic_write

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444, 0o666])
def test_a_replaced_file_keeps_its_mode_and_gets_a_new_time(tmp_path, mode):
    path = tmp_path / "a.mp4"
    path.touch()
    path.chmod(mode)
    os.utime(path, (0, 0))
    with atomic_write(path) as draft:
        draft.write_text("new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)
    assert path.stat().st_mtime == pytest.approx(time.time(), abs=600)


@posix
def test_an_empty_private_folder_stays_private(tmp_path):
    (tmp_path / "frames").mkdir(0o700)
    with atomic_write(tmp_path / "frames") as draft:
        draft.mkdir(0o755)
    assert stat.S_IMODE((tmp_path / "frames").stat().st_mode) == 0o700


@pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="only root can give a file away")
def test_a_replaced_file_keeps_its_owner_and_group(tmp_path):
    path = tmp_path / "a.mp4"
    path.touch()
    os.chown(path, 1234, 5678)
    with atomic_write(path) as draft:
        draft.touch()
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_only_failures_to_write_become_output_errors(tmp_path):
    with pytest.raises(TimeoutError), atomic_output(tmp_path / "a.mp4"):
        raise TimeoutError
    with pytest.raises(OutputError, match=r"Cannot write a\.mp4"), atomic_write(tmp_path / "a.mp4") as draft:
        (draft / "absent" / "b").touch()
    with (
        pytest.raises(OutputError, match=r"Cannot write a\.mp4"),
        atomic_output(tmp_path / "absent" / "a.mp4"),
    ):
        pass
    assert not list(tmp_path.iterdir())
