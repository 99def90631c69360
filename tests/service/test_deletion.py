"""Deleted means gone, and what is kept is private."""

import random
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from talkface.app.jobs.housekeeping import Housekeeper
from talkface.app.jobs.job import Failure
from talkface.app.jobs.persistence.database import jobs
from talkface.app.jobs.worker_registry import WorkerRegistry
from tests.cli.command import has_ended, until
from tests.service.stores import create, open_store


def stored_bytes(folder):
    """Read by another process, since closing the database's file would drop this process's locks on it."""
    script = "import sys, pathlib\nfor p in pathlib.Path(sys.argv[1]).glob('jobs.*'): print(p.read_bytes())"
    return subprocess.check_output([sys.executable, "-c", script, folder])


def scratch_files(data):
    return [path for path in data.glob("nodes/*/*/**/*") if path.is_file()]


def test_a_deleted_job_is_not_in_the_database_or_a_killed_workers_folder(start, media, site):
    server = start(worker=False, allowed_networks="127.0.0.0/8")
    client = server.client()
    worker = start("worker", data_dir=server.data_dir)
    named = {
        "image": ("private-name.jpg", media.image.read_bytes()),
        "webhook_url": site.add("/private-hook"),
    }
    job = client.rendering(client.submit(**media.endless | named))
    assert b"private-name" in stored_bytes(server.data_dir) and scratch_files(server.data_dir)
    renderer = worker.renderer()
    worker.kill()
    until(lambda: has_ended(renderer))
    assert client.delete(f"/v1/videos/{job['id']}").status_code == 204
    assert not scratch_files(server.data_dir) and not server.files(job)
    assert b"private-" not in stored_bytes(server.data_dir)


def test_a_killed_servers_uploads_are_swept_and_a_live_ones_are_not(start, media):
    settings = {"worker": False, "lease_seconds": 3, "allowed_networks": "127.0.0.0/8"}
    live = start(**settings)
    clients = [live.client(), (killed := start(data_dir=live.data_dir, **settings)).client()]

    def photos():
        return sorted(path.relative_to(live.data_dir).parts[1] for path in live.data_dir.rglob("sent-image*"))

    # Each server has the photo, and waits for the sound from a site that never answers.
    with ThreadPoolExecutor() as pool, socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/speech.wav"
        for client in clients:
            pool.submit(client.send_form, image=media.image, audio_url=url)
        until(lambda: photos() == ["0", "1"])
        killed.kill()
        until(lambda: "1" not in photos())
        assert photos() == ["0"]


def test_no_deleted_row_can_be_read_from_the_file(tmp_path, media):
    """Moving rows between pages leaves copies that SQLite's secure_delete misses."""
    store, chance = open_store(tmp_path), random.Random(0)
    row = {"owner": "", "status": "failed", "engine": "lite", "fingerprint": ""}
    kept, deleted = [], []
    with store.database.begin() as connection:
        for number in range(2000):
            kept.append(id := f"{number:06}")
            name = f"name-{id}" + "x" * chance.randrange(200)
            connection.execute(jobs.insert(), row | {"id": id, "inputs": {"image": name}})
            grown = jobs.update().where(jobs.c.id == chance.choice(kept[-30:]))
            connection.execute(grown.values(stage="x" * chance.randrange(300)))
            if number % 2:
                deleted.append(kept.pop(chance.randrange(len(kept))))
                connection.execute(jobs.delete().where(jobs.c.id == deleted[-1]))
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as backup:  # a reader keeps the log
        backup.execute("BEGIN").execute("SELECT * FROM talkface_jobs").fetchone()
        store.delete(kept.pop())
    Housekeeper(store, WorkerRegistry(store.database), "node").clean_up()
    assert set(re.findall(r"name-(\d{6})", stored_bytes(tmp_path).decode())) == set(kept)


def test_a_video_stored_after_its_job_was_deleted_is_swept(tmp_path, media, monkeypatch):
    store = open_store(tmp_path)
    job = create(store, media)
    job = store.start_try(job.id, job.workflow, "node")
    store.cancel(job)
    store.delete(job.id)
    store.storage.put(job.id, job.video, shutil.copy(media.driver, tmp_path))  # and then its worker is killed
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    Housekeeper(store, WorkerRegistry(store.database), "node").clean_up()
    assert not list(tmp_path.glob("files/*/*"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_nothing_in_an_existing_open_folder_can_be_read_by_others(start, media, tmp_path):
    for folder in ("files", "nodes"):
        (tmp_path / folder).mkdir(0o755)
    for _ in ("new", "as an earlier release left it"):
        server = start(data_dir=tmp_path, worker=False)
        server.client().submit(**media.brief)
        private = [*tmp_path.glob("jobs.*"), *tmp_path.glob("files/*/*"), tmp_path / "nodes"]
        assert len(private) >= 5 and not [path for path in private if path.stat().st_mode & 0o007]
        server.kill()
        for path in tmp_path.glob("jobs.*"):
            path.chmod(0o644)


def test_a_lower_retention_applies_to_ended_jobs_but_the_default_does_not(start, media, tmp_path):
    store = open_store(tmp_path, retention_days=30)
    old, recent, waiting = (create(store, media) for _ in range(3))
    for job in (old, recent):
        store.fail(store.start_try(job.id, job.workflow, "node"), Failure(code="", message=""))
    with store.database.begin() as connection:
        earlier = {name: jobs.c[name] - 10 * 86400 for name in ("finished_at", "expires_at")}
        connection.execute(jobs.update().where(jobs.c.id == old.id).values(earlier))

    def kept_for(client, job):
        job = client.job({"id": job.id})
        return datetime.fromisoformat(job["expires_at"]) - datetime.fromisoformat(job["finished_at"])

    assert kept_for(start(data_dir=tmp_path, worker=False).client(), old) == timedelta(days=30)
    server = start(data_dir=tmp_path, worker=False, retention_days=2)
    assert kept_for(server.client(), recent) == timedelta(days=2)
    until(lambda: store.get(old.id) is None and not server.files({"id": old.id}))
    assert store.get(waiting.id).expires_at is None
