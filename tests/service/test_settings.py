"""A setting, a field or a query parameter is honoured or refused."""

import os
import re
from pathlib import Path

import pytest

from talkface.app.cli.main import build
from talkface.app.cli.variables import drop_kubernetes_variables, known_variables, refuse_unknown_variables
from talkface.app.defaults import Defaults
from talkface.app.settings import ServerSettings
from talkface.pipelines.errors import OptionError
from tests.cli.command import PATIENCE, talkface
from tests.service.processes import problem

ROOT = Path(__file__).parents[2]
KEY = "key-0123456789abcdef"


@pytest.fixture(scope="module")
def client(start_for_module):
    options = {"max_size": 128, "fps": 10, "seed": 7, "steps": 3, "retarget": "offset_retarget"}
    sites = {"allowed_hosts": "studio.lan:8000", "allowed_origins": "https://*.app.example/"}
    return start_for_module(**options, **sites, landmarks=False).client()


@pytest.mark.parametrize(
    ("command", "variables", "words"),
    [
        ("serve", {"API_KEY": KEY}, "Did you mean TALKFACE_API_KEYS?"),
        ("serve", {"MARK": "false"}, "marks every video"),
        ("serve", {"FPS": "0"}, "fps"),
        ("serve --recognizer .", {}, "is not a recogniser"),
        ("worker", {"FPS": "25"}, "TALKFACE_FPS for `talkface serve`"),
    ],
)
def test_a_service_does_not_start_with_a_setting_that_it_cannot_honour(command, variables, words, tmp_path):
    variables = {f"TALKFACE_{name}": value for name, value in (variables | {"PORT": "0"}).items()}
    run = talkface(*command.split(), "--data-dir", tmp_path, env=os.environ | variables, timeout=PATIENCE)
    assert run.returncode and words in run.stderr and KEY not in run.stderr and "Traceback" not in run.stderr


def test_every_variable_that_the_project_names_is_known():
    files = [*ROOT.glob("app/**/*.py"), *ROOT.glob("pipelines/**/*.py"), *ROOT.glob("docs/*.md")]
    files += [ROOT / "Dockerfile", ROOT / "compose.yaml"]
    named = {name for path in files for name in re.findall(r"TALKFACE_[A-Z_]+", path.read_text("utf-8"))}
    assert "TALKFACE_CPUS" in named and named <= known_variables(build([]))


def test_the_variables_of_kubernetes_pass(monkeypatch):
    address = "tcp://192.0.2.1:80"
    for name, value in {"SERVICE_HOST": "a", "SERVICE_PORT_HTTP": "80", "DB_PORT": address}.items():
        monkeypatch.setenv(f"TALKFACE_{name}", value)
    monkeypatch.setenv("TALKFACE_PORT_80_TCP_ADDR", "a")
    monkeypatch.setenv("TALKFACE_TEXT", "Set TALKFACE_PORT=tcp://a.")
    drop_kubernetes_variables()
    assert "TALKFACE_TEXT" in os.environ
    refuse_unknown_variables([build([])])
    monkeypatch.setenv("TALKFACE_DB_PORT", "5432")
    with pytest.raises(OptionError, match="TALKFACE_DB_PORT is not a setting"):
        refuse_unknown_variables([build([])])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        (
            "storage",
            ["gs://b/x", "az://b", "S3://b", "s3://", "s3:/b", "file:///srv", "https://s3.example/b"],
        ),
        ("data_dir", ["s3://b/x"]),
        ("root_path", ["talkface", "https://a.example/b", "//a.example", "/a b", "/a/../b", "/v1"]),
        ("models", ["gs://b/x"]),
        ("allowed_hosts", ["https://a.example", "a.example/path", "a*.example", "a.example:x", "*"]),
        ("allowed_origins", ["a.example", "https://a.example/path", "https://", "*"]),
    ],
)
def test_a_value_that_could_never_work_is_refused(name, values):
    for value in values:
        with pytest.raises(OptionError, match="without a key" if value == "*" else name):
            ServerSettings.parse({name: value})


def test_folders_and_buckets_are_taken():
    for storage in ("s3://b", "s3://my.bucket/a/b", "/srv/a:b", "files", r"C:\files", "C:/files"):
        assert ServerSettings.parse({"storage": storage}).storage == storage


