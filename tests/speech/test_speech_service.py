"""A speech service as a voice: what is sent to it, what its faults give, and the alignment of its words."""

import traceback
import wave
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from talkface.app.public_errors import full_message
from talkface.pipelines import say
from talkface.pipelines.context import Context
from talkface.pipelines.errors import OptionError, ServiceError, ServiceRefusedError
from talkface.pipelines.options.services import TTS_KEY_VARIABLE
from talkface.pipelines.options.speech import SpeechOptions
from talkface.pipelines.runtime import openai_client
from talkface.pipelines.speech.tts.alignment import align, read_reference
from talkface.pipelines.speech.tts.service import service_voice
from tests.media import make
from tests.speech.speech_service import KEY, LEADING_SECONDS, SpeechService, error, piper_wav, wav_bytes

WORDS = ["Hello", " there."]


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setenv(TTS_KEY_VARIABLE, f"{KEY}\n")  # A secret's file usually ends with a line break.
    monkeypatch.setattr(openai_client, "FIRST_PAUSE_SECONDS", 0.001)
    with closing(SpeechService(KEY)) as server:
        yield server


def voice_of(service, name="nova"):
    return service_voice(name, SpeechOptions.parse({"tts": service.url}))


def failure(voice, kind=ServiceError):
    """Returns the message of the voice's error, which may not show the key even in a traceback."""
    with pytest.raises(kind) as raised:
        voice.speak(WORDS, Context())
    assert KEY not in "".join(traceback.format_exception(raised.value))
    return full_message(raised.value)


def test_each_sentence_is_one_request_and_captions_keep_the_spelling(service, tmp_path):
    text, options = "Ask Nguyen. Il a 3 chats.", {"tts": f"{service.url}/", "pronounce": ["Nguyen=win"]}
    result = say(text, tmp_path / "out.wav", captions="srt", **options)
    request = {"model": "tts-1", "voice": "alloy", "response_format": "wav"}
    assert service.requests == [request | {"input": "Ask win."}, request | {"input": "Il a 3 chats."}]
    assert "Ask Nguyen." in result.captions.read_text()
    assert result.lines[0].start < LEADING_SECONDS  # The service's own silence has been trimmed.


def test_the_language_chooses_the_reading_rules(service, tmp_path):
    say("$5", tmp_path / "out.wav", tts=service.url, tts_model="mine", voice="nova", language="en")
    [request] = service.requests
    assert (request["model"], request["voice"]) == ("mine", "nova")
    assert "dollars" in request["input"]


def test_replies_may_differ_in_rate_channels_and_container(service, tmp_path):
    (tmp_path / "in.wav").write_bytes(plain := piper_wav("Hello there."))
    make.ffmpeg("-i", tmp_path / "in.wav", "-ar 44100 -ac 2", tmp_path / "other.mp3")
    unknown_length = b"\xff" * 4  # A service that streams cannot know it when it sends the header.
    streamed = plain[:4] + unknown_length + plain[8:40] + unknown_length + plain[44:]
    service.replies = [(200, body, {}) for body in (plain, (tmp_path / "other.mp3").read_bytes(), streamed)]
    result = say("Hello there. " * 3, tmp_path / "out.wav", tts=service.url)
    lengths = [line.end - line.start for line in result.lines]
    assert len(service.requests) == 3
    assert lengths == pytest.approx([lengths[0]] * 3, abs=0.05)
    with wave.open(str(result.output)) as file:
        assert file.getnframes() / file.getframerate() == pytest.approx(result.seconds, abs=0.01)


