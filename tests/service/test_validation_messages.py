"""Every way into talkface describes a bad value in our words, not in pydantic's."""

import json

import pytest

from talkface.pipelines import animate
from talkface.pipelines.errors import OptionError
from tests.cli.command import talkface
from tests.service.live_client import Client

BAD_OPTIONS = [
    ("fps", "500", "it must be at most 120"),
    ("fps", "nan", "it must be a number"),
    ("scale", "0", "it must be at least 0.1"),
    ("seed", "1.5", "it must be a whole number"),
    ("burn_captions", "perhaps", "it must be true or false"),
    ("format", "avi", "it must be 'mp4', 'webm' or 'mov'"),
    ("language", "English", "it must be a language code, such as en or pt-BR"),
    ("voice", "my voice", "it must be a voice's name, such as en_US-ljspeech-medium"),
    ("size", "{big}", "it must look like 1280x720"),
]


@pytest.fixture(scope="module")
def client(start_for_module):
    return start_for_module(worker=False).client()


@pytest.mark.parametrize(("name", "value", "reason"), BAD_OPTIONS)
def test_python_and_http_give_the_same_reason(client, media, tmp_path, name, value, reason):
    with pytest.raises(OptionError) as raised:
        animate(media.image, media.speech, tmp_path / "out.mp4", **{name: value})
    problem = client.send_form(**media.brief, **{name: value}).json()
    assert str(raised.value) == problem["detail"] == f"Bad option: {name}: {reason}."
    assert (problem["field"], problem["reason"]) == (name, reason)


def test_the_command_line_a_manifest_and_the_settings(media, tmp_path):
    result = talkface("animate", media.image, media.speech, "-o", tmp_path / "out.mp4", "--fps", "500")
    assert "fps: it must be at most 120" in result.stderr
    rows = [f"{media.image},{media.speech},{fps}" for fps in (2, 500)]
    (manifest := tmp_path / "rows.csv").write_text("\n".join(["portrait,audio,fps", *rows]))
    result = talkface("batch", manifest, "-o", tmp_path / "out")
    assert "fps: it must be at most 120" in result.stdout + result.stderr
    result = talkface("serve", "--live-url", "example", "--data-dir", tmp_path / "data")
    assert "live_url: it must be an address that starts with ws:// or wss://" in result.stderr


def test_query_parameters(client):
    assert client.get("/v1/videos?limit=0&after=next").json()["detail"] == (
        "Bad request: query.limit: it must be at least 1; "
        "query.after: it must be the `next` of an earlier page."
    )


def test_cogs_detail_keeps_its_shape(client):
    response = client.post("/predictions", json={"input": {"driving_audio": "data:,", "image_width": 1}})
    assert response.json()["detail"] == [
        {"loc": ["body", "input", "reference_image"], "msg": "it is required", "type": "missing"},
        {
            "loc": ["body", "input", "image_width"],
            "msg": "it must be at least 64",
            "type": "greater_than_equal",
        },
    ]


def test_the_live_socket(client, media):
    reasons = {
        "hello": "it is not valid JSON",
        "{}": "it needs a 'type'",
        json.dumps({"type": "sing"}): "its 'type' must be one of 'ack', ",
        json.dumps({"type": "text"}): "text: it is required",
    }
    with Client(client.send_form("/v1/live", image=media.image).json()["url"]) as live:
        for message, reason in reasons.items():
            live.socket.send(message)
            assert live.until("error")["detail"].startswith(f"Bad message: {reason}")
