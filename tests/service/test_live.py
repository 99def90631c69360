"""Live sessions over a real socket."""

import time
from contextlib import ExitStack
from io import BytesIO

import av
import numpy as np
import PIL.Image
import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from talkface.app.jobs.renderer import NICENESS
from talkface.pipelines.media.video.encode import AI_TAG
from tests.cli.command import until
from tests.footage import write_footage
from tests.media import make
from tests.service.live_client import Client
from tests.service.processes import problem
from training.clips.dataset import read_sound

ANN, BO = "ann-0123456789abcdef", "bo-0123456789abcdef"


@pytest.fixture(scope="module")
def server(start_for_module):
    return start_for_module(api_keys=f"{ANN},{BO}", max_live=3, max_live_per_key=2)


@pytest.fixture(scope="module")
def voice(examples):
    return (read_sound(examples / "speech.wav")[:16001] * 2**15).astype(np.int16)


@pytest.fixture
def book(server, media):
    def book(key=ANN, **fields):
        fields = fields if "avatar" in fields else {"image": media.image} | fields
        return server.client(key).send_form("/v1/live", **{"fps": 10} | fields)

    return book


def url(response):
    assert response.status_code == 201, response.text
    return response.json()["url"]


def refusal(address, **options):
    with pytest.raises(InvalidStatus) as caught, Client(address, **options):
        pass
    return caught.value.response.status_code


def test_sound_comes_back_whole_with_marked_h264(book, voice):
    with Client(url(book(seed=0))) as client:  # The seed sets how far the head moves.
        for chunk in np.array_split(voice, 7):
            client.socket.send(chunk.tobytes())
        client.send("end_turn")
        start, end = client.until("speech_started"), client.until("speech_ended")
        assert np.array_equal(client.sound(start["time"], end["time"]), np.pad(voice, (0, 1599)))
    assert len(client.events) == 2
    assert client.started["ai_generated"]
    assert client.frames[0].key and AI_TAG.encode() in client.frames[0].picture
    decoder = av.CodecContext.create("h264", "r")
    pictures = [decoder.decode(av.Packet(frame.picture))[0] for frame in client.frames]
    assert (pictures[0].width, pictures[0].height) == (client.started["width"], client.started["height"])
    first, *rest = (picture.to_ndarray(format="rgb24").astype(int) for picture in pictures)
    assert 1 < max(np.abs(first - other).mean() for other in rest) < 30


def test_an_interruption_is_answered_and_bad_messages_end_nothing(book, voice):
    with Client(url(book()) + "?codec=jpeg") as client:
        client.socket.send(np.tile(voice, 20).tobytes())
        client.until("speech_started")
        client.send("interrupt")
        cut = client.until("interrupted")["time"]
        assert not client.sound(cut, cut + 0.3).any()
        for message in (b"odd", "{", '{"type": "dance"}', '{"type": "text"}'):
            client.socket.send(message)
            assert client.until("error")["code"] == "bad_input"
        for _ in range(16):
            client.socket.send(np.tile(voice, 20).tobytes())
        assert client.until("error")["code"] == "limit_exceeded"
    assert PIL.Image.open(BytesIO(client.frames[0].picture)).info["comment"] == AI_TAG.encode()


def test_text_is_spoken(book):
    pytest.importorskip("piper")
    assert "no voice" in problem(book(voice="nobody"), 422, "bad_option")
    with Client(url(book(sample_rate=24000))) as client:
        client.send("text", text="...")
        assert client.until("error")["code"] == "bad_script"
        client.send("text", text="Hello. Goodbye.")
        client.send("end_turn")
        start, end = client.until("speech_started")["time"], client.until("speech_ended")["time"]
        sound = client.sound(start, end)
    assert 1 < np.count_nonzero(sound) / 24000 < 3
    assert sound.max() > 10000


def test_a_layouts_files_are_used_and_then_erased(server, book, media, tmp_path):
    avatar = server.client(ANN).send_form("/v1/avatars", image=media.image).json()["id"]
    colours = np.array([(200, 0, 0), (0, 0, 200)], np.uint8)
    video = make.video(tmp_path / "wall.mp4", [np.full((64, 128, 3), rgb) for rgb in colours.repeat(8, 0)])
    layout = {"size": "320x160", "shape": "circle", "position": "bottom-left"}
    for source in ({"image": media.image}, {"avatar": avatar}):
        with Client(
            url(book(**source, **layout, background=video, logo=media.wall)) + "?codec=jpeg"
        ) as client:
            client.until("frame", after=1)
        pictures = np.array([PIL.Image.open(BytesIO(frame.picture)) for frame in client.frames], int)
        assert pictures.shape[1:] == (160, 320, 3)
        assert all(np.abs(pictures[:, -4, -4] - rgb).max(1).min() < 20 for rgb in colours)
        assert (np.abs(pictures[0, :40, 240:] - (0, 128, 128)).max(2) < 40).any()  # the logo
    until(lambda: not list(server.data_dir.rglob("sent-background*")))
    assert "notes.txt" in problem(book(avatar=avatar, logo=("notes.txt", b"Hello.")), 422, "unreadable_file")
    assert "transparent" in problem(book(background="transparent"), 422, "bad_option")
    assert "1920" in problem(book(size="2048x2048"), 422, "bad_option")


