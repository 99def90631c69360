"""POST /v1/videos with a presentation: its files, its refusals and its cache."""

from zipfile import ZipFile

import numpy as np
import pytest

from tests.media import make
from tests.scenes.decks import BLUE, GREEN, RED, nearest_colour, save_deck, save_pdf, save_picture
from tests.service.processes import problem

KEY, OTHER_KEY = "a" * 16, "b" * 16
SIZE = (256, 144)
SMALL = {"size": "256x144", "fps": 4}
LESSON = "# One\n![](a/1.png)\n\nHello.\n\n# Two\n![](b/1.png)\n\n{}\n"


@pytest.fixture(scope="module")
def server(start_for_module):
    # The default speed is for scripts, so it must not make a recording fail.
    return start_for_module(api_keys=f"{KEY},{OTHER_KEY}", speed=1.5)


@pytest.fixture(scope="module")
def client(server):
    return server.ready(key=KEY)


@pytest.fixture(scope="module")
def lesson(media, tmp_path_factory):
    folder = tmp_path_factory.mktemp("slides")
    files = [
        (name, save_picture(folder / name, colour).read_bytes())
        for name, colour in {"b/1.png": BLUE, "a/1.png": RED}.items()
    ]

    def fields(last_words="Goodbye.", **others):
        script = ("lesson.md", LESSON.format(last_words).encode())
        return {"presentation": script, "files": files, "image": media.image, **SMALL} | others

    return fields


def slide_colours(job, folder):
    """Returns the colour of the first and last frames, a little above their middle."""
    frames = make.rgba_frames(folder / f"{job['id']}.mp4", SIZE)
    return [nearest_colour(frames[index][50, 100]) for index in (0, -1)]


def cached_files(server, job):
    [path] = (server.data_dir / "files").glob(f"*/{job['id']}/checkpoints.zip")
    with ZipFile(path) as archive:
        return set(archive.namelist())


def test_an_edit_redoes_one_scene_and_the_cache_belongs_to_the_key_and_the_job(
    server, client, lesson, tmp_path
):
    first = client.succeeded(client.submit(**lesson()), tmp_path)
    assert (first["kind"], first["inputs"]["files-0001"]) == ("present", "b/1.png")
    assert [chapter["title"] for chapter in first["result"]["chapters"]] == ["One", "Two"]
    assert slide_colours(first, tmp_path) == [RED, BLUE]
    assert "Goodbye." in client.get(f"/v1/videos/{first['id']}/captions").text
    problem(client.get(f"/v1/videos/{first['id']}/transcript"), 404, "no_transcript")

    other = server.client(OTHER_KEY)
    assert other.succeeded(other.submit(**lesson()), tmp_path)["result"]["reused_segments"] == 0

    edited = client.succeeded(client.submit(**lesson("Farewell.")), tmp_path)
    assert (edited["result"]["segments"], edited["result"]["reused_segments"]) == (2, 1)
    # It keeps the first scene's speech and frames, and nothing of the scene that was replaced.
    before, after = cached_files(server, first), cached_files(server, edited)
    assert (len(before & after), len(before - after), len(after - before)) == (2, 2, 2)

    for job in (first, edited):
        client.delete(f"/v1/videos/{job['id']}").raise_for_status()
        assert server.files(job) == []
    assert client.succeeded(client.submit(**lesson()), tmp_path)["result"]["reused_segments"] == 0


def test_an_avatar_presents_a_deck_with_a_logo_and_music(client, media, tmp_path):
    avatar = client.send_form("/v1/avatars", image=media.image).json()["id"]
    deck = save_deck(tmp_path / "a.pptx", [("A", "Hello."), ("B", "[pause 2s]")], hidden=())
    files = {"presentation": deck, "slides": save_pdf(tmp_path / "a.pdf", [RED, BLUE])}
    make.ffmpeg("-f lavfi -i sine=440:d=1", music := tmp_path / "music.wav")
    files |= {"logo": save_picture(tmp_path / "logo.png", GREEN), "music": music}
    job = client.succeeded(client.submit(avatar=avatar, **files, **SMALL), tmp_path)
    assert slide_colours(job, tmp_path) == [RED, BLUE]
    video = tmp_path / f"{job['id']}.mp4"
    assert (np.abs(make.rgba_frames(video, SIZE)[0][:30, :, :3] - np.array(GREEN)).max(axis=2) < 60).any()
    assert make.samples(video)[-28_000:-20_000].std() > 0.002  # Only the music sounds in the pause.


