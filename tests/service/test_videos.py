"""The life of a job over HTTP, on `talkface serve` as it comes."""

import base64
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from standardwebhooks import Webhook

from talkface.pipelines import analyze
from tests.cli.command import until
from tests.faces.models import write_recognizer
from tests.media import make
from tests.service.processes import problem


@pytest.fixture(scope="module")
def server(start_for_module, tmp_path_factory):
    limits = {"max_seconds": 50, "max_pixels": 1_000_000}
    recognizer = write_recognizer(tmp_path_factory.mktemp("recognizer"))
    return start_for_module(allowed_networks="127.0.0.1", recognizer=recognizer, **limits)


@pytest.fixture(scope="module")
def client(server):
    return server.ready()


@pytest.fixture(scope="module")
def done(client, media):
    return client.ended(client.submit(**media.brief, seed=7))


def test_a_job_is_accepted_and_ends_with_its_video_alone(server, client, media, tmp_path):
    response = client.send_form(**media.brief, options='{"seed": 3}', fps=25)
    job = response.json()
    assert (response.status_code, response.headers["location"]) == (202, f"/v1/videos/{job['id']}")
    assert (job["status"], job["progress"], job["error"], job["notice"]) == ("queued", 0, None, None)
    assert job["inputs"] == {"image": "face.jpg", "audio": "brief.wav"}

    job = client.succeeded(job, tmp_path)
    assert {"frames": 10, "seed": 3, "engine": "lite", "size": [210, 210]}.items() <= job["result"].items()
    kept = datetime.fromisoformat(job["expires_at"]) - datetime.fromisoformat(job["finished_at"])
    assert (job["progress"], job["tries"], kept) == (1, 1, timedelta(days=7))
    until(lambda: [name[-4:] for name in server.files(job)] == [".mp4"])
    assert not list((server.data_dir / "nodes").rglob("sent-*"))


def test_a_job_takes_a_format_and_a_background_that_is_never_a_path(client, media, tmp_path):
    sent = media.brief | {"fps": 4}
    video = client.send_form(headers={"Accept": "video/webm"}, background="transparent", **sent)
    assert video.headers["content-type"] == "video/webm", video.text
    (tmp_path / "a.webm").write_bytes(video.content)
    alpha = make.rgba_frames(tmp_path / "a.webm", (210, 210))[0, ..., 3]
    assert (alpha.min(), alpha.max()) == (0, 255)

    job = client.succeeded(client.submit(background=make.PORTRAIT, format="mov", **sent), tmp_path)
    assert job["result"]["size"] == [512, 512]
    assert client.get(job["content_url"]).headers["content-type"] == "video/quicktime"

    for fields, cause in [
        ({"background": str(make.PORTRAIT)}, "sent as a file"),
        ({"options": json.dumps({"background": str(make.PORTRAIT)})}, "sent as a file"),
        ({"background": make.PORTRAIT, "options": '{"background": "red"}'}, "both"),
        ({"background": "transparent"}, "MP4 cannot be transparent"),
    ]:
        assert cause in problem(client.send_form(**sent, **fields), 422, "bad_option")


def test_text_takes_the_place_of_audio_and_gives_captions(server, client, media, done, tmp_path):
    job = client.succeeded(client.submit(image=media.image, text="Hi `<b>`.", fps=4), tmp_path)
    vtt, srt = (client.get(f"/v1/videos/{job['id']}/captions{query}") for query in ("", "?format=srt"))
    assert (vtt.headers["content-type"], vtt.text.split()[-2:]) == (
        "text/vtt; charset=utf-8",
        ["Hi", "&lt;b&gt;."],
    )
    assert srt.text.startswith("1\n00:00:00,")
    problem(client.get(f"/v1/videos/{done['id']}/captions"), 404, "no_captions")
    problem(client.send_form(image=media.image, text="..."), 422, "bad_script")
    for name in ("captions", "voice", "font", "script"):  # none is ever a path
        options = json.dumps({"text": "Hi.", name: str(tmp_path / "mine.srt")})
        problem(client.send_form(image=media.image, options=options), 422, "bad_option")
    client.delete(f"/v1/videos/{job['id']}")
    until(lambda: not server.files(job))


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_one_curl_command_returns_the_video(server, client, media, tmp_path):
    form = ["-F", f"image=@{media.image}", "-F", f"audio=@{media.speech}", "-H", "Accept: video/mp4"]
    curl = ["curl", "-sf", "--noproxy", "*", f"{server.url}/v1/videos", *form, "-o", tmp_path / "out.mp4"]
    subprocess.run(curl, check=True)
    assert make.frame_total(tmp_path / "out.mp4") == 12


