import json

import c2pa
import encypher_c2pa
import numpy as np
import pytest

from talkface.pipelines.errors import OutputError
from talkface.pipelines.media.video import marking
from talkface.pipelines.media.video.encode import write_video
from tests.media import make


@pytest.fixture(autouse=True)
def installation(tmp_path, monkeypatch):
    monkeypatch.setattr(marking, "user_data_path", lambda name: tmp_path / name)
    monkeypatch.delenv("TALKFACE_SIGNING_KEY", raising=False)
    return tmp_path / "talkface/signing.pem"


def write(path, mark=True):
    write_video(path, [np.zeros((32, 32, 3), np.uint8)], (32, 32), 30, mark=mark)
    return path


def signer(path):
    with c2pa.Reader(path) as reader:
        return reader.get_active_manifest()["signature_info"]["cert_serial_number"]


def test_a_video_is_marked_twice_over(tmp_path):
    path = write(tmp_path / "a.mp4")
    assert "AI-generated" in make.describe(path)
    with c2pa.Reader(path) as reader:
        assert reader.get_validation_state() == "Valid"
        assert "trainedAlgorithmicMedia" in reader.json()


def test_an_independent_validator_agrees(tmp_path, monkeypatch):
    monkeypatch.setenv("ENCYPHER_C2PA_TELEMETRY", "off")
    path = write(tmp_path / "a.mp4")
    report = encypher_c2pa.verify(path, online=False)
    assert (report["integrity"], report["signature"], report["hard_binding"]) == ("valid", "valid", "match")
    assert [fault["code"] for fault in report["validation_results"]["failure"]] == [
        "signingCredential.untrusted"
    ]
    path.write_bytes(path.read_bytes()[:-3] + b"xyz")
    assert encypher_c2pa.verify(path, online=False)["hard_binding"] == "mismatch"


def test_the_declaration_is_the_signers_own(tmp_path):
    with c2pa.Reader(write(tmp_path / "a.mp4")) as reader:
        [manifest] = json.loads(reader.detailed_json())["manifests"].values()
    assert any("c2pa.actions" in made["url"] for made in manifest["claim"]["created_assertions"])
    assert not manifest["claim"].get("gathered_assertions")


def test_a_changed_video_no_longer_validates(tmp_path):
    path = write(tmp_path / "a.mp4")
    path.write_bytes(path.read_bytes()[:-3] + b"xyz")
    with c2pa.Reader(path) as reader:
        assert reader.get_validation_state() == "Invalid"


def test_marking_can_be_turned_off(tmp_path, installation):
    path = write(tmp_path / "a.mp4", mark=False)
    assert c2pa.Reader.try_create(path) is None
    assert "AI-generated" not in make.describe(path)
    assert not installation.exists()


def test_the_key_is_made_once_and_kept_private(tmp_path, installation):
    write(tmp_path / "a.mp4")
    key = installation.read_bytes()
    assert signer(write(tmp_path / "b.mp4")) == signer(tmp_path / "a.mp4")
    assert installation.read_bytes() == key
    assert installation.stat().st_mode & 0o077 == 0


def test_the_users_own_key(tmp_path, monkeypatch):
    default = signer(write(tmp_path / "a.mp4"))
    (tmp_path / "own.pem").write_bytes(marking._new_credentials())
    monkeypatch.setenv("TALKFACE_SIGNING_KEY", str(tmp_path / "own.pem"))
    assert signer(write(tmp_path / "b.mp4")) != default


@pytest.mark.parametrize("fault", ["absent", "no certificate", "another key's certificate"])
def test_a_bad_key_is_refused_before_any_frame(tmp_path, monkeypatch, fault):
    start = b"-----BEGIN CERTIFICATE"
    key, other = (marking._new_credentials().split(start) for _ in range(2))
    if fault != "absent":
        (tmp_path / "own.pem").write_bytes(key[0] if fault == "no certificate" else key[0] + start + other[1])
    monkeypatch.setenv("TALKFACE_SIGNING_KEY", str(tmp_path / "own.pem"))
    with pytest.raises(OutputError, match=r"Cannot sign with .*own\.pem"):
        write_video(tmp_path / "a.mp4", map(pytest.fail, ["a frame was asked for"]), (32, 32), 30)
    assert not (tmp_path / "a.mp4").exists()