FAULTS = {
    "429 Too Many Requests": error(429, "Slow down", **{"Retry-After": "0"}),
    "503 Service Unavailable": (503, b"<html>Down</html>", {}),
    "empty reply": (200, b"", {}),
    "not audio": (200, b'{"status": "ok"}', {}),
    "only silence": (200, wav_bytes(np.zeros(800), 8000), {}),
    "s of audio for one sentence": (200, wav_bytes(np.full(20 * 8000, 0.1), 8000), {}),
    "broke off its reply": (200, b"RIFF", {"Content-Length": 100}),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_retried_and_then_named(service, monkeypatch, cause):
    monkeypatch.setattr(openai_client, "MAX_TRIES", 2)
    service.replies = [FAULTS[cause]] * 2
    assert cause in failure(voice_of(service))
    assert len(service.requests) == 2


def test_a_retry_can_succeed(service):
    service.replies = [FAULTS["429 Too Many Requests"], FAULTS["empty reply"]]
    assert len(voice_of(service).speak(WORDS, Context()).word_times) == 2
    assert len(service.requests) == 3


def test_a_long_pause_is_not_waited_for(service):
    service.replies = [error(429, "Quota", **{"Retry-After": "3600"})]
    assert "pause of 3,600 s" in failure(voice_of(service))


def test_a_silent_service_times_out_and_can_be_canceled(service):
    service.replies, voice = [None] * 5, voice_of(service)
    assert "within 0.05 s" in failure(replace(voice, client=replace(voice.client, timeout_seconds=0.05)))
    before = len(service.requests)

    def cancel(_):
        if len(service.requests) > before:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        voice.speak(WORDS, Context(on_progress=cancel))


def test_a_refusal_is_quoted_without_the_key_and_is_not_retried(service):
    assert "There is no voice nobody" in failure(voice_of(service, "nobody"), ServiceRefusedError)
    service.replies = [error(400, f"Bad header: Bearer {KEY}")]
    assert "Bad header: Bearer [key]" in failure(voice_of(service), ServiceRefusedError)
    service.key = "another"
    assert f"Check the key in {TTS_KEY_VARIABLE}" in failure(voice_of(service))
    assert len(service.requests) == 3


def test_the_key_goes_to_no_redirect_or_plain_proxy(service, monkeypatch):
    with closing(SpeechService()) as other:
        monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        service.replies = [(307, b"", {"Location": f"{other.url}/audio/speech"})]
        assert "redirects are not followed" in failure(voice_of(service))
        assert (service.authorizations, other.requests) == ([f"Bearer {KEY}"], [])


def test_no_other_key_is_sent_and_a_malformed_one_is_not_quoted(service, monkeypatch):
    monkeypatch.setenv(TTS_KEY_VARIABLE, f"{KEY}\nX")
    assert f"{TTS_KEY_VARIABLE} holds" in failure(voice_of(service))
    monkeypatch.delenv(TTS_KEY_VARIABLE)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert f"Put its key in {TTS_KEY_VARIABLE}" in failure(voice_of(service))
    assert service.authorizations == [None]


@pytest.mark.parametrize(
    "options",
    [
        {"tts": "localhost:8880"},
        {"tts": "http://localhost:port/v1"},
        {"tts": f"http://me:{KEY}@localhost/v1"},
        {"tts": f"http://localhost/v1?key={KEY}"},
        {"tts_model": "tts-1"},
    ],
)
def test_a_bad_address_is_refused_without_being_quoted(options):
    with pytest.raises(OptionError, match="tts") as raised:
        SpeechOptions.parse(options)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(("word", "language"), [("Сегодня", "ru"), ("Сегодня", "und"), ("今天天气", "zh")])
def test_the_reference_pronounces_other_scripts_and_does_not_name_their_letters(word, language):
    [(start, end)] = read_reference([word], language, Context()).word_times
    assert 0.3 < end - start < 1.3


def test_words_are_found_in_another_pitch_and_pace_and_around_a_pause():
    words = [f" {word}" for word in ("Please", "bring", "warm", "clothes", "and", "strong", "shoes.")]
    reference = read_reference(words, "en", Context())
    # The halves are said apart, so their rhythm is not the reference's. A lower rate deepens the voice.
    first, second = (read_reference(half, "en", Context()) for half in (words[:4], words[4:]))
    rate, slowing = round(0.85 * first.sample_rate), 1 / 0.85
    before = np.pad(first.samples, (0, first.sample_rate))
    known = [start for start, _ in first.word_times]
    known += [start + len(before) / first.sample_rate for start, _ in second.word_times]
    times = np.array(align(np.concatenate([before, second.samples]), rate, reference))
    assert times[:, 0] == pytest.approx(slowing * np.array(known), abs=0.1)
    assert times[4, 0] - times[3, 1] > 1
    assert (np.diff(times.ravel()) >= 0).all()
