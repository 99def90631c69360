"""No key holds up another, or a stop; and work ends when it is late or unwanted."""

import asyncio
import http.client
import json
import os
import re
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from email.utils import formatdate
from pathlib import Path

import httpx
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.app.api.intake.fairness import FairSlots
from talkface.app.api.intake.scheduler import NETWORK_SLOTS
from talkface.app.api.middleware.uploads import UPLOAD_SLOTS
from talkface.app.jobs.webhooks import MAX_RETRY_AFTER_SECONDS, retry_after
from tests.cli.command import PATIENCE, until
from tests.media import make
from tests.service.processes import problem

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="open files are read from /proc")

ALICE, BOB = "alice-0123456789abcdef", "bob-0123456789abcdef"
SHARED = {"worker": False, "api_keys": f"{ALICE},{BOB}", "allowed_networks": "127.0.0.1"}
FORM = "multipart/form-data; boundary=b"
FILE_PART = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
# Each has outgrown memory, and is on disk.
UNFINISHED_UPLOADS = [
    ("/v1/videos", FORM, FILE_PART + bytes(2**21)),
    ("/predictions", "application/json", b'{"input": {"reference_image": "data:;base64,' + b"A" * 2**21),
]


class Dripper:
    """Answers with `start`, then a byte at a time for ever. `open` holds the connections that are left."""

    def __init__(self, start):
        self.listener, self.open = socket.create_server(("127.0.0.1", 0)), set()
        self.url, self.start = f"http://127.0.0.1:{self.listener.getsockname()[1]}/", start
        self.listener.settimeout(0.1)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.listener.close()

    def _accept(self):
        while self.listener.fileno() >= 0:
            with suppress(OSError):
                threading.Thread(target=self._drip, args=self.listener.accept()[:1], daemon=True).start()

    def _drip(self, connection):
        self.open.add(connection)
        with connection, suppress(OSError):
            connection.sendall(self.start)
            while self.listener.fileno() >= 0:
                connection.sendall(b"x")
                time.sleep(0.2)
        self.open.remove(connection)


@pytest.fixture
def slow_body():
    with closing(Dripper(b"HTTP/1.1 200 OK\r\n\r\n")) as dripper:
        yield dripper


@pytest.fixture
def slow_headers():
    with closing(Dripper(b"HTTP/1.1 200 OK\r\nX: ")) as dripper:
        yield dripper


@pytest.fixture(scope="module")
def server(start_for_module):
    """Nothing times out here while a test runs."""
    return start_for_module(network_seconds=10 * PATIENCE, intake_seconds=10 * PATIENCE, **SHARED)


@pytest.fixture(scope="module")
def hasty(start_for_module):
    return start_for_module(network_seconds=1, intake_seconds=0.02, **SHARED)


@pytest.fixture(scope="module")
def faceless(tmp_path_factory):
    path = tmp_path_factory.mktemp("faceless") / "room.mp4"
    make.ffmpeg("-f lavfi -i color=s=640x360:r=1 -t 420 -preset ultrafast", path)
    return path


def post(server, path, media_type, body, length=None, headers=()):
    """Alice's connection, with her request sent as far as `body` goes."""
    connection = http.client.HTTPConnection("127.0.0.1", httpx.URL(server.url).port, timeout=PATIENCE)
    headers = {"Authorization": f"Bearer {ALICE}", "Content-Type": media_type, **dict(headers)}
    connection.request("POST", path, body, headers | {"Content-Length": length or len(body)})
    return connection


def post_form(server, path, headers=(), **fields):
    parts = {k: (None, v) if isinstance(v, str) else (v.name, v.read_bytes()) for k, v in fields.items()}
    form = httpx.Request("POST", "/", files=parts)
    return post(server, path, form.headers["content-type"], form.read(), headers=headers)


def answer(connection):
    with closing(connection):
        response = connection.getresponse()
        return response.status, json.load(response)["code"]


