"""The web page when things go wrong, in Chromium: bad files, bad values, outages and changes elsewhere."""

import re

import pytest
from playwright.sync_api import expect

from tests.footage import pixels, write_footage
from tests.media import make
from tests.service.browsing import (
    MICROPHONE,
    button,
    choose,
    chromium,
    download,
    drop,
    error_in,
    fold,
    make_video,
    next_poll,
    play,
    radio,
    screenshot,
    sign_in,
    summary,
    type_key,
    visit,
)

ANN, BO = "ann-0123456789abcdef", "bo-0123456789abcdef"
NEVER_RUN = {"engine": "vexpress"}  # by this server, so such a job stays queued


@pytest.fixture(scope="module")
def browser():
    with chromium(*MICROPHONE) as one:
        yield one


@pytest.fixture(scope="module")
def server(browser, start_for_module, tmp_path_factory):
    """It lacks every model that can be downloaded, and cannot fetch any."""
    empty = tmp_path_factory.mktemp("caches")
    caches = {"HF_HUB_CACHE": str(empty / "hub"), "TALKFACE_CACHE_DIR": str(empty / "talkface")}
    return start_for_module(max_upload_mb=2, env=caches | {"HF_HUB_OFFLINE": "1"})


@pytest.fixture
def client(server):
    yield (client := server.client())
    for job in client.get("/v1/videos?limit=200").json()["data"]:
        client.delete(f"/v1/videos/{job['id']}")


@pytest.fixture
def page(browser, server, client):
    with visit(browser, server) as page:
        yield page


@pytest.fixture
def notes(tmp_path):
    (path := tmp_path / "notes.txt").write_text("Not sound, nor a picture.")
    return path


def test_a_file_belongs_to_the_field_that_it_lands_on(page, media, notes, tmp_path):
    choose(page, "speaker", media.image)
    choose(page, "audio", media.speech)
    expect(summary(page, "Video")).to_be_visible()
    before = page.locator("#summary").text_content()
    for target, field in [
        (page.locator("#speech-title"), "audio"),
        (page.locator("#speaker-title"), "speaker"),
        (fold(page, "Head motion"), "motion"),
        (fold(page, "Background and layout"), "background"),
    ]:
        drop(target, notes)
        expect(error_in(page, field)).to_contain_text("Cannot read notes.txt")
        expect(error_in(page, field)).to_be_visible()
        assert page.locator("#summary").text_content() == before
    expect(error_in(page, "speaker")).to_contain_text("but a text file")
    expect(error_in(page, "speaker")).to_contain_text("Still using face.jpg.")
    screenshot(page, "refused")
    drop(page.locator("h1"), media.driver)
    drop(page.locator("#speaker-title"), media.pair, media.driver)
    expect(error_in(page, "speaker")).to_contain_text("Drop one file at a time.")
    assert page.locator("#summary").text_content() == before

    drop(fold(page, "Head motion"), media.driver)
    expect(summary(page, "Motion")).to_have_text("driver.mp4")
    expect(summary(page, "Sound")).to_have_text("brief.wav, 0.4 s")
    button(page, "Remove brief.wav").click()
    expect(summary(page, "Sound")).to_have_text("That of driver.mp4")
    make.ffmpeg("-i", media.driver, "-an -c copy", silent := tmp_path / "silent.mp4")
    choose(page, "motion", silent)
    expect(summary(page, "Sound")).to_have_text("None: the video will be silent")
    drop(page.locator("#speech-title"), media.driver)
    expect(summary(page, "Sound")).to_contain_text("driver.mp4, 0.4 s")
    sent = {"image": "face.jpg", "audio": "driver.mp4", "driving_video": "silent.mp4"}
    assert make_video(page)["inputs"] == sent


