"""cog's protocol, on the vexpress engine with small generated weights; and a worker with two engines."""

import base64
import json
import random

import pytest
from standardwebhooks import Webhook

from benchmarks.vexpress_cases import write_checkpoints
from talkface.app.api.cog.schema import Input, PredictionRequest
from talkface.app.jobs.job import JobRecord
from talkface.app.jobs.persistence.storage import BucketStorage, FolderStorage
from talkface.app.jobs.predictions import CHUNK_BYTES, Prediction, prediction_json
from talkface.pipelines.options.video import AnimateOptions
from tests.cli.command import until
from tests.media import make
from tests.service.processes import problem

ASYNC = {"Prefer": "respond-async"}
SMALL = {"image_width": 64, "image_height": 64, "num_inference_steps": 1, "frames_per_second": 10}


def data_uri(path):
    return f"data:application/octet-stream;base64,{base64.b64encode(path.read_bytes()).decode()}"


@pytest.fixture(scope="module")
def server(start_for_module, tmp_path_factory):
    models = write_checkpoints(tmp_path_factory.mktemp("models"))
    return start_for_module(engines="", models=models, allowed_networks="127.0.0.1")


@pytest.fixture(scope="module")
def client(server):
    client = server.ready()
    server.until(lambda: client.get("/health-check").json()["status"] == "READY")
    return client


@pytest.fixture
def given(media):
    return {"reference_image": data_uri(media.pair), "driving_audio": data_uri(media.speech), **SMALL}


def test_the_defaults_are_the_wrappers():
    options = AnimateOptions.parse(Input(reference_image="a", driving_video="b").options())
    assert (options.engine, options.framing, options.resolution, options.max_size) == (
        "vexpress",
        "whole",
        512,
        512,
    )
    assert (options.retarget, options.window, options.steps, options.seed) == ("naive_retarget", 12, 25, None)


def test_what_the_wrapper_takes_is_taken():
    edges = {"image_width": 2048, "seed": -1, "use_video_audio": True}
    given = Input(reference_image="a", driving_audio="b", **edges)
    options = AnimateOptions.parse(given.options())
    assert (options.max_size, options.resolution, options.seed) == (2048, 1024, 2**63 - 1)
    assert given.files() == {"image": "reference_image", "audio": "driving_audio"}


@pytest.mark.parametrize(
    ("wanted", "sent"),
    [(None, "completed start"), ([], "completed start"), (["logs"], ""), (["output", "logs"], "completed")],
)
def test_the_filter_picks_the_webhooks(wanted, sent):
    given = Input(reference_image="a", driving_audio="b")
    assert PredictionRequest(input=given, webhook_events_filter=wanted).webhook_events() == sent.split()


@pytest.mark.parametrize("kind", ["folder", "bucket"])
def test_a_long_video_is_encoded_in_pieces(kind, request, tmp_path, monkeypatch):
    for name, value in request.getfixturevalue("s3").env.items() if kind == "bucket" else ():
        monkeypatch.setenv(name, value)
    storage = BucketStorage("s3://videos/pieces") if kind == "bucket" else FolderStorage(tmp_path / "files")
    job = JobRecord.model_construct(
        id="abc",
        prediction_id="p",
        status="succeeded",
        attempt="a",
        result={"seed": 1},
        options={},
        created_at=0,
    )
    video = random.Random(0).randbytes(10 * CHUNK_BYTES + 1)
    (tmp_path / "video").write_bytes(video)
    storage.put(job.id, job.video, tmp_path / "video")
    pieces = list(prediction_json(job, storage))
    assert max(map(len, pieces)) < len(video) / 5
    output = Prediction.model_validate_json(b"".join(pieces)).output
    assert output == f"data:video/mp4;base64,{base64.b64encode(video).decode()}"


def test_the_schema_and_the_health_check_have_what_cogs_client_reads(client):
    text = client.get("/openapi.json").text
    document = json.loads(text)
    inputs = document["components"]["schemas"]["Input"]["properties"]
    assert {field["type"] for field in inputs.values()} == {"string", "boolean", "integer", "number"}
    assert [name for name, field in inputs.items() if field.get("format") == "uri"] == list(inputs)[:3]
    answer = document["paths"]["/predictions"]["post"]["responses"]["200"]["content"]["application/json"]
    output = document["components"]["schemas"][answer["schema"]["$ref"].split("/")[-1]]["properties"][
        "output"
    ]
    assert (output["type"], output["format"]) == ("string", "uri")
    assert "exclusiveM" not in text  # a boolean in OpenAPI 3.0, which the client parses

    health = client.get("/health-check").json()
    assert set(health["version"]) == {"talkface", "python"} and health["setup"]["status"] == "succeeded"
    assert health["setup"]["started_at"] < health["setup"]["completed_at"]
    assert client.get("/health-check").json() == health


