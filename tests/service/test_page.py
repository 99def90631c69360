"""What people do on the web page and the API docs, in Chromium."""

import base64
import io
import re
import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect

from talkface.pipelines.options.files import ANIMATE_FILES
from tests.footage import pixels, write_footage
from tests.media import make
from tests.service.browsing import (
    MICROPHONE,
    PHONE,
    assert_fits_a_phone_with_contrast,
    button,
    choose,
    chromium,
    download,
    drop,
    error_in,
    fold,
    make_video,
    play,
    press_on,
    radio,
    screenshot,
    summary,
    visit,
)
from tests.service.nginx import proxy
from training.faces import dlib_resnet

MAX_DIFFERENCE = 4  # levels, on average, between a preview and its video: both are compressed


@pytest.fixture(scope="module")
def browser(examples):
    with chromium(*MICROPHONE, f"--use-file-for-fake-audio-capture={examples / 'speech.wav'}") as one:
        yield one


@pytest.fixture(scope="module")
def server(browser, start_for_module, tmp_path_factory):
    return start_for_module(recognizer=dlib_resnet.write(tmp_path_factory.mktemp("recognizer") / "dlib"))


@pytest.fixture
def page(browser, server):
    with visit(browser, server) as page:
        yield page


def preview(page, size):
    """As RGBA, once it has caught up with the form."""
    expect(page.locator("#preview-state")).to_be_empty()
    expect(summary(page, "Video")).to_contain_text("{} \u00d7 {}".format(*size))
    data = base64.b64decode(page.locator("#preview").get_attribute("src").partition(",")[2])
    return np.array(PIL.Image.open(io.BytesIO(data)).convert("RGBA"), int)


def assert_alike(shown, video, size):
    """A preview, and the first frame of a video; and the measure would notice a shift of four pixels."""

    def visible(image):
        return cv2.blur(np.dstack([image[..., :3] * image[..., 3:] / 255, image[..., 3]]), (3, 3))

    frame = make.rgba_frames(video, size)[0].astype(int)
    difference = np.abs(visible(shown) - visible(frame)).mean()
    shifted = np.abs(visible(np.roll(shown, 4, axis=1)) - visible(frame)).mean()
    assert difference < min(MAX_DIFFERENCE, shifted / 2), (difference, shifted)
    return frame


def test_drop_a_photo_pick_a_face_and_get_the_video(page, server, media, tmp_path):
    expect(page.locator("#server")).to_have_text("Ready")
    screenshot(page, "empty")
    drop(
        page.get_by_role("heading", name="Who speaks"),
        shutil.copy(media.pair, tmp_path / "<img src=x> team.png"),
    )
    page.get_by_role("radio", name="Face 2").check()
    choose(page, "audio", media.medium["audio"])
    expect(summary(page, "Speaker")).to_have_text("<img src=x> team.png, face 2 of 2")
    expect(summary(page, "Sound")).to_have_text("medium.wav, 4 s")
    fold(page, "More options").click()
    page.get_by_label("Frame rate").fill("12")
    expect(page.get_by_label("Steps")).to_be_hidden()
    shown = preview(page, (420, 246))
    job = make_video(page)
    play(page)
    expect(page.get_by_role("link", name="Download")).to_be_in_viewport()
    video = download(page, tmp_path)
    assert make.frame_total(video) == 48 and shown.shape[:2] == pixels(video).shape[1:3]
    screenshot(page, "done")
    result = server.client().job(job)["result"]
    assert (result["face"], result["faces"]) == (1, 2)

    page.reload()
    page.get_by_role("button", name="<img src=x> team.png").click()
    expect(page.locator("#facts")).to_contain_text(f"seed {result['seed']}")
    button(page, "Delete").click()
    expect(page.get_by_role("button", name="team.png")).to_have_count(0)
    assert server.client().get(f"/v1/videos/{job['id']}").status_code == 404


