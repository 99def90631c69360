"""A voice or model that cannot be had harms no other job, and what a caller may ask for has limits."""

import json
import os
import threading
from contextlib import suppress
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec

import numpy as np
import PIL.Image
import pytest

from talkface.pipelines.options.speech import DEFAULT_VOICE
from talkface.pipelines.speech.tts.piper_files import find_voice, pull_voice
from tests.cli.command import talkface
from tests.service import live_client
from tests.service.processes import problem

GONE, SMALL, SECOND = "en_US-gone-low", "en_US-small-low", "en_US-second-low"
VOICE_BYTES = 600_000


class Hub(BaseHTTPRequestHandler):
    """It lists three voices. One cannot be downloaded, nor can any model, and the other two are damaged."""

    def do_GET(self):
        self.server.asked.append(self.path)
        entry = {"language": {"name_english": "English"}, "files": {"a": {"size_bytes": VOICE_BYTES}}}
        bodies = {"voices.json": json.dumps(dict.fromkeys([GONE, SMALL, SECOND], entry)).encode()}
        for name in (SMALL, SECOND):
            bodies[f"{name}.onnx"] = name.encode().ljust(VOICE_BYTES)
            bodies[f"{name}.onnx.json"] = b'{"espeak": {"voice": "en"}}'
        body = bodies.get(self.path.rpartition("/")[2], b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", self.path.partition("/resolve/")[2].partition("/")[0])
        self.end_headers()
        if self.command == "GET":
            with suppress(OSError):
                self.wfile.write(body)

    do_HEAD = do_GET


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever).start()
        hub.asked = []
        hub.env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_CACHE": str(tmp_path_factory.mktemp("hub")),
            "HF_HUB_OFFLINE": "0",
        }
        yield hub
        hub.shutdown()


@pytest.fixture(scope="module")
def server(start_for_module, hub, tmp_path_factory):
    """Its models folder has a voice that needs Piper's Thai extra."""
    models, voice = tmp_path_factory.mktemp("models"), find_voice(DEFAULT_VOICE) or pull_voice(DEFAULT_VOICE)
    settings = json.loads(voice.with_suffix(".onnx.json").read_bytes())
    for name, phonemes in {DEFAULT_VOICE: "espeak", "thai": "thai"}.items():
        (models / f"{name}.onnx").symlink_to(voice)
        (models / f"{name}.onnx.json").write_text(json.dumps(settings | {"phoneme_type": phonemes}))
    server = start_for_module(env=hub.env, models=models, max_voices_mb=1)
    server.ready()
    return server


def assert_suits_a_caller(message):
    assert not any(sign in message for sign in ("--", "`", "/", "pip ")), message


@pytest.mark.parametrize(
    ("fields", "code", "told", "logged"),
    [
        ({"voice": GONE}, "voice_unavailable", "could not be fetched", "--models"),
        ({"voice": "thai"}, "voice_unavailable", "support for its language", "piper-tts[th]"),
        ({"background": "white"}, "model_unavailable", "missing or damaged", "DIR/ormbg"),
    ],
)
def test_a_missing_voice_or_model_fails_once_and_harms_no_one(server, media, fields, code, told, logged):
    if fields.get("voice") == "thai" and find_spec("tltk"):
        pytest.skip("Piper's Thai extra is installed")
    client, renderer = server.client(), server.renderer()
    job = client.ended(client.submit(image=media.image, text="Hi.", **fields))
    assert (job["status"], job["tries"], job["error"]["code"]) == ("failed", 1, code)
    assert told in job["error"]["message"] and logged in server.log_path.read_text()
    assert_suits_a_caller(job["error"]["message"])
    assert client.get("/readyz").status_code == 200 and server.renderer() == renderer


def test_a_caller_who_waits_or_is_live_is_told_the_same(server, media):
    client = server.client()
    waited = client.send_form(headers={"Accept": "video/mp4"}, image=media.image, text="Hi.", voice=GONE)
    detail = problem(waited, 422, "voice_unavailable")
    address = client.send_form("/v1/live", image=media.image, max_size=256, voice=GONE).json()["url"]
    with live_client.Client(address) as session:
        session.send("text", text="Hi.")
        while not session.events:
            session.receive()
    assert session.events[0] == {"type": "error", "code": "voice_unavailable", "detail": detail}


