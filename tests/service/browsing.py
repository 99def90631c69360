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


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    button(page, "Continue").click()
