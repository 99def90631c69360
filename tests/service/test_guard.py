"""Keys, hosts, origins and limits."""

import http.client
import json
import re
import socket
import subprocess

import pytest

from tests.cli.command import TALKFACE
from tests.service.processes import problem

ALICE, BOB = "alice-0123456789abcdef", "bob-0123456789abcdef"


@pytest.fixture(scope="module")
def server(start_for_module):
    settings = {"max_upload_mb": 0.5, "max_queue": 2, "allowed_origins": "https://app.example"}
    return start_for_module(worker=False, api_keys=f"{ALICE},{BOB}", **settings)


@pytest.fixture
def alice(server):
    client = server.client(ALICE)
    yield client
    for job in client.get("/v1/videos").json()["data"]:
        client.delete(f"/v1/videos/{job['id']}")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--host 0.0.0.0", "TALKFACE_API_KEYS"),
        ("--api-keys hunter2", "at least 16"),
        ("--engines heavy", "lite, vexpress"),
        ("--database-url mysql://user:hunter2@db/x", "postgresql://"),
    ],
)
def test_unsafe_or_wrong_settings_are_refused(flags, words, tmp_path):
    command = [*TALKFACE, "serve", "--port", "0", "--data-dir", tmp_path, *flags.split()]
    run = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert run.returncode == 2 and words in run.stderr and "hunter2" not in run.stderr


def test_all_but_the_page_the_docs_and_the_probes_need_a_key(server):
    for client in (server.client(), server.client("wrong-0123456789abcdef")):
        for path, operations in client.get("/openapi.json").json()["paths"].items():
            for method in operations:
                refused = client.request(method, path.replace("{id}", "0")).status_code == 401
                assert refused == (path not in ("/healthz", "/readyz", "/health-check")), path
        assert [client.get(path).status_code for path in ("/", "/docs", "/static/main.js")] == [200] * 3
    problem(server.client().get("/readyz"), 503, "not_ready")


def test_a_key_sees_only_its_own_jobs(server, alice, media):
    bob, same = server.client(BOB), {"Idempotency-Key": "1"}
    job = alice.submit(**media.brief, headers=same)
    for method, path in map(
        str.split, ["GET /", "GET /content", "GET /events", "POST /cancel", "POST /retry", "DELETE /"]
    ):
        problem(bob.request(method, f"/v1/videos/{job['id']}{path.rstrip('/')}"), 404, "not_found")
    assert bob.get("/v1/videos").json()["data"] == [] and alice.job(job)["status"] == "queued"
    assert bob.submit(**media.brief, headers=same)["id"] != job["id"]
    assert bob.get("/v1/webhook-secret").json() != alice.get("/v1/webhook-secret").json()
    stored = [server.log_path, *server.data_dir.glob("jobs.sqlite*")]
    assert not any(ALICE.encode() in path.read_bytes() for path in stored)


def test_only_listed_sites_may_call_from_a_browser(server, alice):
    for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
        problem(alice.post("/v1/videos", headers={"Origin": origin}), 403, "bad_origin")
    assert alice.get("/v1/videos", headers={"Origin": server.url}).status_code == 200
    asking = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST"}
    allowed = server.client().options("/v1/videos", headers=asking).headers["access-control-allow-origin"]
    assert allowed == "https://app.example"


def test_a_full_queue_refuses_that_key_alone(server, alice, media):
    first, _ = alice.submit(**media.brief), alice.submit(**media.brief)
    response = alice.send_form(**media.brief)
    assert "2 of your jobs" in problem(response, 429, "queue_full") and response.headers["retry-after"]
    server.client(BOB).submit(**media.brief)
    alice.post(f"/v1/videos/{first['id']}/cancel")
    alice.submit(**media.brief)


def test_an_upload_is_stopped_at_the_limit_even_without_a_length(server, alice, media):
    assert "0.5 MB" in problem(alice.send_form(**media.endless), 413, "too_large")

    with socket.create_connection(("127.0.0.1", int(server.settings["port"])), timeout=240) as connection:
        head = f"POST /v1/videos HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {ALICE}\r\n"
        head += "Content-Type: multipart/form-data; boundary=b\r\nTransfer-Encoding: chunked\r\n\r\n"
        part = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n' + bytes(600_000)
        connection.sendall(head.encode() + b"%x\r\n%s\r\n" % (len(part), part))  # and never the end
        response = http.client.HTTPResponse(connection)
        response.begin()
        assert (response.status, json.load(response)["code"]) == (413, "too_large")


def test_urls_and_webhooks_do_not_reach_loopback_by_default(alice, media, site):
    url = site.add("/face.jpg", media.image.read_bytes())
    assert "not a public" in problem(alice.send_form(image_url=url, audio=media.speech), 422, "bad_url")
    assert "not a public" in problem(alice.send_form(**media.brief, webhook_url=url), 422, "bad_url")
    assert "not a public" in problem(alice.send_form("/v1/faces/analyze", image_url=url), 422, "bad_url")
    assert not site.requests


def test_without_a_key_only_known_names_are_answered_and_downloads_are_limited(start, media, site):
    server = start(worker=False, allowed_hosts="Studio.lan", allowed_networks="127.0.0.1", max_upload_mb=0.5)
    client = server.client()
    for host in ("localhost:1", "[::1]:80", "studio.lan"):
        assert client.get("/v1/videos", headers={"Host": host}).status_code == 200
    for host in ("other.example", "127.0.0.1.other.example", "["):
        problem(client.get("/v1/videos", headers={"Host": host}), 400, "bad_host")
    problem(
        client.send_form(image_url=site.add("/big", bytes(600_000)), audio=media.speech), 413, "too_large"
    )


def test_a_made_key_is_printed_once_and_outlives_a_restart(start):
    server = start(worker=False, make_key=True)
    assert server.client().get("/v1/videos").status_code == 401
    [key] = re.findall(r"tf_\S+", server.out_path.read_text())
    assert server.stop() == 0
    server.start()
    assert server.client(key).get("/v1/videos").status_code == 200
    files = [server.out_path, server.log_path, *(p for p in server.data_dir.rglob("*") if p.is_file())]
    assert not any(key.encode() in path.read_bytes() for path in files)
