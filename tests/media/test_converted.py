import pytest

from talkface.pipelines.errors import OutputError
from talkface.pipelines.runtime.model_cache import cached_conversion


def test_a_model_is_converted_again_only_when_it_or_the_conversion_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("TALKFACE_CACHE_DIR", str(tmp_path / "cache"))
    model, seen = tmp_path / "model.onnx", []

    def doubled(path):
        seen.append(path.read_bytes())
        return 2 * seen[-1]

    model.write_bytes(b"a")
    assert [cached_conversion(model, doubled, conversion).read_bytes() for conversion in "112"] == [b"aa"] * 3
    model.write_bytes(b"bc")
    assert cached_conversion(model, doubled, "2").read_bytes() == b"bcbc"
    assert seen == [b"a", b"a", b"bc"]

    monkeypatch.setenv("TALKFACE_CACHE_DIR", str(model))  # no folder can be made in a file
    with pytest.raises(OutputError, match="TALKFACE_CACHE_DIR"):
        cached_conversion(model, doubled, "2")