def test_a_prediction_is_answered_with_its_video(client, media, site, tmp_path):
    files = {
        "reference_image": data_uri(media.image),
        "driving_video": site.add("/d", media.driver.read_bytes()),
    }
    given = files | SMALL | {"use_video_audio": True, "motion_mode": "gentle", "seed": 5}
    response = client.post("/predictions", json={"input": given, "context": {}})  # as cog's client sends it
    answer = response.json()
    assert (response.status_code, answer["status"], answer["logs"]) == (
        200,
        "succeeded",
        "Using seed: 5\n",
    ), answer
    kind, _, video = answer["output"].partition(",")
    (tmp_path / "out.mp4").write_bytes(base64.b64decode(video))
    assert (kind, make.frame_total(tmp_path / "out.mp4")) == ("data:video/mp4;base64", 4)
    assert answer["metrics"]["predict_time"] > 0


def test_put_is_idempotent_until_deleted_and_its_webhook_gets_the_prediction(server, client, given, site):
    body = {"input": given, "webhook": site.add("/hook"), "webhook_events_filter": ["completed"]}
    response = client.put("/predictions/abc123", json=body, headers=ASYNC)
    assert (response.status_code, response.json()["id"], response.json()["status"]) == (
        202,
        "abc123",
        "starting",
    )
    done = client.put("/predictions/abc123", json=body).json()
    assert (done["status"], done["created_at"]) == ("succeeded", response.json()["created_at"])
    verifier = Webhook(client.get("/v1/webhook-secret").json()["secret"])
    assert [verifier.verify(sent, headers) for _, headers, sent in until(lambda: site.requests)] == [done]
    problem(
        client.put("/predictions/abc123", json={"input": given | {"seed": 1}}), 409, "idempotency_conflict"
    )
    [job] = client.get("/v1/videos?limit=1").json()["data"]
    assert server.files(job) and client.delete("/predictions/abc123").status_code == 204
    assert not server.files(job)
    problem(client.delete("/predictions/abc123"), 404, "not_found")
    problem(client.get(f"/v1/videos/{job['id']}"), 404, "not_found")


def test_a_backlog_of_one_engine_does_not_starve_the_other(client, media):
    blocker = client.rendering(client.submit(**media.endless))
    backlog = [client.submit(**media.brief) for _ in range(4)]
    other = client.submit(**media.brief, engine="vexpress", resolution=64, steps=1, fps=5)
    client.when(other, lambda job: job["started_at"])
    assert client.job(backlog[-1])["status"] == "queued"
    for job in (*backlog, blocker):
        client.delete(f"/v1/videos/{job['id']}")


def test_a_long_prediction_holds_up_no_other_engine_and_can_be_canceled(client, given, media, site, tmp_path):
    slow = given | {"num_inference_steps": 200, "frames_per_second": 120}
    client.post(
        "/predictions", json={"id": "slow", "input": slow, "webhook": site.add("/hook")}, headers=ASYNC
    )
    assert json.loads(until(lambda: site.requests)[0][2])["status"] == "processing"
    assert client.succeeded(client.submit(**media.brief), tmp_path)["tries"] == 1
    assert client.post("/predictions/slow/cancel").json()["status"] == "canceled"
    until(lambda: json.loads(site.requests[-1][2])["status"] == "canceled")
    problem(client.post("/predictions/unknown/cancel"), 404, "not_found")


def faults(response):
    """A 422, read as cog's client reads it."""
    assert response.status_code == 422, response.text
    found = response.json()["detail"]
    assert all(
        isinstance(text, str) for fault in found for text in (*fault["loc"], fault["msg"], fault["type"])
    )
    return {".".join(fault["loc"]): fault["msg"] for fault in found}


def test_a_bad_input_is_refused_under_its_own_name(client, given, media, site):
    for name, value, code, words in [
        ("motion_mode", "wild", "bad_request", "gentle"),
        ("prompt", "a cat", "bad_request", "none of this name"),
        ("context_overlap", 12, "bad_request", "num_context_frames"),
        ("num_inference_steps", 0, "bad_request", "at least 1"),
        ("image_width", 2049, "bad_request", "2048"),
        ("driving_audio", None, "bad_request", "driving_video"),
        ("driving_audio", "data:,junk", "unreadable_file", "driving_audio"),
        ("driving_video", f"{site.url}/gone", "bad_url", "404"),
        ("reference_image", str(media.image), "bad_url", "https://"),
        ("reference_image", "data:image/png;base64,A", "bad_url", "malformed"),
        ("reference_image", data_uri(media.wall), "no_face", "in reference_image"),
    ]:
        response = client.post("/predictions", json={"input": given | {name: value}})
        [(place, message)] = faults(response).items()
        assert (place, response.json()["code"]) == (f"body.input.{name}", code) and words in message


def test_the_rest_of_a_request_is_checked_too(client, given):
    for name, value in [
        ("seed", 7),
        ("webhook", "words"),
        ("id", "other"),
        ("output_file_prefix", "https://a.b"),
    ]:
        assert list(faults(client.put("/predictions/a", json={"input": given, name: value}))) == [
            f"body.{name}"
        ]
    assert "seed" in faults(client.post("/predictions?seed=7", json={"input": given}))["body"]
    for broken in (b'{"input": ', b'{"input": {"reference_image": "data:,\\x"}}', b'{"input": "data:,a'):
        assert faults(
            client.post("/predictions", content=broken, headers={"Content-Type": "application/json"})
        )
    problem(
        client.post("/predictions", json={"input": given, "context": {"a": "b" * 2**20}}), 413, "too_large"
    )
