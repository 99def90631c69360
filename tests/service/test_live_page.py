"""The browser's live client, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.cli.command import PATIENCE
from tests.service.browsing import MICROPHONE, button, choose, chromium, error_in, fold, screenshot, visit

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
  const audioSessionTypes = [navigator.audioSession?.type];
  live.close();
  await next("closed");
  audioSessionTypes.push(navigator.audioSession?.type);
  return { codec: live.about.codec, played, pictures: pictures.size, audioSessionTypes };
}"""
# Damages the third H.264 picture so that Chromium's decoder fails, and records the last picture's format.
DAMAGE_A_PICTURE = """() => {
  const decode = VideoDecoder.prototype.decode;
  const create = window.createImageBitmap;
  window.createImageBitmap = (image) => {
    window.lastWasJpeg = image instanceof Blob;
    return create(image);
  };
  let count = 0;
  VideoDecoder.prototype.decode = function (chunk) {
    const data = new Uint8Array([0, 0, 0, 1, 0x65, ...Array(64).fill(255)]);
    decode.call(this, ++count === 3 ? new EncodedVideoChunk({ type: "delta", timestamp: 0, data }) : chunk);
  };
}"""
# Makes the audio clock an hour slow. A picture that trusted it would outwait the test.
WRONG_CLOCK = """() => {
  AudioContext.prototype.getOutputTimestamp = () =>
    ({ contextTime: -3600, performanceTime: performance.now() });
}"""
# Records the microphone's track, and the volume at which each piece of the avatar's sound is played.
WATCH_SOUND = """() => {
  const { connect } = AudioBufferSourceNode.prototype, devices = navigator.mediaDevices;
  const getUserMedia = devices.getUserMedia.bind(devices);
  window.volumes = [];
  AudioBufferSourceNode.prototype.connect = function (node) {
    volumes.push(node.gain.value);
    return connect.call(this, node);
  };
  devices.getUserMedia = async (constraints) => {
    const stream = await getUserMedia(constraints);
    [window.track] = stream.getTracks();
    return stream;
  };
}"""
ALL_THE_SOUND = list(range(1, 4001))


@pytest.fixture(scope="module")
def browser(examples):
    microphone = *MICROPHONE, f"--use-file-for-fake-audio-capture={examples / 'speech.wav'}"
    with chromium(
        f"--host-resolver-rules=MAP {ELSEWHERE} 127.0.0.1", "--no-proxy-server", *microphone
    ) as one:
        yield one


@pytest.fixture(scope="module")
def server(browser, start_for_module):
    return start_for_module(worker=False, allowed_hosts=ELSEWHERE, max_live=4)


def speak(page):
    timeout = f"new Promise((_, fail) => setTimeout(fail, {PATIENCE * 1000}, 'The session stalled.'))"
    return page.evaluate(f"Promise.race([({SPEAK})(), {timeout}])")


@pytest.mark.parametrize(("host", "codec"), [("127.0.0.1", "h264"), (ELSEWHERE, "jpeg")])
def test_it_shows_the_face_and_plays_all_the_sound(browser, server, media, host, codec):
    with browser.new_page() as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(server.url.replace("127.0.0.1", host))
        page.set_input_files("#speaker-file", media.image)
        page.get_by_role("button", name="Talk live").click()
        state = page.get_by_role("dialog").get_by_role("status")
        expect(state).to_have_text("ready")
        page.get_by_role("button", name="Interrupt").click()
        expect(state).to_have_text("interrupted")
        page.get_by_role("button", name="Close").click()
        found = speak(page)
    assert (found["codec"], found["played"], faults) == (codec, ALL_THE_SOUND, [])
    assert found["pictures"] > 1


def test_it_goes_on_in_jpeg_after_a_decoder_error(browser, server):
    with visit(browser, server) as page:
        page.get_by_role("heading", name="talkface").click()  # Browsers play sound only after a click.
        page.evaluate(DAMAGE_A_PICTURE)
        found = speak(page)
        assert (found["codec"], page.evaluate("lastWasJpeg")) == ("h264", True)
        assert found["played"] == ALL_THE_SOUND


def test_pictures_do_not_wait_for_a_wrong_audio_clock(browser, server):
    with visit(browser, server) as page:
        page.get_by_role("heading", name="talkface").click()
        page.evaluate(WRONG_CLOCK)
        assert speak(page)["played"] == ALL_THE_SOUND


@pytest.mark.parametrize(("before", "during"), [("auto", "play-and-record"), ("ambient", "ambient")])
def test_it_sets_the_audio_session_type_unless_the_page_has(browser, server, before, during):
    with visit(browser, server) as page:
        page.evaluate("type => Object.defineProperty(navigator, 'audioSession', { value: { type } })", before)
        assert speak(page)["audioSessionTypes"] == [during, before]


def test_the_microphone_speaks_through_the_face_without_echo(browser, server, media):
    with visit(browser, server) as page:
        page.evaluate(WATCH_SOUND)
        choose(page, "speaker", media.image)
        button(page, "Talk live").click()
        button(page, "Microphone").click()
        expect(page.locator("#talk-state")).to_have_text("speaking")
        page.wait_for_function("() => volumes.length > 15")
        screenshot(page, "microphone")
        assert page.evaluate("[Math.max(...volumes), track.getSettings().echoCancellation]") == [0, True]
        page.get_by_label("Play my voice back").check()
        page.wait_for_function("() => volumes.at(-1) === 1")
        button(page, "Close").click()
        page.wait_for_function("() => track.readyState === 'ended'")


def test_a_session_has_the_forms_layout(browser, server, media):
    corner = (
        "canvas => [canvas.width, canvas.height, ...canvas.getContext('2d').getImageData(4, 4, 1, 1).data]"
    )
    with visit(browser, server) as page:
        choose(page, "speaker", media.image)
        fold(page, "Background and layout").click()
        page.get_by_label("Shape").select_option("Circle")
        page.get_by_label("Size", exact=True).select_option("Other…")
        page.get_by_label("Width x height").fill("320x180")
        page.get_by_label("Background", exact=True).select_option("Transparent")
        button(page, "Talk live").click()
        expect(error_in(page, "background")).to_contain_text("live frames cannot be transparent")
        page.get_by_label("Background", exact=True).select_option("A colour…")
        page.get_by_label("Colour").fill("#0000c8")
        button(page, "Talk live").click()
        page.wait_for_function(f"() => ({corner})(document.getElementById('talker')).at(-1)")
        assert page.locator("#talker").evaluate(corner) == pytest.approx([320, 180, 0, 0, 200, 255], abs=12)


def test_a_new_voice_opens_one_session_once_there_is_something_to_say(browser, server, media):
    pytest.importorskip("piper")
    with visit(browser, server) as page:
        sockets = []
        page.on("websocket", lambda socket: sockets.append(socket))
        choose(page, "speaker", media.image)
        button(page, "Talk live").click()
        voices = page.locator("#talk-voice")
        expect(voices).to_be_visible()
        expect(voices.locator("optgroup").first).to_be_attached()
        default = voices.input_value()
        for key in ("Home", "ArrowDown", "ArrowDown"):
            voices.press(key)
        assert voices.input_value() != default
        voices.select_option(default)
        page.get_by_label("What to say").fill("Hi.")
        button(page, "Say it").click()
        expect(page.locator("#talk-state")).to_have_text("speaking")
        assert len(sockets) == 1

        voices.select_option("af_heart")
        with page.expect_websocket():
            page.get_by_label("What to say").press("Enter")
        assert [socket.is_closed() for socket in sockets] == [True, False]