def test_no_refusal_gives_advice_for_a_command_line(server, media):
    client = server.client()
    details = [
        problem(client.send_form(image=media.image, text="Hi.", voice="nobody"), 422, "bad_option"),
        problem(client.send_form("/v1/people", image=media.image, name="Ann"), 503, "model_unavailable"),
        problem(client.get("/v1/videos", headers={"Host": "a.example"}), 400, "bad_host"),
        client.submit(**media.brief | {"engine": "vexpress"})["notice"],
        client.get("/health-check").json()["setup"]["logs"],
    ]
    for detail in details:
        assert_suits_a_caller(detail)


def test_the_command_line_still_gets_its_advice(hub):
    run = talkface("models", "pull", GONE, env=os.environ | hub.env)
    assert run.returncode == 2 and "pass --models DIR" in run.stderr


def test_voices_past_the_limit_are_refused_before_any_download(server, hub, media, tmp_path):
    client, fields = server.client(), {"image": media.image, "text": "Hi.", "fps": 5}
    blocker = client.submit(**media.endless)
    first, second = (client.submit(**fields, voice=voice) for voice in (SMALL, SECOND))  # each fits alone
    client.delete(f"/v1/videos/{blocker['id']}")
    assert "is damaged" in client.ended(first)["error"]["message"]
    assert client.ended(second)["error"]["code"] == "limit_exceeded"
    assert "limit of 1 MB" in problem(client.send_form(**fields, voice=SECOND), 422, "limit_exceeded")
    problem(client.send_form("/v1/live", image=media.image, voice=SECOND), 422, "limit_exceeded")
    assert not [path for path in hub.asked if SECOND in path]
    client.succeeded(client.submit(**fields), tmp_path)


def test_kokoro_counts_towards_the_limit_and_is_listed_as_not_ready(server, hub, media):
    client = server.client()
    problem(client.send_form(image=media.image, text="Hi.", voice="af_heart"), 422, "limit_exceeded")
    assert not [path for path in hub.asked if "Kokoro" in path]
    listed = {voice.pop("name"): voice for voice in client.get("/v1/voices").json()["data"]}
    assert listed["pm_alex"] == {
        "label": "Alex",
        "language": "pt-BR",
        "sex": "male",
        "family": "kokoro",
        "group": "Portuguese",
        "ready": False,
    }
    assert listed[DEFAULT_VOICE]["ready"] and not listed[GONE]["ready"]


def test_a_huge_video_is_refused_before_it_is_queued(server, media):
    client, text = server.client(), "All work and no play makes for a dull day. " * 1100
    photo = client.send_form("/v1/avatars", image=media.image).json()["id"]
    footage = client.send_form("/v1/avatars", {"Prefer": "wait=120"}, video=media.driver).json()["id"]
    for speaker in ({"image": media.image}, {"video": media.driver}, {"avatar": photo}, {"avatar": footage}):
        refusal = client.send_form(**speaker, text=text, format="mov", size="1920x1080")
        assert "the limit is 10 GB" in problem(refusal, 422, "limit_exceeded")
    assert client.get("/v1/capabilities").json()["max_output_gb"] == 10
    allowed = client.submit(image=media.image, text=text, size="1920x1080")
    client.delete(f"/v1/videos/{allowed['id']}")


def test_a_video_that_outgrows_its_estimate_fails_once(start, media, tmp_path):
    face = np.asarray(PIL.Image.open(media.image))
    noisy = np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8)
    noisy[: len(face), : len(face)] = face
    PIL.Image.fromarray(noisy).save(tmp_path / "noisy.png")
    client = start(max_output_gb=0.0011).ready()  # twelve such frames are estimated at 0.00096 GB
    job = client.ended(client.submit(image=tmp_path / "noisy.png", audio=media.speech, format="mov"))
    assert (job["tries"], job["error"]["code"]) == (1, "limit_exceeded")
    assert "grew past" in job["error"]["message"]
