"""Translating, replacing a sentence and presenting on the web page, in Chromium at a phone's size."""

import re
from contextlib import closing

import numpy as np
import pytest
from playwright.sync_api import expect

from talkface.pipelines.options.retake import parse_time
from tests.footage import pixels, write_footage
from tests.media import make
from tests.scenes.decks import RED, nearest_colour, save_deck, save_pdf, save_picture
from tests.service.browsing import (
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
    press_on,
    radio,
    screenshot,
    summary,
    visit,
)
from tests.speech.chat_service import ChatService, completion

FPS = 6
SECONDS = 3
SMALL_SIZE = (256, 144)
# Records the length of each sound that is played outside the page's own players.
WATCH_SAMPLES = """() => {
  const { play } = HTMLAudioElement.prototype;
  window.samples = [];
  HTMLAudioElement.prototype.play = function () {
    return play.call(this).then(() => samples.push(this.duration));
  };
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as one:
        yield one


@pytest.fixture(scope="module")
def chat():
    with closing(ChatService()) as service:
        yield service


@pytest.fixture(scope="module")
def server(browser, chat, start_for_module):
    pytest.importorskip("piper")
    return start_for_module(translator=chat.url)


@pytest.fixture
def page(browser, server):
    with visit(browser, server, **PHONE) as page:
        yield page


@pytest.fixture(scope="module")
def talk(examples, tmp_path_factory):
    """Footage of one person, with the start of the sample speech."""
    folder = tmp_path_factory.mktemp("talk")
    make.ffmpeg("-i", examples / "speech.wav", f"-t {SECONDS}", speech := folder / "speech.wav")
    frames = list(pixels(write_footage(folder / "silent.mp4"))[::2]) * SECONDS
    return make.video(folder / "talk.mp4", frames, FPS, audio=speech)


def finished(page, server, job):
    job = server.client().ended(job)
    assert job["status"] == "succeeded", job
    expect(page.locator("#download")).to_be_visible()
    return job


def make_small(page):
    fold(page, "Background and layout").click()
    page.get_by_label("Size", exact=True).select_option("Other…")
    page.get_by_label("Width x height").fill("{}x{}".format(*SMALL_SIZE))
    fold(page, "More options").click()
    page.get_by_label("Frame rate").fill("2")
    return make_video(page)


def test_a_translation_is_corrected_before_it_is_dubbed(page, server, chat, media, talk, tmp_path):
    radio(page, "Translate a video").check()
    choose(page, "speaker", media.image)
    expect(page.locator("#speaker-fault")).to_have_text("face.jpg is a photo. Choose a video.")
    choose(page, "speaker", talk)
    button(page, "Check the lines first").click()
    expect(page.get_by_label("Translate into")).to_be_focused()
    page.get_by_label("Translate into").select_option("French")
    expect(page.locator("#option-voice optgroup")).to_have_attribute("label", "French")
    button(page, "Check the lines first").click()
    line = page.get_by_role("textbox", name="Line 1")
    expect(line).to_be_focused()
    expect(line).to_have_value(re.compile("PHOTO"))  # The translator answers in capitals.
    for other in page.locator("#lines textarea").all():
        other.fill("")
    line.fill("Oui,\n\n1 < 2 & 3.")
    page.get_by_label("Translate into").select_option("Spanish")
    expect(line).to_have_count(0)
    page.get_by_label("Translate into").select_option("French")
    expect(line).to_have_value("Oui,\n\n1 < 2 & 3.")
    expect(summary(page, "Sound")).to_contain_text("over the footage's music")
    assert_fits_a_phone_with_contrast(page)
    screenshot(page, "translate")

    asked = len(chat.requests)
    job = finished(page, server, make_video(page))
    expect(page.locator("#current-title")).to_have_text("talk.mp4 in French")
    assert "Oui, 1 < 2 & 3." in download(page, tmp_path, "Captions (SRT)").read_text("utf-8")
    assert (list(job["result"]["voices"].values()), len(chat.requests)) == (["ff_siwis"], asked)


def test_a_finished_translation_can_be_corrected(page, server, chat, tmp_path):
    slides = make.video(tmp_path / "slides.mp4", [np.zeros((64, 64, 3), np.uint8)] * 2, 1)
    chat.replies = [completion({"1": "Salt & <pepper>."})]
    subtitles = "WEBVTT\n\n00:00.250 --> 00:01.900\n<v Ann>Danke."
    job = server.ready().submit(video=slides, text=subtitles, translate="en", voice="en_US-ljspeech-medium")
    server.client().ended(job)
    page.get_by_role("button", name="slides.mp4 in English").click()
    button(page, "Correct the lines").click()
    expect(error_in(page, "videos")).to_contain_text("First choose slides.mp4 again")
    choose(page, "speaker", write_footage(tmp_path / "slides.mp4"))
    button(page, "Correct the lines").click()
    expect(page.get_by_role("textbox", name="Line 1")).to_have_value("Salt & <pepper>.")
    expect(radio(page, "Translate a video")).to_be_checked()
    choose(page, "speaker", write_footage(tmp_path / "other.mp4"))
    expect(page.locator("#lines li")).to_have_count(0)


def test_a_sentence_is_replaced_by_keyboard_in_a_voice_that_was_heard(page, server, talk, tmp_path):
    page.evaluate(WATCH_SAMPLES)
    radio(page, "Script").check()
    page.get_by_role("textbox", name="Script").fill("A script for another video.")
    press_on(page, "[name=task]", "ArrowRight")
    page.keyboard.press("ArrowRight")
    choose(page, "speaker", talk)
    expect(page.locator("#sentences label").first).to_be_visible()
    press_on(page, "[name=sentence]", "Space")
    expect(page.get_by_role("textbox", name="Script")).to_have_value(re.compile("photo"))
    press_on(page, "#times summary", "Enter")
    press_on(page, "#option-end", "Control+a")
    page.keyboard.type("0:01.5")
    press_on(page, "#option-text", "Control+a")
    page.keyboard.type("Hello.")
    page.locator("#option-voice").select_option("Ljspeech (medium quality), female, US")
    press_on(page, ".listen", "Enter")
    page.wait_for_function("() => samples[0] > 1")
    assert_fits_a_phone_with_contrast(page)
    screenshot(page, "replace")

    job = finished(page, server, make_video(page))
    assert parse_time(job["options"]["start"]) < 0.5 and parse_time(job["options"]["end"]) == 1.5
    changed = np.abs(pixels(download(page, tmp_path)).astype(int) - pixels(talk)).max((1, 2, 3)) > 30
    assert changed[: round(1.5 * FPS)].any() and not changed[round(1.5 * FPS) + 1 :].any()
    radio(page, "Make a face speak").check()
    expect(page.get_by_role("textbox", name="Script")).to_have_value("A script for another video.")


def test_a_deck_is_presented(page, server, media, tmp_path):
    radio(page, "Present a deck").check()
    drop(page.locator("#source-title"), save_deck(tmp_path / "deck.pptx", [("Moon", "Hello.")], ()))
    expect(page.locator("[data-file=presentation] span")).to_contain_text("1 slide.")
    choose(page, "speaker", media.image)
    button(page, "Make the video").click()
    expect(error_in(page, "slides")).to_have_text("Add a PDF of the deck's slides.")
    choose(page, "slides", save_pdf(tmp_path / "deck.pdf", [RED]))
    finished(page, server, make_small(page))
    expect(page.locator("#current-title")).to_have_text("deck.pptx + face.jpg")
    assert nearest_colour(make.rgba_frames(download(page, tmp_path), SMALL_SIZE)[0][50, 100]) == RED

    choose(page, "presentation", media.speech)
    expect(summary(page, "Sound")).to_have_text("The recording's own")
    expect(summary(page, "Slides")).to_have_count(0)  # They were the deck's.


def test_a_conversation_takes_a_photo_and_a_voice_for_each_name(page, server, media, tmp_path):
    (script := tmp_path / "talk.md").write_text("![](art/red.png)\n\nAnn: Hi.\n\nBo: Yes.\n")
    radio(page, "Present a deck").check()
    choose(page, "presentation", script)
    page.set_input_files("#pictures-file", save_picture(tmp_path / "red.png", RED))
    expect(summary(page, "Speakers")).to_have_text("Ann (no photo yet), Bo (no photo yet)")
    choose(page, "photo-1", media.image)
    button(page, "Make the video").click()
    expect(error_in(page, "photo-2")).to_have_text("Choose a photo of Bo.")
    page.set_input_files("#photo-2-file", media.driver)
    expect(error_in(page, "photo-2")).to_contain_text("photos, and not footage")
    (namesake := tmp_path / media.image.name).write_bytes(media.pair.read_bytes())
    choose(page, "photo-2", namesake)
    page.locator("#voice-2").select_option("John (medium quality), male, US")
    assert_fits_a_phone_with_contrast(page)
    screenshot(page, "conversation")

    job = finished(page, server, make_small(page))
    assert job["result"]["voices"] == {"Ann": "en_US-ljspeech-medium", "Bo": "en_US-john-medium"}
    expect(page.locator("#current-title")).to_have_text("talk.md + Ann, Bo")
