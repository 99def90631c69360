"""The data of a withdrawn key is reported, and `talkface keys` erases it or hands it over."""

import hashlib

import pytest

from talkface.app.jobs import owners
from talkface.pipelines.errors import WrongRecognizerError
from talkface.pipelines.identity.store import galleries
from tests.cli.command import talkface, until
from tests.faces.conftest import dlib  # noqa: F401
from tests.service.stores import create, open_store

OLD, GONE, NEW = (name + "-0123456789abcdef" for name in ("old", "gone", "new"))


def id_of(key):
    return hashlib.sha256(key.encode()).hexdigest()[:12]


def listed(client, path, field="id"):
    return {each[field] for each in client.get(path).json()["data"]}


@pytest.mark.parametrize("backend", ["sqlite", "postgres"])
def test_withdrawn_keys_are_reported_erased_and_handed_over(start, request, media, dlib, tmp_path, backend):  # noqa: F811
    place = {"data_dir": tmp_path / "data"}
    if backend == "postgres":
        database_url = request.getfixturevalue("postgres").new_database()
        place |= {"database_url": database_url, "storage": tmp_path / "files"}
    server = start(api_keys=f"{OLD},{GONE},{NEW}", recognizer=dlib, worker=False, **place)
    avatars, jobs = {}, {}
    for key, names in {OLD: ["Ann", "Bo"], GONE: ["Zebediah"], NEW: ["Ann"]}.items():
        client, once = server.client(key), {"Idempotency-Key": "the same for each key"}
        avatars[key] = client.send_form("/v1/avatars", once, image=media.image).json()["id"]
        jobs[key] = client.submit(avatar=avatars[key], audio=media.speech, headers=once)["id"]
        for name in names:
            photo = {"image": media.pair, "face": 0} if name == "Bo" else {"image": media.image}
            client.send_form("/v1/people", name=name, **photo).raise_for_status()
    assert not server.logs("data of a withdrawn key")
    server.stop()
    server.settings["api_keys"] = NEW
    server.start()
    client = server.client(NEW)

    def recognised():
        faces = client.send_form("/v1/faces/identify", image=media.pair).json()["faces"]
        return [face["name"] for face in faces]

    def keys(*arguments, answer="", **changes):
        settings = place | {"api_keys": NEW} | changes
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        return talkface("keys", *arguments, *flags, input=answer)

    reports = server.logs("data of a withdrawn key")
    counts = {line["key_id"]: (line["avatars"], line["jobs"], line["people"]) for line in reports}
    assert counts == {id_of(OLD): (1, 1, 2), id_of(GONE): (1, 1, 1)}
    assert f"{id_of(OLD)} (not in TALKFACE_API_KEYS): avatars: 1, jobs: 1, people: 2" in keys("list").stdout
    assert recognised() == [None, "Ann"]

    assert keys("transfer", id_of(OLD), "--to", id_of(GONE)).returncode == 2
    assert keys("transfer", id_of(OLD), "--to", id_of(NEW)).returncode == 0
    assert listed(client, "/v1/avatars") == {avatars[OLD], avatars[NEW]}
    assert listed(client, "/v1/videos") == {jobs[OLD], jobs[NEW]}
    assert recognised() == ["Bo", "Ann"]
    client.delete(f"/v1/avatars/{avatars[OLD]}").raise_for_status()

    def files(key):
        return [path for id in (avatars[key], jobs[key]) for path in tmp_path.glob(f"**/{id}/*")]

    assert keys("erase", id_of(GONE), answer="n\n").returncode == 1
    assert len(files(GONE)) == 2
    # If the command is given the wrong storage, the server deletes the files.
    wrong = {"storage": tmp_path / "elsewhere"} if backend == "postgres" else {}
    assert keys("erase", id_of(GONE), "--yes", **wrong).returncode == 0
    until(lambda: not files(GONE))
    assert len(files(NEW)) == 2
    assert not any(b"Zebediah" in path.read_bytes() for path in server.data_dir.glob("jobs.sqlite*"))
    [line] = keys("list").stdout.splitlines()
    assert line == f"{id_of(NEW)} (key 1 of TALKFACE_API_KEYS): avatars: 1, jobs: 2, people: 2"


def test_nothing_moves_between_galleries_of_different_recognisers(media, tmp_path):
    store = open_store(tmp_path)
    job = create(store, media, owner="old")
    rows = [
        {"owner": name, "recognizer": name, "recognizer_digest": name, "revision": ""}
        for name in ("old", "new")
    ]
    with store.database.begin() as connection:
        connection.execute(galleries.insert(), rows)
    with pytest.raises(WrongRecognizerError):
        owners.transfer(store.database, "old", "new")
    assert store.get(job.id).owner == "old"


def test_a_prediction_is_still_found_by_its_id_unless_the_new_key_has_used_that(media, tmp_path):
    store = open_store(tmp_path)
    made = {
        (owner, id): create(store, media, owner=owner, prediction_id=id, idempotency_key=f"cog:{id}").id
        for owner, id in (("", "a"), ("", "b"), ("new", "b"))
    }
    owners.transfer(store.database, "", "new")
    assert [store.with_key("new", f"cog:{id}").id for id in "ab"] == [made["", "a"], made["new", "b"]]
    assert owners.stored_data(store.database) == {"new": owners.StoredData(jobs=3)}
