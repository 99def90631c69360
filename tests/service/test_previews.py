"""What a form asks before it makes a job. The page's tests compare previews with real videos."""

import base64
import io

import cv2
import numpy as np
import PIL.Image
import pytest

from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.media.image.io import read_image, write_image
from tests.media import make
from tests.service.processes import problem

FILE, FRAME = "/v1/previews/file", "/v1/previews/frame"
ANN, BO = "ann-0123456789abcdef", "bo-0123456789abcdef"


@pytest.fixture(scope="module")
def server(start_for_module):
    return start_for_module(worker=False, api_keys=f"{ANN},{BO}")


@pytest.fixture
def client(server):
    return server.client(ANN)


def decode(uri):
    return np.array(PIL.Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))), int)


def picture(answer):
    return decode(answer.raise_for_status().json()["picture"])


def test_a_file_is_named_by_the_field_that_takes_it(client, media, tmp_path):
    np.save(keypoints := tmp_path / "moves.npy", np.tile([[200, 200], [300, 200], [250, 260]], (60, 1, 1)))
    for sent, found in [
        ({"speaker": ("a.mp4", media.pair.read_bytes())}, {"field": "image", "size": [420, 246]}),
        ({"speaker": media.driver}, {"field": "video", "has_sound": True, "size": [210, 210]}),
        ({"motion": media.driver}, {"field": "driving_video", "has_sound": True}),
        ({"motion": keypoints}, {"field": "keypoints", "seconds": 2}),
        ({"script": ("a.txt", "café".encode("cp1252"))}, {"field": "script", "text": "café"}),
    ]:
        assert client.send_form(FILE, **sent).json().items() >= found.items()
    assert "Send one of" in problem(
        client.send_form(FILE, audio=media.speech, speaker=media.image), 422, "bad_input"
    )


@pytest.mark.parametrize(
    ("script", "speakers", "slides"),
    [
        ("# One\n![](a.png)\n\n**Bo:** Hi.\nANN: Yes.\n\nMore.\n\nAnn: No.", ["Bo", "ANN"], 1),
        ("Note: a lone label.\n\nGoodbye.", [], 0),
        ("Hello.\n\nFirst: one.\n\nSecond: two.", [], 0),
    ],
)
def test_a_script_is_outlined_by_its_speakers_and_pictures(client, script, speakers, slides):
    found = client.send_form(FILE, presentation=("a.md", script.encode())).json()
    assert found == {"field": "presentation", "source": "markdown", "speakers": speakers, "slides": slides}


def test_a_presentations_other_files_are_told_apart(client, media, examples):
    deck, pdf = examples / "moon.pptx", examples / "moon.pdf"
    found = client.send_form(FILE, presentation=deck).json()
    assert (
        found["source"] == "deck" and found["slides"] == client.send_form(FILE, slides=pdf).json()["slides"]
    )
    assert client.send_form(FILE, presentation=media.speech).json()["source"] == "recording"
    assert "a PDF has no script" in problem(client.send_form(FILE, presentation=pdf), 422, "unreadable_file")
    problem(client.send_form(FILE, slides=deck), 422, "unreadable_file")


def test_an_avatar_has_a_name_and_a_portrait_that_only_its_key_can_reach(server, client, media):
    avatar = client.send_form("/v1/avatars", image=media.pair, face=1, name=" Zoë ").json()
    path = f"/v1/avatars/{avatar['id']}"
    assert avatar["name"] == "Zoë"
    client.send_form(path, method="PATCH", name="Eileen").raise_for_status()
    problem(client.send_form(path, method="PATCH", name="two\nlines"), 422, "bad_input")
    problem(server.client(BO).send_form(path, method="PATCH", name="Bo's"), 404, "not_found")
    problem(server.client(BO).get(f"{path}/portrait"), 404, "not_found")
    problem(client.send_form("/v1/transcripts", avatar=avatar["id"]), 409, "not_footage")
    assert client.get(path).json() == avatar | {"name": "Eileen"}
    heads = client.send_form(FILE, speaker=media.pair).json()["heads"]
    portrait = np.array(PIL.Image.open(io.BytesIO(client.get(f"{path}/portrait").content)), int)
    assert [np.abs(decode(head) - portrait).mean() < 6 for head in heads] == [False, True]


def test_a_server_without_a_worker_vouches_for_no_engine_and_refuses_no_model(client):
    def ask(query):
        return client.get(f"/v1/availability?{query}")

    assert "No worker" in ask("need=engine&name=lite").json()["reason"]
    assert ask("need=recognition").json() == {"available": True, "reason": None}
    assert "needs a name" in problem(ask("need=voice"), 422, "bad_option")


def test_footage_stands_for_itself_by_its_first_face(client, media, tmp_path):
    face = read_image(media.image)
    late = make.video(tmp_path / "late.mp4", [face * 0] * 4 + [face] * 4, fps=4)
    for route, field in ((FILE, "speaker"), (FRAME, "video")):
        assert np.abs(picture(client.send_form(route, **{field: late})) - face).mean() < 6
    refused = client.send_form(FILE, speaker=make.video(tmp_path / "dark.mp4", [face * 0] * 4))
    assert "dark.mp4" in problem(refused, 422, "no_face") and refused.json()["field"] == "speaker"


def test_footage_is_placed_by_the_chosen_face(client, tmp_path):
    head = read_image(make.PORTRAIT)[:256, 100:356]
    stacked = np.vstack([cv2.resize(head, (384, 384))[:, 64:320], head])  # the smaller face is below
    write_image(path := tmp_path / "frame.png", stacked)
    first, second = (
        client.send_form(FRAME, video=path, face=face, background="white", size="640x360") for face in (0, 1)
    )
    assert [len(find_faces(picture(each).astype(np.uint8))) for each in (first, second)] == [1, 2]


def test_a_preview_is_small_gives_the_real_size_and_shows_where_captions_go(client, media):
    plain, captioned = (
        client.send_form(FRAME, image=media.image, size="1920x1080", burn_captions=burn)
        for burn in (False, True)
    )
    assert (plain.json()["size"], picture(plain).shape) == ([1920, 1080], (540, 960, 3))
    rows = np.flatnonzero((np.abs(picture(plain) - picture(captioned)) > 40).any((1, 2)))
    assert 450 < rows.min() < rows.max() < 540


def test_an_avatar_is_shown_only_to_its_key(server, client, media):
    avatar = client.send_form("/v1/avatars", image=media.pair, face=1).json()["id"]
    for route in (FILE, FRAME):
        assert picture(client.send_form(route, avatar=avatar)).shape == (246, 420, 3)
        problem(server.client(BO).send_form(route, avatar=avatar), 404, "not_found")
    assert "not both" in problem(client.send_form(FRAME, avatar=avatar, face=0), 422, "bad_option")


def test_a_refusal_names_the_option_at_fault(client, media):
    found = client.send_form(**media.brief, size="big").json()
    assert (found["field"], found["reason"]) == ("size", "it must look like 1280x720")
    assert "field" not in client.get("/v1/videos/0").json()