@pytest.mark.parametrize(
    ("kind", "allowed", "matching", "others"),
    [
        ("hosts", "A.lan", "a.lan a.lan:81", "b.a.lan aXlan a.lan.b"),
        ("hosts", "a.lan:8000", "a.lan:8000", "a.lan a.lan:80 a.lan:80001"),
        ("hosts", "a.lan:443", "a.lan a.lan:443", "a.lan:8000"),
        ("hosts", "*.a.lan", "b.a.lan c.b.a.lan:1", "a.lan ba.lan b.a.lan.c"),
        (
            "hosts",
            "fd00::1,[fd00::2]:1,bücher.lan",
            "[fd00::1]:80 [fd00::2]:1 xn--bcher-kva.lan",
            "[fd00::2]",
        ),
        ("origins", "https://A.lan/", "https://a.lan", "http://a.lan https://a.lan:1 https://a.lan.b"),
        ("origins", "https://a.lan:443", "https://a.lan", "null"),
        ("origins", "http://*.a.lan:*", "http://b.a.lan http://b.a.lan:3000", "http://a.lan http://b/.a.lan"),
        ("origins", "*", "https://a.lan null", ""),
    ],
)
def test_hosts_and_origins_match_as_they_are_written(kind, allowed, matching, others):
    pattern = getattr(ServerSettings.parse({f"allowed_{kind}": allowed, "api_keys": KEY}), kind)
    assert [text for text in f"{matching} {others}".split() if pattern.fullmatch(text)] == matching.split()


def test_the_server_answers_to_them(client):
    headers = {"Host": "studio.lan:8000", "Origin": "https://eu.app.example"}
    response = client.get("/v1/videos", headers=headers)
    assert (response.status_code, response.headers["access-control-allow-origin"]) == (200, headers["Origin"])
    problem(client.get("/v1/videos", headers=headers | {"Host": "studio.lan:1"}), 400, "bad_host")
    problem(client.get("/v1/videos", headers=headers | {"Origin": "https://app.example"}), 403, "bad_origin")


def test_option_variables_are_the_defaults_of_requests(client, media, tmp_path):
    result = client.succeeded(client.submit(**media.brief, seed=8), tmp_path)["result"]
    assert (result["size"], result["fps"], result["seed"]) == ([128, 128], 10, 8)
    schema = client.get("/v1/capabilities").json()["options"]["properties"]
    assert [schema[name]["default"] for name in ("max_size", "seed", "steps", "window")] == [128, 7, 3, 24]
    assert client.send_form("/v1/faces/speakers", image=media.image).json()["size"] == [128, 128]
    for fields in ({}, {"landmarks": True}):
        [face] = client.send_form("/v1/faces/analyze", image=media.image, **fields).json()["faces"]
        assert ("landmarks" in face) == bool(fields)


def test_a_default_applies_only_to_the_videos_that_can_honour_it(monkeypatch):
    for name, value in {"STEPS": "3", "LIVELINESS": "0", "FIT": "loop", "SEED": "7", "DEVICE": "cpu"}.items():
        monkeypatch.setenv(f"TALKFACE_{name}", value)
    plain = Defaults().video({"seed": None}, ["image", "audio"])
    assert plain.model_dump(exclude_unset=True) == {"liveliness": 0, "seed": 7}
    driven = Defaults().video({"engine": "vexpress"}, ["image", "keypoints"])
    assert driven.model_dump(exclude_unset=True) == {
        "engine": "vexpress",
        "steps": 3,
        "fit": "loop",
        "seed": 7,
    }


def test_no_route_ignores_a_query_parameter_or_a_field(client, media):
    files = {
        "/v1/videos": media.brief,
        "/v1/faces/compare": {"a": media.image, "b": media.image},
        "/v1/people": {"image": media.image, "name": "Ada"},
        "/v1/avatars/{id}": {"name": "Ada"},
        "/v1/speech": {"text": "Hi."},
        "/v1/previews/people": {"video": media.driver},
        "/v1/transcripts": {"media": media.brief["audio"]},
    }
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            url, probe = path.replace("{id}", "0"), not operation["security"]
            response = client.request(method, url, params={"sede": 7})
            assert (response.status_code == 422 and "sede" in response.text) != probe, (method, path)
            if "multipart/form-data" in operation.get("requestBody", {}).get("content", ()):
                for fields in ({"sede": 7}, {"sede": ""}, {"options": '{"sede": 7}'}):
                    response = client.send_form(
                        url, None, method, **files.get(path, {"image": media.image}), **fields
                    )
                    assert "sede" in problem(response, 422, "bad_option")
            elif "requestBody" not in operation and not probe:
                assert "takes no fields" in client.request(method, url, data={"sede": 7}).text, (method, path)
    assert "more than one" in problem(
        client.get("/v1/videos?status=failed&status=queued"), 422, "bad_request"
    )
    assert client.get("/?from=mail").status_code == 200
    problem(client.post("/v1/videos/0/cancel", json={}), 404, "not_found")