def test_a_script_becomes_a_transparent_video_with_captions_as_previewed(page, media, tmp_path):
    (script := tmp_path / "words.txt").write_text("Hi, `<b>`Zoë.", "utf-16")
    choose(page, "speaker", media.image)
    choose(page, "audio", media.speech)  # which the script then replaces
    page.get_by_role("radio", name="Script").check()
    drop(page.get_by_role("textbox", name="Script"), script)
    expect(page.get_by_role("textbox", name="Script")).to_have_value("Hi, `<b>`Zoë.")
    expect(summary(page, "Sound")).to_have_text("“Hi, `<b>`Zoë.”, read by Ljspeech (medium quality)")
    expect(page.locator("#option-voice optgroup[label=English]")).to_contain_text(
        "Cori (high quality), female, UK"
    )
    for title in ("Background and layout", "More options", "Head motion"):
        fold(page, title).click()
    page.get_by_label("Speed").fill("2")
    page.get_by_label("Frame rate").fill("5")
    page.get_by_label("Liveliness").fill("0")
    page.get_by_label("Background", exact=True).select_option("Transparent")
    page.get_by_label("Size", exact=True).select_option("Other…")
    page.get_by_label("Width x height").fill("400x240")
    page.get_by_label("Scale").fill("0.8")
    page.get_by_label("Position").select_option("Right")
    shown = preview(page, (400, 240))
    expect(summary(page, "Video")).to_contain_text("WEBM")
    job = make_video(page)
    assert (list(job["inputs"]), job["options"]["speed"]) == (["image"], 2)
    play(page)
    frame = assert_alike(shown, download(page, tmp_path), (400, 240))
    assert frame[:, :150, 3].max() < 10 and frame[:, 250:, 3].max() == 255
    assert "Zoë" in download(page, tmp_path, "Captions (SRT)").read_text("utf-8")
    assert download(page, tmp_path, "Captions (VTT)").read_text("utf-8").startswith("WEBVTT")

    page.get_by_label("Format").select_option("MOV")
    make_video(page)
    expect(page.locator("#message")).to_contain_text("This browser cannot play this MOV file")
    assert_alike(shown, download(page, tmp_path), (400, 240))


def test_a_script_file_never_erases_typed_text(page, tmp_path):
    def load(text):
        (path := tmp_path / "script.txt").write_bytes(text.encode())
        page.set_input_files("#script-file", path)

    page.get_by_role("radio", name="Script").check()
    box = page.get_by_role("textbox", name="Script")
    expect(box).to_be_visible()
    load("The wrong\r\nfile.")
    expect(box).to_have_value("The wrong\nfile.")
    load("The right file.")
    expect(box).to_have_value("The right file.")
    box.fill("My own words.")
    load("One.")
    expect(box).to_have_value("My own words.\n\nOne.")
    load("Two.")
    expect(box).to_have_value("My own words.\n\nOne.\n\nTwo.")


def test_the_page_works_behind_a_proxy_under_a_sub_path(browser, start, tmp_path):
    with proxy(start(root_path="/talkface"), "/talkface", tmp_path) as origin:
        url = f"{origin}/talkface"
        with visit(browser, SimpleNamespace(url=f"{url}/"), "") as page:  # It fails on any other URL.
            button(page, "Try an example").click()
            expect(page.locator("#preview")).to_be_visible()
            fold(page, "More options").click()
            page.get_by_label("Frame rate").fill("2")
            make_video(page)
            play(page)
            assert make.frame_total(download(page, tmp_path)) > 1
            assert page.get_by_role("link", name="API").evaluate("link => link.href") == f"{url}/docs"
            with page.expect_websocket() as opened:
                button(page, "Talk live").click()
            assert opened.value.url.startswith(f"{url.replace('http', 'ws')}/v1/live/")
            button(page, "Interrupt").click()
            expect(page.locator("#talk-state")).to_have_text("interrupted")