def test_prefer_wait_holds_the_answer_until_the_end_or_the_time(client, media):
    response = client.send_form(**media.brief, headers={"Prefer": "wait=200"})
    assert (response.status_code, response.json()["status"]) == (200, "succeeded")
    response = client.send_form(**media.endless, headers={"Prefer": "wait=1"})
    assert response.status_code == 202
    client.delete(response.headers["location"]).raise_for_status()


def test_events_follow_the_progress_to_the_end(client, media):
    job = client.submit(**media.medium)
    with client.stream("GET", f"/v1/videos/{job['id']}/events") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        events = [json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:")]
    progress = [event["progress"] for event in events]
    assert progress == sorted(progress) and any(0 < value < 1 for value in progress)
    assert events[-1] == client.job(job) and events[-1]["status"] == "succeeded"


def test_downloads_take_ranges(client, done):
    whole = client.get(done["content_url"]).content
    part = client.get(done["content_url"], headers={"Range": "bytes=100-199"})
    assert (part.status_code, part.content) == (206, whole[100:200])
    assert part.headers["content-range"] == f"bytes 100-199/{len(whole)}"
    assert client.get(done["content_url"], headers={"Range": f"bytes={len(whole)}-"}).status_code == 416


def test_cancel_stops_running_and_queued_jobs_and_deletes_their_uploads(server, client, media, tmp_path):
    running, queued = client.rendering(client.submit(**media.endless)), client.submit(**media.endless)
    assert server.files(queued) == ["sent-audio.wav", "sent-image.jpg"]
    problem(client.get(f"/v1/videos/{running['id']}/content"), 409, "no_video")
    for job in (queued, running):
        assert client.post(f"/v1/videos/{job['id']}/cancel").json()["status"] == "canceled"
        assert server.files(job) == []
    after = client.succeeded(client.submit(**media.brief), tmp_path)
    assert client.post(f"/v1/videos/{after['id']}/cancel").json() == after
    assert [client.job(job)["tries"] for job in (running, queued)] == [1, 0]
    problem(client.post(f"/v1/videos/{running['id']}/retry"), 409, "not_failed")


def test_delete_removes_the_job_and_its_files(server, client, media):
    job = client.ended(client.submit(**media.brief))
    assert client.delete(f"/v1/videos/{job['id']}").status_code == 204
    assert server.files(job) == []
    for path in ("", "/content", "/events"):
        problem(client.get(f"/v1/videos/{job['id']}{path}"), 404, "not_found")


def test_pages_hold_every_job_once_newest_first(client, media, done):
    newest = [client.submit(**media.brief, engine="vexpress")["id"] for _ in range(3)]
    ids, page = [], {"next": None}
    while page["next"] or not ids:
        page = client.get("/v1/videos", params={"limit": 2} | ({"after": page["next"]} if ids else {})).json()
        ids += [job["id"] for job in page["data"]]
    assert ids[:3] == newest[::-1] and ids == [
        job["id"] for job in client.get("/v1/videos?limit=200").json()["data"]
    ]
    assert {job["status"] for job in client.get("/v1/videos?status=succeeded").json()["data"]} == {
        "succeeded"
    }


def test_an_idempotency_key_makes_one_job_even_for_twins(server, client, media):
    def send(**fields):
        return client.send_form(**media.brief | fields, headers={"Idempotency-Key": "order 17"})

    before = {folder.name for folder in (server.data_dir / "files").glob("*/*")}
    with ThreadPoolExecutor(3) as pool:
        [id] = {response.json()["id"] for response in pool.map(lambda _: send(), range(3))}
    assert {folder.name for folder in (server.data_dir / "files").glob("*/*")} - before == {id}
    client.ended({"id": id})
    assert (send().status_code, send().json()["id"]) == (200, id)
    problem(send(seed=1), 409, "idempotency_conflict")
    problem(send(image=("face.jpg", media.pair.read_bytes())), 409, "idempotency_conflict")


def test_driving_videos_and_keypoint_files_are_taken(client, media, tmp_path):
    driven = client.submit(image=media.image, driving_video=media.driver)
    assert client.succeeded(driven, tmp_path)["result"]["frames"] == 12
    np.save(tmp_path / "track.npy", np.float32([[[85, 85], [125, 85], [105, 105]]] * 6))
    tracked = client.submit(**media.brief, keypoints=tmp_path / "track.npy", retarget="offset_retarget")
    assert client.succeeded(tracked, tmp_path)["result"]["frames"] == 12


def test_files_come_from_urls_through_redirects_and_from_data_uris(client, media, site, tmp_path):
    moved = site.add("/old.jpg", status=302, Location=site.add("/new.jpg", media.image.read_bytes()))
    speech = f"data:audio/wav;base64,{base64.b64encode(media.speech.read_bytes()).decode()}"
    job = client.succeeded(client.submit(image_url=moved, audio_url=speech), tmp_path)
    assert job["inputs"] == {"image": "old.jpg", "audio": "audio"}
    assert "404" in problem(
        client.send_form(image_url=f"{site.url}/gone", audio=media.speech), 422, "bad_url"
    )


def test_any_file_name_stays_a_name(client, media):
    name = "../-肖像 (1) <b>.$(x)"
    job = client.submit(image=(name, media.image.read_bytes()), audio=("blob", media.speech.read_bytes()))
    assert client.ended(job)["status"] == "succeeded" and job["inputs"]["image"] == name[3:]


def test_bad_uploads_are_refused_at_once_and_leave_nothing(server, client, media, examples, tmp_path):
    make.ffmpeg("-f lavfi -i anullsrc=r=8000:cl=mono -t 60", tmp_path / "long.flac")
    make.ffmpeg("-f lavfi -i color=s=1200x1000 -frames:v 1", tmp_path / "huge.png")
    make.ffmpeg("-f lavfi -i color=s=64x64 -t 0.2", tmp_path / "empty room.mp4")
    before = client.get("/v1/videos").json()["data"][:1], len(list((server.data_dir / "files").glob("*/*")))
    for fields, code, words in [
        ({"image": media.wall}, "no_face", "wall.png"),
        ({"image": examples.parent / "tests/faces/portraits/mask.jpg"}, "mouth_covered", "mask.jpg"),
        ({"image": ("my notes.jpg", b"plain text")}, "unreadable_file", "my notes.jpg"),
        ({"audio": ("take 2.wav", b"")}, "unreadable_file", "take 2.wav"),
        ({"audio": tmp_path / "long.flac"}, "limit_exceeded", "long.flac"),
        ({"image": tmp_path / "huge.png"}, "limit_exceeded", "huge.png"),
        ({"driving_video": tmp_path / "empty room.mp4"}, "no_face", "empty room.mp4"),
        ({"keypoints": ("k.npz", b"junk")}, "unreadable_file", "k.npz"),
        ({"image": "face.jpg"}, "bad_request", "-F image=@"),
        ({"image_url": "data:,x"}, "bad_input", "not both"),
        ({"face": 3}, "bad_option", "face 3"),
        ({"steps": 5}, "bad_option", "vexpress"),
        ({"fsp": 25}, "bad_option", "fsp"),
        ({"options": "[1]"}, "bad_option", "JSON object"),
        ({"options": '{"seed": 1}', "seed": 2}, "bad_option", "both"),
        ({"device": "cpu"}, "bad_option", "--device"),
        ({"models": "/etc"}, "bad_option", "models"),
        ({"options": '{"mark": false}'}, "bad_option", "mark"),
        ({"webhook_url": "not a url"}, "bad_url", "https://"),
    ]:
        detail = problem(client.send_form(**media.brief | fields), 422, code)
        assert words in detail and "sent-" not in detail and str(server.data_dir) not in detail
    assert "-F image=@" in problem(client.send_form(audio=media.speech), 422, "bad_input")
    assert "-F image=@" in problem(client.post("/v1/videos", json={"image": 1}), 422, "bad_input")
    after = client.get("/v1/videos").json()["data"][:1], len(list((server.data_dir / "files").glob("*/*")))
    assert after == before and not list(server.data_dir.glob("nodes/*/uploads/*"))


def test_a_job_that_no_worker_can_run_says_so(client, media):
    job = client.submit(**media.brief, engine="vexpress")
    assert job["status"] == "queued" and "vexpress engine" in job["notice"]
    assert client.job(job)["notice"] == job["notice"]
    waiting = client.send_form(**media.brief, engine="vexpress", headers={"Accept": "video/mp4"})
    assert problem(waiting, 503, "engine_unavailable") == job["notice"]


def test_cog_fails_clearly_without_the_weights(client):
    assert client.get("/health-check").json()["status"] == "SETUP_FAILED"
    response = client.post(
        "/predictions", json={"input": {"reference_image": "data:,", "driving_audio": "data:,"}}
    )
    assert "vexpress engine" in problem(response, 503, "engine_unavailable")


def test_webhooks_are_signed_and_retried_until_they_are_taken(server, client, media, site):
    job = client.submit(**media.brief, webhook_url=site.add("/hook?token=hush", status=500))
    until(lambda: site.requests)
    site.add("/hook?token=hush", status=204)
    until(lambda: [line for line in server.logs("webhook delivered") if line["job"] == job["id"]])
    verifier = Webhook(client.get("/v1/webhook-secret").json()["secret"])
    assert len(site.requests) >= 2 and len({headers["webhook-id"] for _, headers, _ in site.requests}) == 1
    assert all(verifier.verify(body, headers) == client.job(job) for _, headers, body in site.requests)
    assert "hush" not in server.log_path.read_text()


def test_faces_are_analysed_as_the_python_api_does(client, media):
    answer = client.send_form("/v1/faces/analyze", image=media.pair).json()
    assert answer == analyze(media.pair).to_dict() | {"file": "pair.png"} and len(answer["faces"]) == 2
    drawn = client.send_form("/v1/faces/analyze", image=media.wall, annotate=True, landmarks=False).json()
    assert drawn["faces"] == [] and drawn["annotated"].startswith("data:image/jpeg;base64,/9j/")
    assert "pack" in problem(
        client.send_form("/v1/faces/analyze", image=media.pair, pack="/"), 422, "bad_option"
    )
    assert "wall.png" in problem(
        client.send_form("/v1/faces/compare", a=media.pair, b=media.wall), 422, "no_face"
    )


def test_faces_are_compared(client, media):
    for index, same in enumerate([False, True]):  # the astronaut's is the smaller face of the pair
        answer = client.send_form("/v1/faces/compare", a=media.image, b=media.pair, face_b=index).json()
        assert (answer["same"], answer["threshold"], answer["faces"]) == (same, 0.9, [1, 2])


def test_metrics_count_jobs_workers_and_requests(client, done):
    families = text_string_to_metric_families(client.get("/metrics").text)
    values = {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}
    assert values["talkface_jobs_finished_total", "lite", "succeeded"] >= 1
    assert values["talkface_job_seconds_total", "lite", "succeeded"] > 0
    assert (values["talkface_workers", "lite"], values["talkface_workers", "vexpress"]) == (1, 0)
    assert values["talkface_http_request_seconds_count", "/v1/videos/{id}", "200", "GET"] >= 1
    assert client.get("/healthz").json() == {"status": "ok"}


def test_openapi_describes_every_route_and_error(client):
    text = client.get("/openapi.json").text
    document = json.loads(text)
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    assert len(operations) == 44 and all(operation["description"] for operation in operations)
    referred = {part.partition('"')[0] for part in text.split("#/components/schemas/")[1:]}
    assert referred == set(document["components"]["schemas"])
    for operation in operations:
        for status, error in operation["responses"].items():
            cogs = status == "422" and "cog" in operation["tags"]
            assert status < "400" or list(error["content"]) == [
                f"application/{'' if cogs else 'problem+'}json"
            ]


def test_the_log_is_json_without_errors(server, done):
    assert [line["message"] for line in server.logs() if line.get("job") == done["id"]] == [
        "job queued",
        "job started",
        "job succeeded",
    ]
    assert not [line for line in server.logs() if line["level"] == "ERROR"]
