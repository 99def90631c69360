"""Dubs and avatars over HTTP."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from talkface.app.defaults import Defaults
from talkface.app.jobs.job import AVATAR_DELETED
from talkface.app.kinds import DUB
from tests.cli.command import until
from tests.footage import pixels, write_footage
from tests.media import make
from tests.service.processes import problem
from training.faces import dlib_resnet

ANN, BO = "ann-0123456789abcdef", "bo-0123456789abcdef"
WAIT = {"Prefer": "wait=200"}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    return SimpleNamespace(
        one=write_footage(folder / "one.mp4", blank_frames=3),
        two=write_footage(folder / "two.mp4", people=2),
        wall=make.video(folder / "wall.mp4", [np.zeros((64, 64, 3), np.uint8)] * 3),
        recognizer=dlib_resnet.write(folder / "dlib"),
    )


@pytest.fixture(scope="module")
def server(start_for_module, clips):
    return start_for_module(api_keys=f"{ANN},{BO}", max_avatars=2, recognizer=clips.recognizer)


@pytest.fixture
def client(server):
    client = server.ready(key=ANN)
    yield client
    for avatar in client.get("/v1/avatars").json()["data"]:
        client.delete(url(avatar)).raise_for_status()


def url(avatar):
    return f"/v1/avatars/{avatar['id']}"


def add_avatar(client, headers=WAIT, **fields):
    return client.send_form("/v1/avatars", headers, **fields).raise_for_status().json()


def frames_of(client, job, folder):
    client.succeeded(job, folder)
    return pixels(folder / f"{job['id']}.mp4")


def test_footage_is_dubbed_with_progress(server, client, clips, media, tmp_path):
    video_url = "data:video/mp4;base64," + base64.b64encode(clips.one.read_bytes()).decode()
    job = client.submit(video_url=video_url, audio=media.medium["audio"], keep_sound=True, length="video")
    with client.stream("GET", f"/v1/videos/{job['id']}/events") as stream:
        seen = [json.loads(line[5:])["progress"] for line in stream.iter_lines() if line.startswith("data:")]
    assert seen == sorted(seen) and seen[-1] == 1
    job = client.succeeded(job, tmp_path)
    assert (job["kind"], job["options"]) == ("dub", {"keep_sound": True, "length": "video"})
    assert (job["result"]["frames"], job["result"]["unchanged"]) == (15, [[1, 1.25]])
    until(lambda: len(server.files(job)) == 1)


def test_what_cannot_be_honoured_is_refused(client, clips, media):
    good = {"video": clips.one, "audio": media.speech}
    for fields, code, words in (
        ({"image": media.image}, "bad_option", "image or video, not both"),
        ({"driving_video": media.driver}, "bad_option", "video or driving_video, not both"),
        ({"fps": 10}, "bad_option", "fps is not an option of dub"),
        ({"engine": "vexpress"}, "bad_option", "cannot dub"),
        ({"recognizer": clips.recognizer.name}, "bad_option", "chosen by each worker"),
        ({"survey": "a.npz"}, "bad_option", "survey"),
        ({"person": media.image, "face": 1}, "bad_option", "not both"),
        ({"person": media.wall}, "no_face", "wall.png"),
        ({"video": media.speech}, "unreadable_file", "brief.wav"),
    ):
        assert words in problem(client.send_form(**good | fields), 422, code)
    job = client.ended(client.submit(**good | {"video": clips.wall, "face": 0}))
    assert (job["error"]["code"], job["tries"]) == ("no_face", 1) and "wall.mp4" in job["error"]["message"]


def test_subtitles_are_said_within_a_range_of_footage_that_shows_nobody(client, tmp_path):
    slide = make.video(tmp_path / "slide.mp4", [np.zeros((64, 64, 3), np.uint8)] * 20, 10)
    (script := tmp_path / "a.vtt").write_text(
        "WEBVTT\n\n00:01.000 --> 00:01.500\nThis takes rather too long."
    )
    result = client.succeeded(client.submit(video=slide, script=script, start=1, end="0:01.5"), tmp_path)[
        "result"
    ]
    assert result["sound_only"] and result["seconds"] == pytest.approx(2 + result["slowed_seconds"])
    assert [(line["spoken_start"], line["remedy"]) for line in result["unfitted"]] == [(1, "slowed")]


def test_the_options_are_published(client):
    offered = client.get("/v1/capabilities").json()
    schema = client.get("/openapi.json").json()["components"]["schemas"]["DubOptions"]
    names = {"engine", "face", "length", "keep_sound"}
    assert names <= set(offered["dub_options"]["properties"]) == set(schema["properties"])
    assert not {"device", "recognizer"} & set(schema["properties"])
    assert offered["max_avatars"] == 2


def test_a_dub_takes_only_the_defaults_that_suit_it(monkeypatch):
    for name, value in {"ENGINE": "vexpress", "FPS": "10", "FACE": "1", "LENGTH": "audio"}.items():
        monkeypatch.setenv(f"TALKFACE_{name}", value)
    chosen = Defaults().video_of(DUB, {}, ["video", "audio", "person"])
    assert chosen.model_dump(exclude_unset=True) == {"length": "audio"}


def test_an_avatar_of_footage_speaks_as_its_files_would(server, client, clips, media, tmp_path):
    files = {"video": clips.two, "person": media.image}
    avatar = add_avatar(client, **files)
    assert (avatar["status"], avatar["kind"], avatar["expires_at"]) == ("ready", "dub", None)
    assert avatar["result"]["people"] == 2
    named = frames_of(client, client.submit(avatar=avatar["id"], audio=media.speech), tmp_path)
    np.testing.assert_array_equal(
        named, frames_of(client, client.submit(**files, audio=media.speech), tmp_path)
    )
    assert (
        named != frames_of(client, client.submit(video=clips.two, audio=media.speech, face=0), tmp_path)
    ).any()

    # That the survey is read, rather than made again, shows when it is damaged.
    [survey] = server.data_dir.glob(f"files/*/{avatar['id']}/*.npz")
    survey.write_bytes(b"")
    assert (
        "damaged" in client.ended(client.submit(avatar=avatar["id"], audio=media.speech))["error"]["message"]
    )


def test_an_avatar_of_a_photo_is_ready_at_once(client, media, tmp_path):
    response = client.send_form("/v1/avatars", {"Idempotency-Key": "a"}, image=media.pair, face=1)
    avatar = response.json()
    assert (response.status_code, response.headers["location"], avatar["status"]) == (
        201,
        url(avatar),
        "ready",
    )
    assert add_avatar(client, {"Idempotency-Key": "a"}, image=media.pair, face=1) == avatar
    job = client.succeeded(client.submit(avatar=avatar["id"], audio=media.speech, fps=5), tmp_path)
    assert (job["kind"], job["avatar"], job["result"]["face"]) == ("animate", avatar["id"], 1)
    for fields in ({"face": 0}, {"image": media.image}, {"length": "audio"}, {"audio": media.wall}):
        assert client.send_form(**{"avatar": avatar["id"], "audio": media.speech} | fields).status_code == 422
    problem(client.send_form("/v1/avatars", image=media.wall), 422, "no_face")


def test_avatars_belong_to_a_key_and_are_limited(server, client, media):
    first, second = (add_avatar(client, image=media.image) for _ in range(2))
    assert "2 avatars" in problem(client.send_form("/v1/avatars", image=media.image), 409, "too_many_avatars")
    page = client.get("/v1/avatars?limit=1").json()
    assert page["data"] + client.get(f"/v1/avatars?after={page['next']}").json()["data"] == [second, first]
    assert first["id"] not in client.get("/v1/videos").text
    other = server.client(BO)
    for response in (
        other.get(url(first)),
        other.delete(url(first)),
        other.send_form(avatar=first["id"], audio=media.speech),
        client.get(f"/v1/videos/{first['id']}/content"),
    ):
        problem(response, 404, "not_found")
    own = add_avatar(other, image=media.image)
    assert other.get("/v1/avatars").json()["data"] == [own]
    client.delete(url(first)).raise_for_status()
    add_avatar(client, image=media.image)


def test_deleting_an_avatar_fails_its_unfinished_jobs_and_leaves_no_file(server, client, clips, media):
    photo = add_avatar(client, image=media.image)
    running = client.submit(avatar=photo["id"], audio=media.endless["audio"], fps=120)
    client.rendering(running)
    footage = add_avatar(client, {}, video=clips.one)
    assert footage["status"] == "preparing"
    waiting = client.submit(avatar=footage["id"], audio=media.speech)
    for avatar, job in ((footage, waiting), (photo, running)):
        assert server.files(avatar)
        assert client.delete(url(avatar)).status_code == 204
        assert client.job(job)["error"] == AVATAR_DELETED.model_dump()
        assert not server.files(avatar)
        problem(client.post(f"/v1/videos/{job['id']}/retry"), 404, "not_found")
    until(lambda: not list(server.data_dir.glob("nodes/*/scratch/**/sent-*")))


def test_footage_without_a_face_fails_the_avatar_and_its_jobs(client, clips, media):
    blocker = client.submit(**media.endless)
    avatar = add_avatar(client, {}, video=clips.wall)
    job = client.submit(avatar=avatar["id"], audio=media.speech)
    client.delete(f"/v1/videos/{blocker['id']}")
    assert client.ended(job)["error"]["code"] == "avatar_failed"
    assert client.get(url(avatar)).json()["error"]["code"] == "no_face"
    assert "wall.mp4" in problem(
        client.send_form(avatar=avatar["id"], audio=media.speech), 409, "avatar_failed"
    )


def test_an_avatar_outlives_its_processes_on_postgres_and_s3(start, postgres, s3, clips, media, tmp_path):
    shared = {"database_url": postgres.new_database(), "storage": "s3://videos/jobs", "env": s3.env}
    first = start(max_avatars=2, **shared)
    avatar = add_avatar(first.ready(), video=clips.one)
    with ThreadPoolExecutor(4) as pool:
        twins = pool.map(lambda _: first.client().send_form("/v1/avatars", image=media.image), range(4))
    assert sorted(response.status_code for response in twins) == [201, 409, 409, 409]
    first.stop()

    client = start(retention_days=1, **shared).ready()
    assert client.get(url(avatar)).json() == avatar
    job = client.succeeded(client.submit(avatar=avatar["id"], audio=media.speech), tmp_path)
    assert job["result"]["unchanged"] == avatar["result"]["unchanged"] == [[1, 1.25]]
    assert len(s3.keys(f"jobs/{avatar['id']}/")) == 2
    client.delete(url(avatar)).raise_for_status()
    assert not s3.keys(f"jobs/{avatar['id']}/")
