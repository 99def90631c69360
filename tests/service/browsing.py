"""Chromium on the web page of a real server. Set SCREENSHOTS to a folder to keep pictures of it."""

import base64
import mimetypes
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.cli.command import PATIENCE

QUIET = "--disable-background-networking --disable-component-update --disable-sync --disable-quic"
PHONE = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True}
MICROPHONE = ("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream")
CONTRAST = Path(__file__).with_name("contrast.js").read_text()
MIN_CONTRAST = {"text": 4.5, "edge": 3}  # These are the ratios of WCAG AA.
OUTSIDE_THEIR_CARDS = """() => [...document.querySelectorAll(".card *")].filter((node) => {
    const [own, card] = [node, node.closest(".card")].map((each) => each.getBoundingClientRect());
    return node.checkVisibility() && own.right > card.right;
}).map((node) => node.outerHTML)"""
MAKE_FILES = """(files) => {
    const transfer = new DataTransfer();
    for (const [data, name, type] of files) {
        transfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name, { type }));
    }
    return transfer;
}"""

expect.set_options(timeout=PATIENCE * 1000)


@contextmanager
def chromium(*flags):
    if not (path := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET.split(), *flags])


@contextmanager
def visit(browser, server, path="/", **device):
    """A page that must raise no error, break no content policy, and ask no other host for anything."""
    own = server.url
    with browser.new_context(**{"viewport": {"width": 1200, "height": 860}} | device) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page, faults, urls = context.new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda request: urls.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(own + path)
        yield page
        assert not faults and all(url.startswith((own, "blob:", "data:")) for url in urls)


def screenshot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def fold(page, title):
    return page.locator("summary", has_text=title)


def summary(page, row):
    return page.locator(f"#summary dt:text-is('{row}') + dd")


def error_in(page, field):
    return page.locator(f"[data-field={field}] > .error")


def choose(page, role, path):
    """Returns once the server has checked the file and the page has taken it."""
    page.set_input_files(f"#{role}-file", path)
    expect(page.locator(f"[data-file={role}] strong")).to_have_text(path.name)
    expect(page.locator(f"[data-file={role}] span")).not_to_contain_text("…")
    expect(page.locator(f"[data-file={role}] strong")).to_have_text(path.name)


def drop(target, *paths):
    files = [
        (base64.b64encode(path.read_bytes()).decode(), path.name, mimetypes.guess_type(path)[0] or "")
        for path in paths
    ]
    target.dispatch_event("drop", {"dataTransfer": target.page.evaluate_handle(MAKE_FILES, files)})


def make_video(page):
    """The job, as the server answered."""
    with page.expect_response(lambda r: r.url.endswith("/v1/videos") and r.request.method == "POST") as sent:
        button(page, "Make the video").click()
    assert sent.value.status == 202, sent.value.text()
    expect(page.locator("#submit")).to_have_text("Make the video")
    return sent.value.json()


def download(page, folder, link="Download"):
    with page.expect_download() as started:
        page.get_by_role("link", name=link).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def play(page):
    """Returns once the player has been seen to advance."""
    expect(page.locator("#video")).to_be_visible()
    advance = "v => new Promise((done) => { v.ontimeupdate = () => done(v.videoWidth); v.play() })"
    assert page.locator("#video").evaluate(advance) > 0


def radio(page, name):
    return page.get_by_role("radio", name=name)


def type_key(page, key):
    page.get_by_label("API key").fill(key)
    button(page, "Continue").click()


def sign_in(page, key):
    """Returns once the page has been loaded again with the key."""
    with page.expect_event("load"):
        type_key(page, key)


def next_poll(page):
    """Returns once a poll that began after the call has been answered and acted on."""
    for _ in range(2):
        with page.expect_request("**/v1/capabilities"):
            pass


def press_on(page, selector, key):
    """Tabs to an element, and presses a key there."""
    for _ in range(60):
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return page.keyboard.press(key)
        page.keyboard.press("Tab")
    pytest.fail(f"{selector} cannot be reached by keyboard")


def assert_fits_a_phone_with_contrast(page):
    """Checks both themes, and returns what was measured."""
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        found = page.evaluate(CONTRAST)
        assert [each for each in found if each["ratio"] < MIN_CONTRAST[each["kind"]]] == []
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    assert page.evaluate(OUTSIDE_THEIR_CARDS) == []
    return found
