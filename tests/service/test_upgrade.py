"""Data that earlier releases stored opens whole. `make_old_data.py` made it."""

import json
import re
import tarfile
from types import SimpleNamespace

import numpy as np
import psycopg
import pytest
import sqlalchemy as sa
from standardwebhooks import Webhook

from talkface.app.jobs.persistence import database
from talkface.app.jobs.persistence.database import FORMAT, DatabaseError, installation, jobs, nodes
from tests.cli.command import until
from tests.faces.conftest import dlib  # noqa: F401
from tests.footage import pixels
from tests.service.make_old_data import ARCHIVES, KEYS, SETTINGS, repeatable_request
from tests.service.stores import open_store


def archive_name(path):
    return path.name.partition(".")[0]


@pytest.fixture(params=sorted(ARCHIVES.iterdir()), ids=archive_name)
def old(request, tmp_path):
    """Unpacks an archive, and makes it look as if much time had passed, whatever the clock says."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="tar")
    data, settings, url, schema = tmp_path / "data", {}, f"sqlite:///{tmp_path}/data/jobs.sqlite", ""
    if (dump := tmp_path / "dump.sql").exists():
        settings = {"database_url": request.getfixturevalue("postgres").new_database()}
        url, schema = settings["database_url"].replace("postgresql:", "postgresql+psycopg:"), "dbos."
        with psycopg.connect(settings["database_url"]) as connection:
            connection.execute(re.sub(r"(?m)^\\.*", "", dump.read_text()))  # This drops psql's own commands.

    def execute(statement):
        with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
            result = connection.execute(statement)
            return result.all() if result.returns_rows else None

    execute(nodes.update().values(alive_until=1))
    execute(sa.text(f"UPDATE {schema}workflow_status SET delay_until_epoch_ms = 1 WHERE status = 'DELAYED'"))
    answers = {"avatars": {}} | json.loads((tmp_path / "answers.json").read_text())
    return SimpleNamespace(data=data, settings=settings, execute=execute, **answers)


def tables(engine):
    inspector = sa.inspect(engine)
    return {
        table: (
            {c["name"]: (str(c["type"]), c["nullable"]) for c in inspector.get_columns(table)},
            {index["name"]: index["column_names"] for index in inspector.get_indexes(table)},
        )
        for table in inspector.get_table_names()
        if table.startswith("talkface")
    }


def test_old_jobs_are_kept_run_and_announced(old, start, site, tmp_path):
    old.execute(jobs.update().where(jobs.c.webhook_url.is_not(None)).values(webhook_url=site.add("/hook")))
    server = start(data_dir=old.data, lease_seconds=5, **old.settings, **SETTINGS)
    clients = {name: server.client(key) for name, key in KEYS.items()}
    for name, (key, before) in old.jobs.items():
        client = clients[key]
        now = client.job(before) if name == "canceled" else client.succeeded(before, tmp_path)
        assert now["kind"] == "animate"
        if before["finished_at"]:
            assert before.items() <= now.items()
        else:
            assert (now["tries"], now["result"]["seed"]) == (before["tries"] + 1, 7)

    until(lambda: len(site.requests) == 2)
    sent = {json.loads(body)["id"]: (body, headers) for _, headers, body in site.requests}
    for key, job in (old.jobs["unannounced"], old.jobs["waiting"]):
        assert Webhook(old.secrets[key]).verify(*sent[job["id"]])["status"] == "succeeded"
    assert sent[old.jobs["unannounced"][1]["id"]][1]["webhook-id"] == old.webhook_id

    repeat = clients["first"].send_form(**repeatable_request(tmp_path), headers={"Idempotency-Key": "once"})
    assert repeat.json()["id"] == old.jobs["succeeded"][1]["id"]
    avatar_ids = {avatar["id"] for avatar in old.avatars.values()}  # Only avatars keep what was sent.
    until(lambda: {path.parent.name for path in old.data.rglob("sent-*")} == avatar_ids)


@pytest.mark.parametrize("old", sorted(ARCHIVES.glob("format_4_*")), ids=archive_name, indirect=True)
def test_old_avatars_speak_as_before_and_the_gallery_knows_its_people(old, start, site, tmp_path, dlib):  # noqa: F811
    old.execute(jobs.update().where(jobs.c.webhook_url.is_not(None)).values(webhook_url=site.add("/hook")))
    client = start(data_dir=old.data, recognizer=dlib, **old.settings, **SETTINGS).client(KEYS["first"])

    def frames_of(job):
        client.succeeded(job, tmp_path)
        return pixels(tmp_path / f"{job['id']}.mp4").astype(int)

    for name, avatar in old.avatars.items():
        now = client.get(f"/v1/avatars/{avatar['id']}").raise_for_status().json()
        assert avatar.items() <= now.items() and now["name"] is None
        renamed = client.send_form(f"/v1/avatars/{avatar['id']}", method="PATCH", name=name).json()
        assert renamed == now | {"name": name}
        finished = old.finished_avatar_jobs[name]
        assert finished.items() <= client.job(finished).items()
        assert frames_of(old.queued_avatar_jobs[name]).shape == frames_of(finished).shape

    # The speaker is the person on the right, and only their face changes.
    [video] = old.data.glob(f"files/*/{old.avatars['footage']['id']}/*.mp4")
    change = np.abs(frames_of(old.queued_avatar_jobs["footage"]) - pixels(video))
    left, right = np.split(change, 2, axis=2)
    assert left.max() < 30 < right.max()
    job = client.submit(
        avatar=old.avatars["footage"]["id"], audio=tmp_path / "speech.wav", background="green"
    )
    assert frames_of(job)[0, 5, 5].tolist() == pytest.approx((0, 128, 0), abs=4)

    assert client.get("/v1/people").json()["data"] == old.people
    identified = client.send_form("/v1/faces/identify", image=tmp_path / "face.jpg").json()
    assert [face["name"] for face in identified["faces"]] == ["Eileen"]


@pytest.mark.parametrize("old", sorted(ARCHIVES.glob("format_1_*")), ids=archive_name, indirect=True)
def test_an_upgrade_waits_for_old_processes_is_whole_or_nothing_and_equals_a_new_database(
    old, request, tmp_path, monkeypatch
):
    def upgrade():
        return open_store(old.data, **old.settings).database

    def state():
        return old.execute(sa.text("SELECT * FROM talkface_installation, talkface_jobs ORDER BY id"))

    before = state()
    old.execute(nodes.update().values(alive_until=1e12))
    with pytest.raises(DatabaseError, match="earlier talkface still uses it: host-"):
        upgrade()
    old.execute(nodes.update().values(alive_until=1))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setitem(database.UPGRADES, FORMAT, lambda _: 1 / 0)
        upgrade()
    assert state() == before

    new = {name: request.getfixturevalue("postgres").new_database() for name in old.settings}
    assert tables(upgrade()) == tables(open_store(tmp_path / "new", **new).database)
    assert old.execute(sa.select(installation.c.format)) == [(FORMAT,)]


def test_a_later_format_needs_only_its_declarations_and_is_then_refused(tmp_path, monkeypatch):
    open_store(tmp_path)
    later = sa.MetaData()
    for table in database.metadata.tables.values():
        table.to_metadata(later)
    later.tables[jobs.name].append_column(sa.Column("later", sa.Text, index=True))
    sa.Table("talkface_later", later, sa.Column("id", sa.Text, primary_key=True))
    with monkeypatch.context() as patch:
        patch.setattr(database, "metadata", later)
        patch.setattr(database, "FORMAT", FORMAT + 1)
        patch.setitem(database.UPGRADES, FORMAT + 1, None)
        found = tables(open_store(tmp_path).database)
    assert "talkface_later" in found and ["later"] in found[jobs.name][1].values()
    with pytest.raises(DatabaseError, match="Upgrade this one"):
        open_store(tmp_path)