def test_an_error_leads_to_its_cause(page, client, media, notes, tmp_path):
    def refused(field, message, control):
        page.locator("details").evaluate_all("(folds) => folds.forEach((each) => (each.open = false))")
        button(page, "Make the video").click()
        expect(page.locator(control)).to_be_focused()
        expect(page.locator(control)).to_have_attribute("aria-invalid", "true")
        expect(page.locator(control)).to_have_accessible_description(re.compile(message))
        expect(error_in(page, field)).to_be_in_viewport()

    expect(page.locator("#option-fps")).to_be_attached()
    refused("speaker", "Choose a photo or footage first.", "#speaker-file")
    (large := tmp_path / "large.jpg").write_bytes(bytes(3 * 2**20))
    for file, message in ((media.wall, "No face was found in wall.png"), (large, "limit of 2 MB")):
        page.set_input_files("#speaker-file", file)
        expect(error_in(page, "speaker")).to_contain_text(message)
    choose(page, "speaker", media.image)
    refused("audio", "Choose some audio", "#audio-file")
    choose(page, "audio", media.speech)

    fold(page, "More options").click()
    page.get_by_label("Frame rate").fill("500")
    refused("fps", "^Frame rate must be a number from 1 to 120.", "#option-fps")
    page.get_by_label("Frame rate").fill("")
    expect(error_in(page, "fps")).to_be_empty()
    page.get_by_label("Seed").fill("1.5")
    refused("seed", "^Seed must be a whole number from 0 to 9223", "#option-seed")
    page.get_by_label("Seed").fill("")

    # Only the server knows these. They are for a server that has the engine and the voice.
    page.route("**/v1/availability?*", lambda route: route.fulfill(json={"available": True, "reason": None}))
    page.get_by_label("Engine").select_option("Vexpress")
    page.get_by_label("Overlap").fill("30")
    refused("overlap", "must be less than window", "#option-overlap")
    page.get_by_label("Engine").select_option("Lite")
    fold(page, "Background and layout").click()
    page.get_by_label("Size", exact=True).select_option("Other…")
    page.get_by_label("Width x height").fill("101x100")
    refused("size", "^Size: each side must be even, and from 64 to 4096.", "[data-field=size] input")
    page.get_by_label("Size", exact=True).select_option("Automatic")
    page.get_by_role("radio", name="Script").check()
    page.get_by_role("textbox", name="Script").fill("???")
    refused("text", "The script has nothing to say", "#option-text")
    fold(page, "Captions").click()
    page.get_by_label("Captions on the video").check()
    page.set_input_files("#font-file", notes)
    expect(error_in(page, "font")).to_contain_text("not a TrueType or OpenType font")
    assert client.get("/v1/videos").json()["data"] == []


def test_the_page_gives_no_command_line_advice(page, client, media):
    def assert_no_commands():
        assert not re.search(r"`|--[a-z]|TALKFACE_|curl|pip ", page.locator("main").text_content())

    notice = client.submit(**media.brief, **NEVER_RUN)["notice"]
    page.reload()
    expect(page.locator("#message")).to_have_text(notice)
    assert_no_commands()

    choose(page, "speaker", media.driver)
    choose(page, "audio", media.speech)
    radio(page, "By photo").check()
    choose(page, "person", media.image)  # Finding a person needs a recogniser, which this server lacks.
    button(page, "Make the video").click()
    expect(error_in(page, "person")).to_contain_text("model")
    assert_no_commands()


def test_the_page_says_what_a_dub_left_out(page, client, media):
    job = client.ended(client.submit(**media.brief))
    job["result"] |= {
        "unchanged": [[0, 1], [2, 4]],
        "unchanged_reasons": [{"reason": "no_face"}, {"reason": "covered"}],
        "unfitted": [{"text": word} for word in "abcd"],
        "speech_cut_seconds": 1.5,
        "dropped": ["subtitle track 1"],
        "transparency": "flattened",
    }
    page.route(f"**/v1/videos/{job['id']}", lambda route: route.fulfill(json=job))
    page.get_by_role("button", name="face.jpg + brief.wav").click()
    expect(page.locator("#facts")).to_contain_text(
        "For 3 s the footage is unchanged: no face was found; the mouth is covered. "
        "These lines were too long for their times: “a”, “b”, “c”, and 1 more. "
        "The last 1.5 s of the speech was cut off, because the video ends first. "
        "Not copied from the video: subtitle track 1. The transparent video was put on white."
    )