def test_footage_over_a_video_is_as_previewed_and_is_sent_for_no_preview(page, tmp_path, media):
    footage = write_footage(tmp_path / "one.mp4")
    stripes = np.repeat(np.uint8([[[200, 30, 30], [30, 30, 200]]]), 200, axis=1).repeat(240, axis=0)
    behind = make.video(tmp_path / "behind.mp4", [stripes] * 3)
    choose(page, "speaker", footage)
    choose(page, "audio", media.speech)
    page.evaluate("""() => {
        const real = window.fetch;
        window.sent = [];
        window.fetch = (url, options) => {
            if (url.endsWith("/frame")) sent.push(options.body.get("video"), options.body.get("background"));
            return real(url, options);
        };
    }""")
    drop(fold(page, "Background and layout"), behind)
    expect(summary(page, "Background")).to_have_text("behind.mp4")
    page.get_by_label("Scale").fill("0.7")
    page.get_by_label("Position").select_option("Left")
    fold(page, "Length and sound").click()
    page.get_by_label("Length").select_option("Audio")
    shown = preview(page, (400, 240))
    first_bytes = (
        "Promise.all(sent.filter(Boolean).map(async (f) => new Uint8Array(await f.arrayBuffer())[0]))"
    )
    assert set(page.evaluate(first_bytes)) == {0xFF}  # JPEG
    make_video(page)
    assert_alike(shown, download(page, tmp_path), (400, 240))


def test_the_summary_says_whether_a_dub_keeps_its_music(page, media, tmp_path):
    frames = list(pixels(write_footage(tmp_path / "silent.mp4")))
    choose(page, "speaker", make.video(tmp_path / "talk.mp4", frames, audio=media.brief["audio"]))
    page.get_by_role("radio", name="Script").check()
    page.locator("#option-text").fill("Hello.")
    expect(summary(page, "Sound")).to_contain_text("in place of the footage's own")
    page.locator("#option-text").fill("1\n00:00:00,000 --> 00:00:01,000\nHello.\n")
    expect(summary(page, "Sound")).to_contain_text("over the footage's music")
    fold(page, "Length and sound").click()
    page.locator("#option-keep_music").select_option("No")
    expect(summary(page, "Sound")).to_contain_text("in place of the footage's own")
    screenshot(page, "music")


def test_one_person_of_footage_is_saved_as_an_avatar_used_and_deleted(page, server, media, tmp_path):
    footage = write_footage(tmp_path / "two.mp4", people=2)
    choose(page, "speaker", footage)
    expect(summary(page, "Speaker")).to_have_text("two.mp4, whoever speaks")
    preview(page, (448, 224))
    button(page, "Talk live").click()
    expect(error_in(page, "avatar")).to_have_text("To talk live with footage, save it as an avatar first.")
    radio(page, "By face").check()
    radio(page, "Face 1").check()
    preview(page, (448, 224))
    with page.expect_request("**/previews/frame"):  # The preview is placed by the chosen face.
        radio(page, "Face 2").check()  # This is the smaller one, on the right.
    button(page, "Save as an avatar").click()
    expect(summary(page, "Speaker")).to_have_text("two, face 2, a saved avatar")

    page.reload()
    radio(page, "two, face 2").check()
    choose(page, "audio", media.medium["audio"])
    fold(page, "Length and sound").click()
    page.get_by_label("Length").select_option("Video")
    preview(page, (448, 224))
    make_video(page)
    expect(page.locator("#current-title")).to_have_text("two, face 2 + medium.wav")
    changed = np.abs(pixels(download(page, tmp_path)).astype(int) - pixels(footage)).max(3) > 40
    assert changed[:, :, 224:].sum() > 10 * changed[:, :, :224].sum()
    button(page, "Delete avatar").click()
    expect(summary(page, "Speaker")).to_have_text("Not chosen yet")
    assert server.client().get("/v1/avatars").json()["data"] == []


def test_a_failed_video_says_why_and_offers_another_try_only_if_that_can_help(page, server, media, tmp_path):
    choose(page, "speaker", write_footage(tmp_path / "one.mp4"))
    choose(page, "audio", media.speech)
    radio(page, "By photo").check()
    button(page, "Make the video").click()
    expect(page.locator("#person-file")).to_be_focused()
    choose(page, "person", media.image)
    job = make_video(page)
    expect(page.locator("#message")).to_have_text("The person in the photo was not found in one.mp4.")
    expect(page.locator("#facts")).to_contain_text("Change what is in the form")
    expect(button(page, "Try again")).to_be_hidden()

    # The same job is now shown as if its worker had died.
    crashed = server.client().job(job) | {"error": {"code": "worker_failed", "message": "The worker died."}}
    page.route(f"**/v1/videos/{job['id']}", lambda route: route.fulfill(json=crashed))
    with page.expect_response("**/retry") as retried:
        button(page, "Try again").click()
    assert retried.value.status == 202


