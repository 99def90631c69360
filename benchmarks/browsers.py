"""Walks the web page's main path in other browsers: `python -m benchmarks.browsers [firefox] [webkit]`.

Firefox needs `geckodriver` on PATH. WebKit needs WebKitGTK's `WebKitWebDriver`, GStreamer's libav plugin
and a display, such as `xvfb-run`'s. Set SCREENSHOTS to a folder to keep pictures of the page.
"""

import base64
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from benchmarks.samples import EXAMPLES, PORTRAIT, SPEECH, convert
from benchmarks.server import serving

WAIT_SECONDS = 180
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,  # It can then reach nothing but the server's own address.
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "dom.push.connection.enabled": False,
    "media.navigator.streams.fake": True,  # This gives it a microphone that beeps.
    "media.navigator.permission.disabled": True,
}
# Each browser has a driver and capabilities. WebKit's MiniBrowser has no traffic of its own to turn off.
BROWSERS: dict[str, tuple[str, dict[str, Any]]] = {
    "firefox": ("geckodriver", {"moz:firefoxOptions": {"args": ["-headless"], "prefs": FIREFOX_PREFERENCES}}),
    "webkit": ("WebKitWebDriver", {}),
}


class Browser:
    """Controls one session of the W3C WebDriver protocol."""

    def __init__(self, driver: httpx.Client, capabilities: dict[str, Any]) -> None:
        self._driver, self.path = driver, "/session"
        session = self.send("", capabilities={"alwaysMatch": capabilities})
        self.path += f"/{session['sessionId']}"
        self.version = session["capabilities"]["browserVersion"]

    def send(self, command: str, method: str = "POST", **body: Any) -> Any:
        response = self._driver.request(method, self.path + command, json=body if method == "POST" else None)
        if response.is_error:
            raise RuntimeError(f"{command}: {response.text}")
        return response.json()["value"]

    def evaluate(self, expression: str) -> Any:
        script = f"const $ = (selector) => document.querySelector(selector); return {expression}"
        return self.send("/execute/sync", script=script, args=[])

    def until(self, expression: str) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while not self.evaluate(f"Boolean({expression})"):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{expression}\n{self.evaluate('document.body.innerText')}")
            time.sleep(0.1)

    def _element(self, selector: str) -> str:
        [element_id] = self.send("/element", using="css selector", value=selector).values()
        return f"/element/{element_id}"

    def click(self, selector: str) -> None:
        self.send(f"{self._element(selector)}/click")

    def type(self, selector: str, text: object) -> None:
        """Types text into an element. A file input takes the file's path."""
        self.send(f"{self._element(selector)}/value", text=str(text))

    def screenshot(self, name: str) -> None:
        if folder := os.environ.get("SCREENSHOTS"):
            Path(folder, f"{name}.png").write_bytes(base64.b64decode(self.send("/screenshot", "GET")))


@contextmanager
def open_browser(name: str) -> Iterator[Browser]:
    program, capabilities = BROWSERS[name]
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with (
        subprocess.Popen(
            [program, f"--port={port}"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as run,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=WAIT_SECONDS, trust_env=False) as driver,
    ):
        try:
            while run.poll() is None:
                with suppress(httpx.ConnectError):
                    driver.get("/status")
                    break
                time.sleep(0.1)
            browser = Browser(driver, capabilities)
            try:
                yield browser
            finally:
                browser.send("", "DELETE")
        finally:
            run.terminate()


def make_and_play(browser: Browser, title: str) -> None:
    browser.click("#submit")
    browser.until(f"$('#current-title').textContent.includes('{title}') && !$('#video').hidden")
    browser.evaluate("void Object.assign($('#video'), { muted: true }).play()")
    browser.until("$('#video').currentTime > 0.2 && $('#video').videoWidth && !$('#download').hidden")


def walk_through(browser: Browser, name: str, url: str, speech: Path) -> Iterator[str]:
    """Takes each step of the main path, and yields its name once it has worked."""
    browser.send("/window/rect", width=1200, height=1000)
    browser.send("/url", url=url)
    browser.until("$('#server')?.textContent === 'Ready'")
    browser.evaluate(
        "void (window.faults = [], onerror = onunhandledrejection = (e) => faults.push(`${e.reason ?? e}`))"
    )
    browser.type("#speaker-file", PORTRAIT)
    browser.type("#audio-file", speech)
    browser.until("$('#preview').naturalWidth && $('#summary').textContent.includes('speech.wav, 1 s')")
    browser.screenshot(f"{name}-filled")
    make_and_play(browser, speech.name)
    yield "a photo and audio are previewed, made and played"

    browser.click("[name=source][value=script]")
    browser.click("#submit")
    browser.until("document.activeElement === $('#option-text') && $('#text-error').textContent")
    yield "an error leads to its field"

    browser.type("#option-text", "Hello.")
    browser.click("#layout summary")
    browser.click("#option-background [value=file]")
    browser.type("#background-file", EXAMPLES / "slide.png")
    browser.until("$('#summary').textContent.includes('1280')")
    browser.screenshot(f"{name}-layout")
    make_and_play(browser, "Hello.")
    browser.until("$('#caption-links').children.length === 2")
    browser.screenshot(f"{name}-done")
    yield "a script over a slide is played, with its captions"

    browser.click("#save-avatar")
    browser.until("$('#avatar').value")
    browser.click("#go-live")
    browser.until("$('#talk').open")
    watch = "() => (window.spoke ||= $('#talk-state').textContent === 'speaking')"
    browser.evaluate(f"new MutationObserver({watch}).observe($('#talk-state'), {{ childList: true }})")
    browser.type("#words", "Hello.\ue007")  # The last character is the Enter key.
    browser.until("window.spoke")
    browser.until("$('#talker').getContext('2d').getImageData(99, 99, 1, 1).data[0]")
    browser.screenshot(f"{name}-live")
    browser.click("#hang-up")
    yield "a saved avatar talks live"

    if name == "firefox":  # The MiniBrowser has no fake microphone.
        browser.click("[name=source][value=audio]")
        browser.click("#record")
        browser.until("/Stop .[1-9]/.test($('#record').textContent)")
        make_and_play(browser, "recording")
        yield "a recording is spoken"
    if faults := browser.evaluate("faults"):
        raise RuntimeError(f"The page raised {faults}")


def main() -> None:
    names = sys.argv[1:] or list(BROWSERS)
    if missing := [BROWSERS[name][0] for name in names if not shutil.which(BROWSERS[name][0])]:
        sys.exit(f"{missing[0]} is not on PATH.")
    with TemporaryDirectory() as folder, serving(Path(folder)) as service:
        speech = convert(SPEECH, Path(folder, "speech.wav"), t=1)
        for name in names:
            with open_browser(name) as browser:
                for step in walk_through(browser, name, str(service.client.base_url), speech):
                    print(f"{name} {browser.version}: {step}", flush=True)


if __name__ == "__main__":
    main()