def test_a_message_or_a_tag_sets_the_expression(book):
    pytest.importorskip("piper")

    def face_after(type, **fields):
        client.send(type, **fields)
        client.until("frame", after=client.frames[-1].time + 1.2)
        return np.asarray(PIL.Image.open(BytesIO(client.frames[-1].picture)))

    with Client(url(book(liveliness=0, expression="serious")) + "?codec=jpeg") as client:
        client.until("frame")
        serious, happy = face_after("end_turn"), face_after("expression", name="happy")
        assert not np.array_equal(serious, happy)
        assert np.array_equal(face_after("text", text="[serious]"), serious)
        client.send("text", text="Hi. [happy]")
        client.send("end_turn")
        client.until("speech_ended")
        assert np.array_equal(face_after("end_turn"), happy)
        client.send("expression", name="furious")
        assert "happy" in client.until("error")["detail"]


def test_a_slow_client_loses_pictures_and_keeps_its_sound(book, voice):
    with Client(url(book())) as client:
        client.socket.send(voice.tobytes())
        client.send("end_turn")
        time.sleep(1.5)
        start, end = client.until("speech_started")["time"], client.until("speech_ended")["time"]
        assert np.array_equal(client.sound(start, end)[: len(voice)], voice)
    assert np.diff([frame.time for frame in client.frames]).max() > 0.3


def test_places_are_limited_and_a_silent_client_frees_its_own(book):
    with ExitStack() as stack:
        silent, _ = (stack.enter_context(Client(url(book(fps=5)))) for _ in range(2))
        assert problem(refused := book(), 429, "too_many_sessions") and refused.headers["Retry-After"]
        stack.enter_context(Client(url(book(BO, fps=5))))
        assert problem(refused := book(BO), 503, "live_full") and refused.headers["Retry-After"]
        with pytest.raises(ConnectionClosed, match=r"1008.*No ack"):
            while True:
                silent.receive(ack=False)
        assert len(silent.frames) == 3
        with Client(url(until(lambda: (answer := book()).is_success and answer))):
            pass


def test_keys_sites_and_addresses_are_checked(server, book, media):
    problem(book("wrong"), 401, "unauthorized")
    problem(book(image=media.wall), 422, "no_face")
    problem(book(image=media.driver), 422, "unreadable_file")
    problem(book(fps=1000), 422, "bad_option")
    problem(book(avatar="0"), 404, "not_found")
    address = url(book())
    assert refusal(address, origin="https://elsewhere.example") == 403
    assert refusal(address + "?codec=gif") == 422
    assert refusal(server.url.replace("http", "ws") + "/static/api.js") == 404
    with Client(address, origin=server.url):
        assert refusal(address) == 404
    log = server.log_path.read_text()
    assert ANN not in address + log and address.rpartition("/")[2] not in log
    assert not [line for line in server.logs() if line["level"] == "ERROR"]


@pytest.mark.parametrize("field", ["image", "video"])
def test_an_avatar_speaks_for_its_owner_until_it_is_deleted(server, book, media, tmp_path, field):
    file = media.image if field == "image" else write_footage(tmp_path / "clip.mp4")
    owner = server.ready(key=ANN)
    avatar = owner.send_form("/v1/avatars", {"Prefer": "wait=200"}, **{field: file}).json()["id"]
    for _ in range(2):
        with Client(url(book(avatar=avatar, max_size=200))) as client:
            client.until("frame", after=0.2)
        assert client.started["width"] == 200
    assert psutil.Process(server.logs("worker ready")[-1]["pid"]).nice() >= NICENESS
    problem(book(BO, avatar=avatar), 404, "not_found")
    owner.delete(f"/v1/avatars/{avatar}").raise_for_status()
    problem(book(avatar=avatar, max_size=200), 404, "not_found")


def test_a_stop_closes_sessions_cleanly(server, book):
    with Client(url(book())) as client:
        client.until("frame")
        assert server.stop() == 0
        with pytest.raises(ConnectionClosed, match="1012"):
            while True:
                client.receive(ack=False)
    assert not [line for line in server.logs() if line["level"] == "ERROR"]
    server.start()
