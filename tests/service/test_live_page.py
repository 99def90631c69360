"""The browser's live client, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.service.browsing import chromium

ELSEWHERE = "talkface.test"  # the same server, under a name that is not a secure context
SPEAK = """async () => {
  const { connect } = await import("/static/live.js");
  const body = new FormData();
  body.append("image", await (await fetch("/static/example.jpg")).blob(), "example.jpg");
  const { url } = await (await fetch("/v1/live", { method: "POST", body })).json();
  const [canvas, start] = [document.createElement("canvas"), AudioBufferSourceNode.prototype.start];
  const [played, pictures, waiting] = [[], new Set(), {}];
  AudioBufferSourceNode.prototype.start = function (when) {
    played.push(...this.buffer.getChannelData(0).filter(Boolean).map((sample) => sample * 2 ** 15));
    start.call(this, when);
  };
  const next = (type) => new Promise((resolve) => (waiting[type] = resolve));
  const live = await connect(url, canvas, (event) => waiting[event.type]?.(event));
  while ((await next("picture")).time < 1) pictures.add(canvas.toDataURL());
  live.push(Int16Array.from({ length: 4000 }, (_, index) => index + 1));
  live.endTurn();
  const { time } = await next("speech_ended");
  while ((await next("picture")).time < time);
  live.close();
  return { codec: live.about.codec, played, pictures: pictures.size };
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium(f"--host-resolver-rules=MAP {ELSEWHERE} 127.0.0.1", "--no-proxy-server") as one:
        yield one


@pytest.fixture(scope="module")
def server(browser, start_for_module):
    return start_for_module(worker=False, allowed_hosts=ELSEWHERE)


@pytest.mark.parametrize(("host", "codec"), [("127.0.0.1", "h264"), (ELSEWHERE, "jpeg")])
def test_it_shows_the_face_and_plays_all_the_sound(browser, server, media, host, codec):
    with browser.new_page() as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(server.url.replace("127.0.0.1", host))
        page.set_input_files("#speaker-file", media.image)
        page.get_by_role("button", name="Talk live").click()
        state = page.get_by_role("dialog").get_by_role("status")
        expect(state).to_have_text("listening")
        page.get_by_role("button", name="Interrupt").click()
        expect(state).to_have_text("interrupted")
        page.get_by_role("button", name="Close").click()
        found = page.evaluate(SPEAK)
    assert (found["codec"], found["played"], faults) == (codec, list(range(1, 4001)), [])
    assert found["pictures"] > 1
