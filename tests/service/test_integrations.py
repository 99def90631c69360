"""The Pipecat and LiveKit packages, in an environment of their own, against a real server."""

import os
import socket
import subprocess
from contextlib import suppress

import httpx
import pytest
from playwright.sync_api import expect

from tests.cli.command import PATIENCE, until
from tests.conftest import ROOT
from tests.service.browsing import button, chromium, screenshot

KEY = "bot-0123456789abcdef"
INTEGRATIONS = ROOT / "integrations"
# Returns the picture's size once it has changed and sound has been heard.
WATCH = """async (video) => {
  const context = new AudioContext(), analyser = context.createAnalyser(), sound = new Float32Array(2048);
  context.createMediaStreamSource(video.srcObject).connect(analyser);
  const canvas = document.createElement("canvas"), pictures = new Set();
  for (let isHeard = false; !isHeard || pictures.size < 5; ) {
    await new Promise((resolve) => setTimeout(resolve, 20));
    canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
    if (pictures.size < 5) pictures.add(canvas.toDataURL());
    analyser.getFloatTimeDomainData(sound);
    isHeard ||= Math.max(...sound) > 0.05;
  }
  window.seen = [video.videoWidth, video.videoHeight];
}"""


@pytest.fixture(scope="module")
def python():
    if not (path := os.environ.get("PIPECAT_PYTHON")):
        pytest.skip("PIPECAT_PYTHON does not name a Python that has the integrations, as .ci/run makes one")
    return path


@pytest.fixture(scope="module")
def environment(python, start_for_module, media):
    server = start_for_module(worker=False, api_keys=KEY, max_live=4)
    variables = {"AVATAR_URL": server.url, "AVATAR_IMAGE": str(media.image), "AVATAR_API_KEY": KEY}
    return os.environ | variables | {"PYTHONPATH": str(INTEGRATIONS)}


@pytest.mark.parametrize("framework", ["pipecat", "livekit"])
def test_a_frameworks_own_classes_drive_the_face(python, environment, framework):
    command = [python, "-m", "pytest", "-q", "-c", "pyproject.toml", "-p", "no:cacheprovider", "check.py"]
    subprocess.run(command, cwd=INTEGRATIONS / framework, env=environment, check=True)


def test_the_webrtc_example_plays_in_chromium(python, environment, media):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url, files = f"http://127.0.0.1:{port}", [media.image, media.medium["audio"]]
    command = [python, "webrtc_example.py", environment["AVATAR_URL"], *files, "--port", str(port)]

    def is_serving():
        assert example.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(url, trust_env=False).is_success
        return False

    # Without this flag, the peers would look each other up by multicast on the local network.
    with chromium("--disable-features=WebRtcHideLocalIpsWithMdns") as browser:
        example = subprocess.Popen(command, cwd=INTEGRATIONS / "pipecat", env=environment)
        try:
            until(is_serving)
            page = browser.new_page()
            page.set_default_timeout(PATIENCE * 1000)
            page.goto(url)
            button(page, "Connect").click()
            expect(page.get_by_role("status")).to_have_text("connected")
            page.locator("video").evaluate(f"(video) => void ({WATCH})(video)")
            button(page, "Speak").click()
            width, height = page.wait_for_function("window.seen").json_value()
            screenshot(page, "webrtc")
        finally:
            example.kill()
            example.wait()
    assert (width, height) == (512, 512)
