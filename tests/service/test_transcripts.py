"""POST /v1/transcripts."""

import pytest

from tests.service.processes import problem

PATH = "/v1/transcripts"


@pytest.fixture(scope="module")
def api(start_for_module):
    return start_for_module(max_transcript_seconds=10, worker=False).ready(workers=0)


def test_a_recording_is_transcribed(api, media):
    fields = {"format": "vtt", "speakers": 1, "language": "en"}
    response = api.send_form(PATH, media=media.medium["audio"], **fields).raise_for_status()
    assert response.headers["content-type"] == "text/vtt; charset=utf-8"
    assert "<v Speaker 1>" in response.text and "photo" in response.text


def test_bad_requests_are_refused(api, media):
    assert "10 seconds" in problem(api.send_form(PATH, media=media.endless["audio"]), 422, "limit_exceeded")
    assert "face.jpg" in problem(api.send_form(PATH, media=media.image), 422, "unreadable_file")
    assert "speakers" in problem(api.send_form(PATH, media=media.speech, speakers="many"), 422, "bad_option")
    response = api.send_form(PATH, media=media.speech, translate="fr", translator="models")
    assert "operator" in problem(response, 422, "bad_option")