def test_the_page_carries_on_after_an_outage(page, server, client, media):
    client.ended(client.submit(**media.brief))
    page.reload()  # in case it has opened the video already
    row = page.get_by_role("button", name="face.jpg + brief.wav")
    expect(row).to_contain_text("succeeded")
    assert server.stop() == 0
    try:
        expect(page.locator("#outage")).to_contain_text("The server cannot be reached.")
        page.set_input_files("#motion-file", media.driver)
        button(page, "Try an example").click()
        row.click()
        expect(page.locator("#message")).to_have_text("Waiting for the server…")
        button(page, "Make the video").click()
        expect(error_in(page, "form")).to_contain_text("The video may not have been started.")
        screenshot(page, "outage")
    finally:
        server.start()
        server.ready()
    play(page)
    expect(summary(page, "Speaker")).to_have_text("example.jpg")
    expect(summary(page, "Sound")).to_have_text(re.compile(r"example.mp3, \d"))
    expect(summary(page, "Motion")).to_have_text("driver.mp4")
    expect(page.locator("#preview")).to_be_visible()
    expect(page.locator("#outage")).to_be_hidden()
    expect(page.locator(".error:visible")).to_have_text([re.compile("may not have been started")])


def test_a_request_whose_answer_was_lost_makes_one_video(page, client, media):
    def lose_the_answer(route):
        client.send_form(
            **media.brief, face=0, headers={"Idempotency-Key": route.request.headers["idempotency-key"]}
        )
        route.abort()

    choose(page, "speaker", media.image)
    choose(page, "audio", media.speech)
    expect(page.locator("#preview")).to_be_visible()
    page.route("**/v1/videos", lose_the_answer, times=1)
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/v1/videos")):
        button(page, "Make the video").click()
    job = make_video(page)
    assert [each["id"] for each in client.get("/v1/videos").json()["data"]] == [job["id"]]


def test_the_list_follows_what_happens_elsewhere(page, client, media):
    waiting = [client.submit(**media.brief, **NEVER_RUN) for _ in range(11)]
    done = client.ended(client.submit(**media.brief))
    rows = page.locator("#jobs li")
    expect(rows.first).to_contain_text("succeeded")
    button(page, "Show older").click()
    expect(rows).to_have_count(12)
    rows.first.get_by_role("button").click()
    play(page)
    client.delete(f"/v1/videos/{done['id']}")
    client.post(f"/v1/videos/{waiting[0]['id']}/cancel")
    client.delete(f"/v1/videos/{waiting[1]['id']}")
    expect(rows.locator(".badge")).to_have_text(["queued"] * 9 + ["canceled"])
    expect(error_in(page, "videos")).to_have_text("That video has been deleted, or has expired.")
    expect(page.locator("#video")).to_be_hidden()


def test_a_reload_shows_the_running_job_and_a_double_click_only_cancels_it(page, client, media):
    running = client.rendering(client.submit(**media.endless))
    client.submit(**media.brief, **NEVER_RUN)
    page.reload()
    expect(page.locator("#message")).to_contain_text("%")
    expect(page.locator("#current-title")).to_have_text("face.jpg + endless.wav")
    expect(button(page, "Cancel")).to_be_in_viewport()
    screenshot(page, "running")
    asked = []
    page.on("dialog", lambda dialog: asked.append(dialog.message))
    button(page, "Cancel").click()
    expect(page.locator("#status")).to_have_text("canceled")
    expect(page.locator("#current")).to_be_focused()  # so a second Enter does nothing either
    button(page, "Delete").hover()  # as if it had come under the pointer
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert (asked, client.job(running)["status"]) == ([], "canceled")


