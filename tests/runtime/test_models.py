"""The registry, through the command line, against a small hub of our own."""

import hashlib
import os
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from talkface.pipelines.errors import ModelError
from talkface.pipelines.options.speech import DEFAULT_VOICE
from talkface.pipelines.runtime.models import REGISTRY, is_available, locate
from talkface.pipelines.speech.tts import piper_files
from tests.cli.command import talkface


class Hub(BaseHTTPRequestHandler):
    """Every file holds its own name. Stability's repository is missing. Only V-Express has `main`."""

    def do_GET(self):
        body = self.path.rpartition("/")[2].encode()
        if body == b"voices.json":
            body = b'{"%s": {}}' % DEFAULT_VOICE.encode()
        revision = self.path.partition("/resolve/")[2].partition("/")[0]
        unpinned = revision == "main" and "V-Express" not in self.path
        self.send_response(404 if "stabilityai" in self.path or unpinned else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40 if revision == "main" else revision)
        self.end_headers()
        if self.command == "GET":
            with suppress(OSError):
                self.wfile.write(body)

    do_HEAD = do_GET


@pytest.fixture
def models(tmp_path):
    """Runs `talkface models` with an empty cache."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever).start()
        env = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_OFFLINE": "0",
        }
        yield lambda *words: talkface("models", *words, env=env)
        hub.shutdown()


@pytest.mark.parametrize("into_folder", [False, True])
def test_pull_states_size_and_licence_and_list_finds_the_files(models, tmp_path, into_folder):
    where = ["--models", tmp_path / "mine"] if into_folder else []
    assert models("list", *where).stdout.count("not downloaded") == len(REGISTRY) + 1
    pulled = models("pull", "v-express", *where)
    assert "5,420 MB; licence: non-commercial research only" in pulled.stderr
    folder = tmp_path / pulled.stdout.strip()
    assert folder.is_relative_to(tmp_path / ("mine" if into_folder else "cache"))
    assert (folder / "motion_module.bin").read_text() == "motion_module.bin"
    assert f"  {folder}\n" in models("list", *where).stdout


def test_a_model_is_fetched_and_found_at_its_pinned_commit(models, tmp_path):
    assert [name for name, model in REGISTRY.items() if len(model.revision) != 40] == ["v-express"]
    folder = models("pull", DEFAULT_VOICE).stdout.strip()
    assert f"/snapshots/{piper_files.REVISION}/" in Path(folder).as_posix()
    assert folder in models("list").stdout


def test_a_wrong_checksum_leaves_nothing_to_load(models):
    pulled = models("pull", "sface")
    assert pulled.returncode == 1
    assert "wrong checksum" in pulled.stderr
    assert models("list").stdout.count("not downloaded") == len(REGISTRY) + 1


def test_a_failed_download_says_where_to_put_the_files(models):
    pulled = models("pull", "sd-vae-ft-mse")
    assert pulled.returncode == 1
    assert "DIR/sd-vae-ft-mse" in pulled.stderr
    assert "Traceback" not in pulled.stderr


def test_an_unknown_name_is_a_usage_error(models):
    assert models("pull", "nothing").returncode == 2


def test_a_users_folder_wins_and_must_be_complete(tmp_path):
    folder = tmp_path / "wav2vec2-base-960h"
    folder.mkdir()
    (folder / "config.json").touch()
    assert not is_available(folder.name, tmp_path)
    with pytest.raises(ModelError, match=r"lacks model\.safetensors"):
        locate(folder.name, tmp_path)
    (folder / "model.safetensors").touch()
    assert is_available(folder.name, tmp_path)
    assert locate(folder.name, tmp_path) == folder