def test_a_recordings_transcript_can_be_corrected(client, media, examples, tmp_path):
    make.ffmpeg("-i", examples / "speech.wav", "-t 2", recording := tmp_path / "talk.wav")
    cast = {"speaker": ["Ann=ann.jpg", "Bo=bo.jpg"], "presentation": recording, **SMALL}
    cast["files"] = [(name, media.image.read_bytes()) for name in ("ann.jpg", "bo.jpg")]
    job = client.succeeded(client.submit(**cast), tmp_path)
    transcript = client.get(job["result"]["transcript"]).raise_for_status().text
    assert "<v Ann>" in transcript
    corrected = ("talk.vtt", transcript.replace("<v Ann>", "<v Bo>Corrected ").encode())
    again = client.succeeded(client.submit(script=corrected, **cast), tmp_path)
    assert (again["result"]["transcript"], again["result"]["reused_segments"]) == (None, 0)
    assert "Corrected" in client.get(f"/v1/videos/{again['id']}/captions").text


def test_a_presentation_names_only_the_files_sent_with_it(client, lesson, media):
    script = f"![]({media.image})\n\nHello.\n\n![](sent-image.jpg)\n\nWait [puase]."
    refused = client.send_form(**lesson(presentation=("my lesson.md", script.encode()), files=[]))
    heading, absolute, stored, tag = problem(refused, 422, "bad_script").splitlines()
    assert heading == "my lesson.md has 3 problems:"
    assert absolute.startswith("Line 1: ") and "not among the files" in absolute
    assert stored.startswith("Line 5: ") and "not among the files" in stored
    assert tag.startswith("Line 7: ")
    refused = client.send_form(presentation=("a.md", b"Ann: Hello."), speaker=f"Ann={media.image}")
    assert "not among the files" in problem(refused, 422, "unreadable_file")
    refused = client.send_form(**lesson(files=[("a/1.png", b"text"), ("b/1.png", b"text")]))
    assert "Line 2: Cannot read a/1.png" in problem(refused, 422, "unreadable_file")


def test_the_service_never_runs_libreoffice(client, media, tmp_path):
    refused = client.send_form(presentation=save_deck(tmp_path / "a.pptx"), image=media.image)
    assert "Export the deck as a PDF" in problem(refused, 422, "bad_input")


def test_a_form_that_makes_no_sense_is_refused(client, lesson, media):
    for fields, code, words in [
        (lesson(image=[]), "bad_input", "Give a presenter"),
        (lesson(audio=media.speech), "bad_option", "presentation or audio"),
        (lesson(cache="/tmp"), "bad_option", "cache"),
        (lesson(files=[media.image, media.image]), "bad_input", "Two of the files are named face.jpg"),
        (lesson(files=[(f"{n}.png", b"x") for n in range(251)]), "limit_exceeded", "the limit is 250"),
        (media.brief | {"files": [media.image]}, "bad_option", "Only a presentation takes files"),
    ]:
        assert words in problem(client.send_form(**fields), 422, code)


def test_the_names_of_the_files_are_part_of_a_repeated_request(client, lesson):
    headers = {"Idempotency-Key": "lesson"}
    job = client.submit(headers=headers, **lesson())
    assert client.send_form(headers=headers, **lesson()).json()["id"] == job["id"]
    (first, blue), (second, red) = lesson()["files"]
    swapped = lesson(files=[(second, blue), (first, red)])
    problem(client.send_form(headers=headers, **swapped), 409, "idempotency_conflict")