def test_a_failed_action_keeps_its_error_until_it_is_done_again(page, client, media):
    def drop_the_connection(pattern, method, action):
        def handle(route):
            return route.abort() if route.request.method == method else route.fallback()

        page.route(pattern, handle)
        with page.expect_event("requestfailed", lambda request: request.method == method):
            action()
        page.unroute(pattern, handle)

    def rename():
        page.get_by_label("Avatar's name").fill("Eileen")
        page.keyboard.press("Enter")

    def count(path):
        return len(client.get(path).json()["data"])

    waiting = client.submit(**media.brief, **NEVER_RUN)
    choose(page, "speaker", media.image)
    choose(page, "audio", media.speech)
    page.get_by_role("button", name="face.jpg + brief.wav").click()
    drop_the_connection("**/cancel", "POST", button(page, "Cancel").click)
    drop_the_connection("**/v1/videos", "POST", button(page, "Make the video").click)
    drop_the_connection("**/v1/avatars", "POST", button(page, "Save as an avatar").click)
    next_poll(page)
    expect(error_in(page, "videos")).to_contain_text("The video may not have been canceled. Try again.")
    expect(error_in(page, "form")).to_contain_text("The video may not have been started. Try again.")
    expect(error_in(page, "avatar")).to_contain_text("The avatar may not have been saved. Try again.")

    button(page, "Save as an avatar").click()
    button(page, "Cancel").click()
    expect(page.locator("#status")).to_have_text("canceled")
    drop_the_connection("**/v1/avatars/*", "PATCH", rename)
    expect(error_in(page, "avatar")).to_contain_text("The name may not have been saved.")
    drop_the_connection("**/v1/avatars/*", "DELETE", button(page, "Delete avatar").click)
    drop_the_connection(f"**/v1/videos/{waiting['id']}", "DELETE", button(page, "Delete").click)
    next_poll(page)
    expect(error_in(page, "videos")).to_contain_text("The video may not have been deleted. Try again.")
    expect(error_in(page, "avatar")).to_contain_text("The avatar may not have been deleted. Try again.")
    assert (count("/v1/videos"), count("/v1/avatars")) == (1, 1)

    button(page, "Delete avatar").click()
    button(page, "Delete").click()
    expect(page.locator("#jobs li, #avatar .tile")).to_have_count(0)
    assert (count("/v1/videos"), count("/v1/avatars")) == (0, 0)
    expect(page.locator("#avatars .error:visible, #videos .error:visible")).to_have_count(0)