def request_files(server):
    """What requests hold on disk: folders of files, and open files that have no name."""
    found = [name for _, _, names in os.walk(server.data_dir / "nodes") for name in names if "sent-" in name]
    for descriptor in Path(f"/proc/{server.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if re.search(r"/nodes/.*\(deleted\)$", str(descriptor.readlink())):
                found.append(descriptor)
    return found


def end_with_webhook(client, media, url):
    job = client.submit(**media.brief, webhook_url=url)
    client.post(f"/v1/videos/{job['id']}/cancel").raise_for_status()
    return job


def log_lines(server, message, job):
    return [line for line in server.logs(message) if line["job"] == job["id"]]


@given(st.integers(1, 6), st.lists(st.sampled_from("abc") | st.integers(0, 20), max_size=30))
def test_a_key_always_has_its_share_of_the_slots_and_takes_no_more(total, steps):
    """A letter is a request of that key. A number ends a request, waiting or not."""

    async def run():
        slots, requests, holding = FairSlots(total), [], set()

        async def hold(owner):
            async with slots.slot(owner):
                holding.add(asyncio.current_task())
                await asyncio.Future()

        for step in steps:
            before = set(holding)
            if isinstance(step, str):
                requests.append((step, asyncio.create_task(hold(step))))
            elif requests:
                requests.pop(step % len(requests))[1].cancel()
            for _ in range(3):
                await asyncio.sleep(0)
            owners = {owner for owner, _ in requests}
            for owner in owners:
                tasks, share = [t for o, t in requests if o == owner], max(1, total // len(owners))
                assert holding >= set(tasks[:share]) and before >= holding & set(tasks[share:])

    asyncio.run(run())


def test_slow_downloads_hold_up_no_other_key_and_end_when_their_caller_leaves(server, media, site, slow_body):
    sent = [post_form(server, "/v1/videos", image_url=slow_body.url) for _ in range(NETWORK_SLOTS + 4)]
    until(lambda: len(slow_body.open) == NETWORK_SLOTS and request_files(server))
    server.client(BOB).submit(image_url=site.add("/", media.image.read_bytes()), audio=media.speech)
    server.client(ALICE).submit(**media.brief)
    assert len(slow_body.open) == NETWORK_SLOTS
    for connection in sent:
        connection.close()
    until(lambda: not slow_body.open and not request_files(server))


def test_a_backlog_of_checks_holds_up_no_other_key_and_makes_no_job_once_abandoned(server, media, faceless):
    alice = server.client(ALICE)
    before = len(alice.get("/v1/videos?limit=200").json()["data"])
    sent = [post_form(server, "/v1/videos", image=media.image, driving_video=faceless) for _ in range(100)]
    until(lambda: len(request_files(server)) > len(sent))
    server.client(BOB).submit(**media.brief)
    for connection in sent:
        connection.close()
    until(lambda: not request_files(server))
    assert len(alice.get("/v1/videos?limit=200").json()["data"]) - before < len(sent) / 2


def test_only_so_many_of_a_keys_uploads_are_read_at_once_and_a_wait_for_the_job_is_not_one(server, media):
    def waiting_request():
        return post_form(server, "/v1/videos", {"Prefer": "wait=9999", "Idempotency-Key": "1"}, **media.brief)

    server.client(ALICE).submit(**media.brief, headers={"Idempotency-Key": "1"})
    sent = [waiting_request() for _ in range(UPLOAD_SLOTS)]
    small = b'{"input": {"reference_image": "data:,' + b"A" * 2**14
    sent += [post(server, "/predictions", "application/json", small, 2**20) for _ in range(UPLOAD_SLOTS + 8)]
    until(lambda: len(request_files(server)) >= UPLOAD_SLOTS)
    server.client(BOB).submit(**media.brief)
    assert len(request_files(server)) == UPLOAD_SLOTS
    for connection in sent:
        connection.close()
    until(lambda: not request_files(server))


def test_a_webhook_stops_at_410_and_waits_as_retry_after_asks(server, media, site):
    alice, began = server.client(ALICE), time.monotonic()
    gone = end_with_webhook(alice, media, site.add("/gone", status=410))
    busy = end_with_webhook(alice, media, site.add("/busy", status=429, **{"Retry-After": "4"}))
    until(lambda: log_lines(server, "webhook failed", busy) and log_lines(server, "webhook failed", gone))
    site.add("/busy")
    until(lambda: log_lines(server, "webhook delivered", busy))
    assert time.monotonic() - began > 4
    assert sorted(path for path, *_ in site.requests) == ["/busy", "/busy", "/gone"]


def test_retry_after_is_seconds_or_a_date_and_is_capped():
    def seconds(text):
        return retry_after(httpx.Response(503, headers={"Retry-After": text}))

    assert seconds("120") == 120 and seconds("9" * 400) == MAX_RETRY_AFTER_SECONDS
    assert seconds(formatdate(time.time() + 3600, usegmt=True)) == pytest.approx(3600, abs=PATIENCE)
    assert [seconds(text) for text in ("", "-5", "soon", "nan", formatdate(0))] == [0] * 5


def test_slow_receivers_delay_no_other_keys_webhook_and_nothing_delays_a_stop(
    server, media, site, faceless, slow_body, slow_headers
):
    alice = server.client(ALICE)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: end_with_webhook(alice, media, slow_headers.url), range(17)))
    until(lambda: slow_headers.open)
    end_with_webhook(server.client(BOB), media, site.add("/hook"))
    until(lambda: site.requests)

    sent = [post(server, *upload, length=2**30) for upload in UNFINISHED_UPLOADS]
    sent.append(post_form(server, "/v1/faces/analyze", image_url=slow_body.url))
    checks = [post_form(server, "/v1/videos", image=media.image, driving_video=faceless) for _ in range(30)]
    until(lambda: slow_body.open and len(request_files(server)) > len(checks))
    assert server.stop() == 0
    assert [answer(connection) for connection in [*sent, checks[-1]]] == [(503, "stopping")] * 4
    assert not [line for line in server.logs() if line["level"] == "ERROR"]
    for connection in checks:
        connection.close()

    until(lambda: not slow_headers.open)
    server.start()
    server.until(lambda: slow_headers.open)  # the webhooks that were cut short are tried again


