"""Live sessions share a server fairly, follow its defaults, and end with their avatar."""

import sys
from contextlib import ExitStack

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from talkface.pipelines.options.speech import DEFAULT_VOICE, VoiceOptions
from talkface.pipelines.speech.tts.piper_files import find_voice, pull_voice
from talkface.pipelines.voices import LiveVoice
from tests.cli.command import until
from tests.footage import write_footage
from tests.service.live_client import Client
from tests.service.processes import problem
from tests.service.test_live import ANN, BO, refusal, url

KEYS = f"{ANN},{BO}"
SMALL = {"fps": 5, "max_size": 64}
# A server that prints each text when it is handed to the voice.
PRINTING_SERVER = """
from talkface.pipelines.speech.tts import narration
from talkface.app.cli.main import main

def say(text, *rest, real=narration.say):
    print("saying", text, flush=True)
    yield from real(text, *rest)

narration.say = say
main()
"""


def book(client, **fields):
    return client.send_form("/v1/live", **SMALL | fields)


def speak(session, text):
    session.send("text", text=text)
    session.send("end_turn")
    return session.sound(session.until("speech_started")["time"], session.until("speech_ended")["time"])


def test_closed_sessions_leave_no_sentences_for_another_key_to_wait_behind(start, media):
    pytest.importorskip("piper")
    server = start(launcher=[sys.executable, "-c", PRINTING_SERVER], api_keys=KEYS, worker=False)
    ann, bo = server.client(ANN), server.client(BO)
    avatar = ann.send_form("/v1/avatars", image=media.image).json()["id"]
    with Client(url(book(bo, image=media.image))) as session:
        speak(session, "Hello.")

    voice = server.renderer()  # the only child of a server without a worker
    voice.suspend()
    for number in range(8):
        with Client(
            url(until(lambda: (answer := book(ann, avatar=avatar)).is_success and answer))
        ) as session:
            session.send("text", text=f"Abandoned sentence {number}.")
            session.send("interrupt" if number == 7 else "unknown")
            session.until("interrupted" if number == 7 else "error")
    voice.resume()
    for client, fields in ((bo, {"image": media.image}), (ann, {"avatar": avatar})):
        with Client(url(book(client, **fields))) as session:
            assert speak(session, "Goodbye.").any()
    assert server.out_path.read_text().count("Abandoned") == 1


@pytest.mark.parametrize(("keys", "places"), [(KEYS, 2), (ANN, 4)])
def test_by_default_a_key_leaves_places_for_any_others(start, media, keys, places):
    server = start(api_keys=keys, worker=False, max_live=4)
    ann = server.client(ANN)
    avatar = ann.send_form("/v1/avatars", image=media.image).json()["id"]
    for _ in range(places):
        url(book(ann, avatar=avatar))
    problem(book(ann, avatar=avatar), 429, "too_many_sessions")
    if BO in keys:
        url(book(server.client(BO), image=media.image))


def test_the_servers_defaults_apply_unless_the_request_gives_its_own(start, media, tmp_path):
    pytest.importorskip("piper")
    # A second voice, which is the default one at half its pace.
    voice, models = find_voice(DEFAULT_VOICE) or pull_voice(DEFAULT_VOICE), tmp_path / "models"
    own = models / "slow.onnx"
    own.parent.mkdir(parents=True)
    own.symlink_to(voice)
    settings = voice.with_suffix(".onnx.json").read_text()
    own.with_suffix(".onnx.json").write_text(settings.replace('"length_scale": 1', '"length_scale": 2'))
    client = start(models=models, voice="slow", max_size=100, fps=2, face=0, liveliness=0.5).ready()

    lengths = []
    for fields, name, width in (
        ({}, "slow", 100),
        ({"voice": DEFAULT_VOICE, "max_size": 80}, DEFAULT_VOICE, 80),
    ):
        with Client(url(client.send_form("/v1/live", image=media.image, **fields))) as session:
            sound = speak(session, "Hello there.")
        assert (session.started["width"], session.started["fps"]) == (width, 5)
        [expected] = LiveVoice(VoiceOptions(voice=name), models).say("Hello there.", 16000)
        assert np.abs(sound[: len(expected)].astype(int) - expected).max() < 100
        lengths.append(len(expected))
    assert lengths[0] > 1.2 * lengths[1]
    schema = client.get("/openapi.json").json()["components"]["schemas"]["LiveOptions"]["properties"]
    assert (schema["voice"]["default"], schema["max_size"]["default"]) == ("slow", 100)

    # An avatar takes no face, and footage no liveliness, so those defaults are left out.
    clip = write_footage(tmp_path / "clip.mp4")
    url(book(client, avatar=client.send_form("/v1/avatars", {"Prefer": "wait=200"}, video=clip).json()["id"]))


def test_a_session_speaks_with_kokoro_and_its_pronunciations(start, media, tmp_path):
    pytest.importorskip("piper")
    [expected] = LiveVoice(VoiceOptions(voice="af_heart")).say("Hello Win.", 16000)
    (lexicon := tmp_path / "lexicon.txt").write_text("Nguyen=Win")
    client = start(worker=False).client()
    address = url(book(client, image=media.image, voice="af_heart", lexicon=lexicon, pronounce="Hi=Hello"))
    with Client(address) as session:
        sound = speak(session, "Hi Nguyen.")
    assert np.corrcoef(sound[: len(expected)], expected)[0, 1] > 0.9


@pytest.mark.parametrize("cluster", [False, True])
def test_deleting_an_avatar_ends_its_sessions_tickets_and_copies(start, request, media, tmp_path, cluster):
    shared = {"max_live": 5}
    if cluster:
        database_url = request.getfixturevalue("postgres").new_database()
        shared |= {"database_url": database_url, "storage": tmp_path / "files"}
    server = start(**shared)
    client = server.ready()
    deleter = start(worker=False, **shared).client() if cluster else client
    clip = write_footage(tmp_path / "clip.mp4")
    footage = client.send_form("/v1/avatars", {"Prefer": "wait=200"}, video=clip).json()["id"]
    photo = client.send_form("/v1/avatars", image=media.image).json()["id"]

    def copies():
        return list(server.data_dir.glob("nodes/*/uploads/*/sent-video*"))

    for size in (80, 96):  # these stay prepared, without a session
        with Client(url(book(client, avatar=footage, max_size=size))):
            pass
    url(book(client, avatar=photo))
    ticket, _ = (url(book(client, avatar=footage)) for _ in range(2))
    with ExitStack() as stack:
        doomed, other = (stack.enter_context(Client(url(book(client, avatar=id)))) for id in (footage, photo))
        doomed.until("frame")
        assert len(copies()) == 1
        deleter.delete(f"/v1/avatars/{footage}").raise_for_status()
        assert cluster or not copies()
        assert refusal(ticket) == 404
        with pytest.raises(ConnectionClosed, match=r"4404.*deleted"):
            doomed.until("frame", after=60)
        other.until("frame", after=doomed.frames[-1].time + 0.5)
        assert not copies()
        for _ in range(3):  # its session and both of its tickets have freed their places
            url(book(client, avatar=photo))
    until(lambda: not [child for child in server.process.children() if "ffmpeg" in child.name()])
    assert not [line for line in server.logs() if line["level"] == "ERROR"]