def test_everyone_in_footage_is_offered_and_no_choice_outlives_its_file(page, media, tmp_path):
    both = pixels(write_footage(tmp_path / "both.mp4", people=2))
    alone = both.copy()
    alone[:, :, 224:] = 0
    late = make.video(tmp_path / "late.mp4", [*alone, *both], 12)  # One person enters after a second.
    choose(page, "speaker", late)
    choose(page, "audio", media.speech)
    radio(page, "By face").check()
    radio(page, "Face 2").check()
    tile = page.locator("#faces .tile").last
    assert min(tile.bounding_box()["width"], tile.bounding_box()["height"]) >= 44
    assert tile.locator("img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 160
    expect(summary(page, "Speaker")).to_have_text("late.mp4, face 2 of 2")
    screenshot(page, "people")
    assert make_video(page)["options"]["face"] == 1
    radio(page, "By photo").check()
    choose(page, "person", media.image)
    radio(page, "Replace a sentence").check()
    expect(page.locator("#sentences-state")).to_have_text("late.mp4 has no sound. Give the times yourself.")
    page.get_by_label("From", exact=True).fill("0.5")

    choose(page, "speaker", tmp_path / "both.mp4")
    expect(summary(page, "Speaker")).to_have_text("both.mp4, whoever speaks")
    expect(page.get_by_label("From", exact=True)).to_be_empty()
    expect(page.locator("#faces .tile, [data-file=person].filled")).to_have_count(0)


def test_two_avatars_of_one_photo_differ_in_name_and_picture(page, client, media):
    for face in ("Face 1", "Face 2"):
        choose(page, "speaker", media.pair)
        page.locator("#faces").get_by_role("radio", name=face).check()
        button(page, "Save as an avatar").click()
        expect(page.get_by_label("Avatar's name")).to_be_focused()
    page.keyboard.type("<b>Eileen")
    page.keyboard.press("Enter")
    expect(summary(page, "Speaker")).to_have_text("<b>Eileen, a saved avatar")
    page.reload()
    expect(page.locator("#avatar strong")).to_have_text(["<b>Eileen", "pair, face 1"])
    expect(portraits := page.locator("#avatar img[src^='blob:']")).to_have_count(2)
    assert portraits.first.screenshot() != portraits.last.screenshot()
    screenshot(page, "avatars")
    assert client.get("/v1/videos").json()["data"] == []  # Enter did not send the form.
    for avatar in client.get("/v1/avatars").json()["data"]:
        client.delete(f"/v1/avatars/{avatar['id']}")


def test_a_file_that_is_chosen_during_a_recording_wins(page, media):
    choose(page, "speaker", media.image)
    button(page, "Record").click()
    expect(summary(page, "Sound")).to_have_text("The recording under way")
    choose(page, "audio", media.speech)
    expect(button(page, "Record")).to_be_visible()
    assert make_video(page)["inputs"]["audio"] == "brief.wav"
    button(page, "Record").click()
    expect(page.locator("#record")).to_contain_text("Stop")
    button(page, "Try an example").click()
    expect(summary(page, "Sound")).to_have_text(re.compile(r"example.mp3, \d"))


def test_a_choice_that_needs_a_missing_model_is_refused_when_it_is_made(page, client, media):
    def refused(field, words):
        expect(error_in(page, field)).to_contain_text(words)
        button(page, "Make the video").click()
        expect(page.locator(f"[data-field={field}] :focus")).to_have_attribute("aria-invalid", "true")
        expect(error_in(page, field)).to_contain_text(words)

    choose(page, "speaker", media.image)
    choose(page, "audio", media.speech)
    for title in ("More options", "Captions", "Background and layout"):
        fold(page, title).click()
    for field, choice, usual, words in [
        ("engine", "vexpress", "lite", "No worker runs the vexpress engine"),
        ("captions", "srt", "", "speech recognition model"),
        ("background", "blur", "", "the model that cuts a person out"),
    ]:
        page.locator(f"#option-{field}").select_option(choice)
        refused(field, words)
        page.locator(f"#option-{field}").select_option(usual)
        expect(error_in(page, field)).to_be_empty()

    radio(page, "Script").check()
    page.get_by_role("textbox", name="Script").fill("Hello.")
    page.locator("#option-voice").select_option("af_heart")
    refused("voice", "the voice's model")
    choose(page, "speaker", media.driver)
    radio(page, "Translate a video").check()
    page.get_by_label("Translate into").select_option("French")
    refused("translate", "not installed and cannot be downloaded")
    radio(page, "By photo").check()
    expect(error_in(page, "person")).to_contain_text("face recognition model")
    assert client.get("/v1/videos").json()["data"] == []


def test_a_key_can_be_kept_changed_or_given_up_and_leaves_nothing_behind(browser, start, media, tmp_path):
    server = start(api_keys=f"{ANN},{BO}")
    server.client(ANN).send_form("/v1/avatars", image=media.image).raise_for_status()
    with visit(browser, server) as page:
        button(page, "Cancel").click()
        expect(page.locator("#server")).to_have_text("Signed out")
        button(page, "Sign in").click()
        sign_in(page, ANN)
        radio(page, "face.jpg").check()
        choose(page, "audio", media.speech)
        expect(page.locator("#preview")).to_be_visible()
        make_video(page)
        play(page)

        button(page, "Change key").click()
        type_key(page, "mistyped")
        expect(page.locator("#key-error")).to_have_text("That key was not accepted.")
        screenshot(page, "key")
        button(page, "Cancel").click()
        expect(summary(page, "Sound")).to_have_text("brief.wav, 0.4 s")
        assert make.frame_total(download(page, tmp_path)) == 12

        button(page, "Change key").click()
        sign_in(page, BO)
        server.client(BO).submit(image=media.pair, audio=media.speech, **NEVER_RUN)
        expect(page.locator("#jobs strong")).to_have_text(["pair.png + brief.wav"])
        expect(summary(page, "Sound")).to_have_text("Not chosen yet")
        expect(page.locator("#video:visible, #preview:visible, .tile, .filled")).to_have_count(0)

        withdrawn = {"Authorization": "Bearer withdrawn"}
        page.route("**/v1/capabilities", lambda route: route.continue_(headers=withdrawn), times=1)
        expect(page.locator("#key-error")).to_have_text("Your key is no longer accepted.")
        expect(page.locator("#jobs li")).to_have_count(0)

        sign_in(page, ANN)
        button(page, "Change key").click()
        button(page, "Sign out").click()
        expect(page.locator("#server")).to_have_text("Signed out")
        assert ANN not in page.evaluate("JSON.stringify(sessionStorage)")
