"""The file cache never serves what is stale or damaged, keeps to its size, and is private."""

import os
import stat
import subprocess
import sys

import pytest

from talkface.pipelines.errors import OutputError
from talkface.pipelines.runtime import cache as cache_module
from talkface.pipelines.runtime.cache import FileCache


def save(cache, name, size=100, used=None):
    path = cache.entry(name).save(".bin", lambda draft: draft.write_bytes(name.encode().ljust(size)))
    if used:
        os.utime(path, (used, used))
    return path


def kept(cache, names):
    return "".join(name for name in names if cache.entry(name).find())


def test_the_least_recently_used_go_and_nothing_outside_the_cache_does(tmp_path):
    (mine := tmp_path / "format-1/notes/mine.txt").parent.mkdir(parents=True)
    mine.write_text("x" * 1000)
    cache = FileCache(tmp_path, "scenes", 250)
    with cache.in_use():
        for age, name in enumerate("abc", 1):
            save(cache, name, used=age)
        assert cache.entry("a").find()
    assert kept(cache, "abc") == "ac"
    assert mine.exists()
    assert sys.platform == "win32" or stat.S_IMODE(cache.root.stat().st_mode) == 0o700


def test_one_run_does_not_trim_what_another_is_using(tmp_path):
    slow, quick = FileCache(tmp_path, "scenes", 0), FileCache(tmp_path, "scenes", 0)
    with slow.in_use():
        save(slow, "a")
        save(slow, "b", used=1)
        with quick.in_use():
            pass
        assert kept(slow, "ab") == "a"
    assert not list(slow.root.glob("format-*/*"))


def test_a_damaged_file_is_not_found_and_can_be_replaced(tmp_path):
    with (cache := FileCache(tmp_path, "scenes", 1000)).in_use():
        save(cache, "a").write_bytes(b"a")
        assert not cache.entry("a").find()
        assert save(cache, "a") == cache.entry("a").find()


def test_a_killed_run_leaves_its_finished_files_and_its_draft_is_removed(tmp_path):
    crash = f"""
import os, pathlib
from talkface.pipelines.runtime.cache import FileCache
with (cache := FileCache(pathlib.Path({str(tmp_path)!r}), "scenes", 1000)).in_use():
    cache.entry("a").save(".bin", lambda draft: draft.write_text("whole"))
    cache.entry("b").save(".bin", lambda draft: (draft.write_text("half"), os._exit(9)))
"""
    cache = FileCache(tmp_path, "scenes", 1000)
    assert subprocess.run([sys.executable, "-c", crash], check=False).returncode == 9
    with cache.in_use():
        pass
    assert [path.read_text() for path in cache.root.glob("format-*/**/*.bin")] == ["whole"]


def test_other_code_models_or_format_find_nothing(tmp_path, monkeypatch):
    (models := tmp_path / "models").mkdir()
    (models / "voice.onnx").write_text("old")

    def reopened():
        return FileCache(tmp_path, "scenes", 1000, models)

    with reopened().in_use():
        save(reopened(), "a")
    for name, value in (("_installation_digest", lambda: "edited"), ("FORMAT_VERSION", 2)):
        with monkeypatch.context() as patch:
            patch.setattr(cache_module, name, value)
            assert not kept(reopened(), "a")
    assert kept(reopened(), "a")
    (models / "voice.onnx").write_text("retrained")
    assert not kept(reopened(), "a")


def test_a_default_folder_that_cannot_be_written_is_no_error_but_a_given_one_is(tmp_path, monkeypatch):
    (file := tmp_path / "file").touch()
    monkeypatch.setenv("TALKFACE_CACHE_DIR", str(file / "cache"))
    with (cache := FileCache(None, "scenes", 1000)).in_use():
        path = save(cache, "a")
    del cache
    assert not path.exists()
    with pytest.raises(OutputError, match="Cannot write to the cache"), FileCache(file, "scenes", 1).in_use():
        pass
