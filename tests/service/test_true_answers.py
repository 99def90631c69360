"""Answers and webhooks stay true when a job or avatar fails, is retried or is deleted."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import sqlalchemy as sa

from tests.cli.command import until
from tests.footage import write_footage
from tests.media import make
from tests.service.processes import problem

WAIT = {"Prefer": "wait=200"}


@pytest.fixture(scope="module")
def server(start_for_module):
    return start_for_module(allowed_networks="127.0.0.0/8")


@pytest.fixture
def client(server):
    return server.ready()


@contextmanager
def worker_busy(client, media):
    blocker = client.submit(**media.endless)
    yield
    client.delete(f"/v1/videos/{blocker['id']}").raise_for_status()


def test_a_failed_avatar_is_not_answered_as_created(client, tmp_path):
    wall = make.video(tmp_path / "wall.mp4", [np.zeros((64, 64, 3), np.uint8)] * 3)
    for headers in (WAIT, {}):  # the second request is a repeat, which does not wait
        response = client.send_form("/v1/avatars", headers | {"Idempotency-Key": "wall"}, video=wall)
        assert "wall.mp4" in problem(response, 409, "avatar_failed")
        assert client.get(response.headers["location"]).json()["error"]["code"] == "no_face"


def test_a_wait_for_something_that_is_deleted_says_so(client, media, tmp_path):
    clip = write_footage(tmp_path / "clip.mp4")

    def answer_after_deletion(path, headers, **fields):
        before = client.get(path).json()["data"][:1]
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(client.send_form, path, headers, **fields)
            known = [each["id"] for each in before]
            [new] = until(lambda: [e for e in client.get(path).json()["data"][:1] if e["id"] not in known])
            client.delete(f"{path}/{new['id']}").raise_for_status()
        return waiting.result()

    with worker_busy(client, media):
        problem(answer_after_deletion("/v1/avatars", WAIT, video=clip), 404, "not_found")
        problem(answer_after_deletion("/v1/videos", {"Accept": "video/mp4"}, **media.brief), 409, "canceled")
        assert answer_after_deletion("/v1/videos", WAIT, **media.brief).json()["status"] == "canceled"


def test_a_repeat_returns_its_job_after_the_avatar_is_deleted(client, media, tmp_path):
    avatar = client.send_form("/v1/avatars", image=media.image).json()["id"]
    request = {"avatar": avatar, "audio": media.speech, "fps": 5, "headers": {"Idempotency-Key": "once"}}
    job = client.succeeded(client.submit(**request), tmp_path)
    client.delete(f"/v1/avatars/{avatar}").raise_for_status()
    repeat = client.send_form(**request)
    assert (repeat.status_code, repeat.json()) == (200, job)
    problem(client.send_form(**request | {"fps": 6}), 409, "idempotency_conflict")
    problem(client.send_form(**request | {"headers": {"Idempotency-Key": "new"}}), 404, "not_found")


def test_a_retry_withdraws_the_undelivered_webhook_of_the_failure(server, client, media, site):
    database = sa.create_engine(f"sqlite:///{server.data_dir}/jobs.sqlite", poolclass=sa.NullPool)

    def unfinished_deliveries():
        query = "SELECT status FROM workflow_status WHERE name = 'deliver' AND status != 'SUCCESS'"
        with database.connect() as connection:
            return connection.scalars(sa.text(query)).all()

    with worker_busy(client, media):
        hook = site.add("/hook", status=503, **{"Retry-After": "3600"})
        job = client.submit(**media.brief, fps=5, webhook_url=hook)
        [image] = server.data_dir.glob(f"files/*/{job['id']}/sent-image*")
        image.write_bytes(b"damaged")
    until(lambda: unfinished_deliveries() == ["DELAYED"])

    image.write_bytes(media.image.read_bytes())
    site.add("/hook")
    client.post(f"/v1/videos/{job['id']}/retry").raise_for_status()
    until(lambda: server.logs("webhook delivered"))
    with database.begin() as connection:  # the hour passes
        connection.execute(
            sa.text("UPDATE workflow_status SET delay_until_epoch_ms = 1 WHERE status = 'DELAYED'")
        )
    until(lambda: not unfinished_deliveries())
    assert [json.loads(body)["status"] for _, _, body in site.requests] == ["failed", "succeeded"]
    assert len({headers["webhook-id"] for _, headers, _ in site.requests}) == 2