def test_by_keyboard_alone_with_a_recording(page, media, tmp_path):
    with page.expect_file_chooser() as chooser:
        press_on(page, "#speaker-file", "Space")
    chooser.value.set_files(media.pair)
    expect(page.get_by_text("2 faces")).to_be_visible()
    press_on(page, "[name=faces]", "ArrowRight")
    expect(page.get_by_role("radio", name="Face 2")).to_be_checked()
    press_on(page, "#record", "Enter")
    expect(page.locator("#record")).to_have_text(re.compile(r"Stop \([1-9]"))
    press_on(page, "#record", "Enter")
    expect(summary(page, "Sound")).to_have_text(re.compile(r"recording, \d"))
    press_on(page, "#layout summary", "Enter")
    press_on(page, "#option-scale", "ArrowLeft")
    press_on(page, "#submit", "Enter")
    expect(page.locator("#current")).to_be_focused()
    expect(page.locator("#video")).to_be_visible()
    with page.expect_download() as started:
        press_on(page, "#download", "Enter")
    assert make.frame_total(started.value.path()) >= 20


def test_every_option_has_a_field_made_from_the_servers_schema(browser, server, media, tmp_path):
    described = server.client().get("/v1/capabilities").json()
    with visit(browser, server) as page:
        for speaker, schema in ((media.image, "options"), (media.driver, "dub_options")):
            choose(page, "speaker", speaker)
            for name, about in described[schema]["properties"].items():
                if name not in ("face", "speaker"):  # Thumbnails and photos stand for these.
                    expect(page.locator(f"label[for=option-{name}]")).to_have_text(about["title"])
        expect(page.locator("#option-engine option:enabled")).to_have_text(["Lite"])

        described["options"]["properties"]["fps"] |= {"maximum": 50, "default": 25}
        described["options"]["properties"]["mood"] = {"title": "Mood", "description": "", "enum": ["<i>"]}
        page.route("**/v1/capabilities", lambda route: route.fulfill(json=described))
        page.reload()
        fold(page, "More options").click()
        expect(page.get_by_label("Frame rate")).to_have_accessible_description(re.compile("From 1 to 50"))
        expect(page.get_by_label("Frame rate")).to_have_attribute("placeholder", "25")
        expect(page.get_by_label("Mood")).to_contain_text("<i>")


def test_on_a_phone_all_fits_and_has_contrast_in_both_themes(browser, server, media):
    client = server.ready()
    client.ended(client.submit(**media.brief))
    client.post(f"/v1/videos/{client.submit(**media.brief, engine='vexpress')['id']}/cancel")
    waiting = client.submit(**media.brief, engine="vexpress")  # which no worker runs
    with visit(browser, server, **PHONE) as page:
        expect(page.locator("#status")).to_have_text("queued")
        button(page, "Try an example").tap()
        expect(summary(page, "Sound")).to_have_text(re.compile(r"example.mp3, \d"))
        for title in page.locator("summary:visible").all():
            title.tap()
        page.get_by_label("Frame rate").fill("500")
        button(page, "Make the video").tap()
        page.route("**/v1/capabilities", lambda route: route.abort())
        expect(page.locator("#outage")).to_be_visible()
        page.evaluate("document.getElementById('talk').show(), document.getElementById('sign-in').show()")
        found = assert_fits_a_phone_with_contrast(page)
        badges = {each["what"].split()[-1] for each in found if ".badge" in each["what"]}
        assert badges >= {"queued", "succeeded", "failed", "canceled"}
    client.delete(f"/v1/videos/{waiting['id']}")


def test_the_docs_work_offline_and_can_make_a_video(browser, server, media):
    with visit(browser, server, "/docs") as page:
        page.get_by_text("Create Video").click()
        expect(page.get_by_text(ANIMATE_FILES[2].description)).to_be_visible()
        page.get_by_role("button", name="Try it out").click()
        for name, path in media.brief.items():
            page.set_input_files(f"[data-property-name={name}] input[type=file]", path)
        with page.expect_response("**/v1/videos") as answer:
            page.get_by_role("button", name="Execute").click()
        assert (answer.value.status, answer.value.headers["content-type"]) == (200, "video/mp4")
        screenshot(page, "docs")