def test_downloads_and_checks_have_a_deadline(hasty, media, faceless, slow_body, slow_headers):
    alice = hasty.client(ALICE)
    for dripper in (slow_body, slow_headers):
        assert "took more than" in problem(alice.send_form(image_url=dripper.url), 422, "bad_url")
    problem(alice.send_form(image=media.image, driving_video=faceless), 503, "timed_out")
    assert not request_files(hasty) and not alice.get("/v1/videos").json()["data"]


def test_measuring_a_crowd_can_be_cut_short(hasty, media, tmp_path):
    face, crowd = PIL.Image.open(media.image).resize((128, 128)), PIL.Image.new("RGB", (1280, 1280))
    for index in range(100):
        crowd.paste(face, (index % 10 * 128, index // 10 * 128))
    crowd.save(tmp_path / "crowd.jpg")
    for route in ("analyze", "speakers"):
        response = hasty.client(ALICE).send_form(f"/v1/faces/{route}", image=tmp_path / "crowd.jpg")
        problem(response, 503, "timed_out")


@pytest.mark.parametrize("upload", UNFINISHED_UPLOADS, ids=["form", "json"])
def test_a_stalled_or_trickling_upload_is_ended(hasty, upload):
    assert answer(post(hasty, *upload, length=2**30)) == (408, "upload_stalled")
    trickling = post(hasty, *upload, length=2**30)

    def closed():
        try:
            trickling.send(b"A")
        except ConnectionError:
            return True

    with closing(trickling):
        until(closed)
    assert not request_files(hasty)
