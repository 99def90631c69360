"""The people in an avatar's footage, and giving them lines, over HTTP."""

import base64
import io
import tarfile

import PIL.Image

from tests.dub.make_old_surveys import ARCHIVES
from tests.service.processes import problem

WAIT = {"Prefer": "wait=200"}
SUBTITLES = "WEBVTT\n\n00:00.000 --> 00:00.900\n<v Ann>Hi."


def test_an_avatars_people_are_listed_and_take_lines_by_number(start, media, tmp_path):
    with tarfile.open(ARCHIVES / "format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    server = start()
    client = server.ready()
    avatar = client.send_form("/v1/avatars", WAIT, video=tmp_path / "cut.mp4").json()
    people = client.get(f"/v1/avatars/{avatar['id']}/people").raise_for_status().json()["data"]
    assert [(person["face"], person["box"][0] > 160) for person in people] == [(0, False), (1, True)]
    jpeg = base64.b64decode(people[1]["portrait"].removeprefix("data:image/jpeg;base64,"))
    assert PIL.Image.open(io.BytesIO(jpeg)).size == (160, 160)

    portrait = client.get(f"/v1/avatars/{avatar['id']}/portrait").raise_for_status().content
    [speaker] = [person for person in people if person["main_speaker"]]
    assert speaker["portrait"].endswith(base64.b64encode(portrait).decode())

    request = {"avatar": avatar["id"], "text": SUBTITLES, "keep_music": False}
    job = client.succeeded(client.submit(**request, speaker="Ann=1"), tmp_path)
    assert job["result"]["speakers"] == [{"name": "Ann", "face": 1, "lines": [0]}]
    # A request cannot name a file, and cannot tell from the answer whether there is one.
    answers = [
        client.send_form(**request, speaker=f"Ann={path}") for path in (media.image, tmp_path / "no.jpg")
    ]
    [refusal] = {problem(answer, 422, "bad_option") for answer in answers}
    assert "NAME=N" in refusal

    [survey] = server.data_dir.glob(f"files/*/{avatar['id']}/*.npz")
    survey.write_bytes((tmp_path / "cut.npz").read_bytes())  # Release 0.2.0 saved only the speaker.
    assert client.get(f"/v1/avatars/{avatar['id']}/people").json()["data"] == people
    problem(client.get(f"/v1/avatars/{avatar['id']}/portrait"), 404, "no_portrait")

    photo = client.send_form("/v1/avatars", WAIT, image=media.image).json()
    problem(client.get(f"/v1/avatars/{photo['id']}/people"), 409, "not_footage")
