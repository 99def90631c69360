"""POST /v1/speech, and a server whose operator has named a speech service."""

import base64
import io
import wave
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.cli.command import until
from tests.service import live_client
from tests.service.processes import problem
from tests.speech.speech_service import KEY, SpeechService, error

ANN, BO = "ann-0123456789abcdef", "bo-0123456789abcdef"


@pytest.fixture(scope="module")
def service():
    with closing(SpeechService(KEY)) as service:
        yield service


@pytest.fixture(scope="module")
def server(start_for_module, service):
    settings = {"tts": service.url, "tts_model": "ours", "tts_key": KEY, "max_speech_seconds": 5}
    return start_for_module(api_keys=f"{ANN},{BO}", **settings)


@pytest.fixture
def api(server, service):
    service.requests.clear()
    return server.ready(key=ANN)


def seconds_of(content):
    with wave.open(io.BytesIO(content)) as file:
        return file.getnframes() / file.getframerate()


def test_speech_is_a_wav_or_with_captions_json(api, service):
    plain = api.send_form("/v1/speech", text="Hello there.", voice="nova")
    assert (plain.status_code, plain.headers["content-type"]) == (200, "audio/wav")
    assert (service.requests[0]["model"], service.requests[0]["voice"]) == ("ours", "nova")
    files = {"script": ("talk.txt", b"Hello Nguyen."), "lexicon": ("names.txt", b"Nguyen=there")}
    both = api.send_form("/v1/speech", captions="srt", **files).raise_for_status().json()
    assert "Hello Nguyen." in both["captions"]
    audio = base64.b64decode(both["audio"].removeprefix("data:audio/wav;base64,"))
    assert seconds_of(audio) == seconds_of(plain.content) == pytest.approx(both["seconds"], abs=0.01)


def test_long_or_missing_text_is_refused_before_any_call(api, service):
    assert "5 seconds" in problem(
        api.send_form("/v1/speech", text="Hello there. " * 20), 422, "limit_exceeded"
    )
    assert "nothing to say" in problem(api.send_form("/v1/speech", voice="nova"), 422, "bad_input")
    assert not service.requests


@pytest.mark.parametrize("name", ["tts", "tts_model", "translator"])
def test_no_request_can_name_a_service(api, media, name):
    with closing(SpeechService()) as other:
        for path, fields in {
            "/v1/speech": {"text": "Hi."},
            "/v1/videos": {"image": media.image, "text": "Hi."},
            "/v1/previews/frame": {"image": media.image},
            "/v1/live": {"image": media.image},
        }.items():
            assert name in problem(api.send_form(path, **fields, **{name: other.url}), 422, "bad_option")
        assert not other.requests
    assert f'"{name}"' not in api.get("/openapi.json").text


def test_a_job_uses_the_service_and_keeps_neither_its_key_nor_its_address(
    api, server, service, media, tmp_path
):
    fields = {"image": media.image, "text": "Hello there.", "fps": 2}
    service.replies = [error(404, f"No model for {KEY}")]
    failed = api.ended(api.submit(**fields))
    assert (failed["error"]["code"], failed["tries"]) == ("service_failed", 1)
    job = api.succeeded(api.submit(**fields), tmp_path)
    assert "Hello there." in api.get(f"/v1/videos/{job['id']}/captions").text
    assert [request["voice"] for request in service.requests] == ["alloy"] * 2
    api.succeeded(api.submit(**media.brief, fps=2), tmp_path)  # A recording has no use for the service.
    stored = b"".join(path.read_bytes() for path in server.data_dir.rglob("*") if path.is_file())
    assert b"No model for" in stored
    assert KEY.encode() not in stored + server.log_path.read_bytes()
    assert service.url.encode() not in stored


def test_a_fault_of_the_service_is_a_bad_gateway(api, service):
    service.replies = [error(401, "Wrong key")]
    assert "127.0.0.1" not in problem(api.send_form("/v1/speech", text="Hi."), 502, "service_failed")
    assert "no voice x" in problem(api.send_form("/v1/speech", text="Hi.", voice="x"), 422, "service_refused")


def test_a_live_session_speaks_through_the_service_and_outlives_its_fault(api, service, media):
    url = api.send_form("/v1/live", image=media.image, fps=5, max_size=128).raise_for_status().json()["url"]
    service.replies = [error(401, "Wrong key")]
    with live_client.Client(url) as session:
        session.send("text", text="Hi.")
        assert session.until("error")["code"] == "service_failed"
        session.send("text", text="Hello.")
        session.until("speech_started")
    assert (service.requests[-1]["input"], service.requests[-1]["voice"]) == ("Hello.", "alloy")


def test_a_key_waits_for_its_own_speech_and_not_for_anothers(api, server, service):
    service.replies = [None]
    with ThreadPoolExecutor() as threads:
        first = threads.submit(api.send_form, "/v1/speech", text="One.")
        until(lambda: service.requests)
        second = threads.submit(api.send_form, "/v1/speech", text="Two.")
        server.client(BO).send_form("/v1/speech", text="Three.").raise_for_status()
        assert [request["input"] for request in service.requests] == ["One.", "Three."]
        service.released.set()
        assert (first.result().status_code, second.result().status_code) == (200, 200)
