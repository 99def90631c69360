"""`talkface live`, against a real RTMP server on the loopback address."""

import json
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import av
import numpy as np
import PIL.Image
import pytest
from scipy.signal import correlate
from typer.testing import CliRunner

from talkface.app.cli.main import build
from talkface.pipelines.errors import OptionError, OutputError
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.media.rtmp import SAMPLE_RATE, RtmpAddress, RtmpConnection
from talkface.pipelines.media.video.encode import AI_TAG
from talkface.pipelines.motion.lips.prediction import to_floats
from talkface.pipelines.motion.lips.streaming import StreamingLipModel
from talkface.pipelines.options.speech import VoiceOptions
from talkface.pipelines.streaming import stream
from talkface.pipelines.voices import LiveVoice
from tests.cli.command import PATIENCE, TALKFACE, until

KEY = "secret-stream-key"
FPS = 25
LINE = "Bob may buy a map, but Pam bought a mop."


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def mediamtx(folder, port, **settings):
    """Runs a receiver that accepts only the path live/KEY."""
    if not (program := shutil.which("mediamtx")):
        pytest.skip("mediamtx is not installed")
    settings |= dict.fromkeys(("rtsp", "hls", "webrtc", "srt"), False)
    settings |= {"rtmpAddress": f"127.0.0.1:{port}", "rtmpsAddress": f"127.0.0.1:{port}"}
    (config := folder / "mediamtx.yml").write_text(json.dumps(settings | {"paths": {f"live/{KEY}": {}}}))
    with (log := folder / "mediamtx.log").open("w") as file:
        process = subprocess.Popen([program, config], stdout=file, cwd=folder)
    try:
        until(lambda: "listener opened" in log.read_text())
        yield log
    finally:
        process.kill()
        process.wait()


def watch(url, opened):
    """Reads a stream until it ends, and calls `opened` once it has joined."""
    seen = SimpleNamespace(times=[], images=[], sound=[], sound_start=None, keys=[])
    resample = av.AudioResampler("s16", "mono", 16000)
    with av.open(url, timeout=PATIENCE, options={"analyzeduration": "200000"}) as source:
        opened()
        try:
            for packet in source.demux(video=0, audio=0):
                if packet.stream.type == "video" and packet.is_keyframe:
                    seen.keys.append(bytes(packet))
                for frame in packet.decode() if seen.keys else ():
                    if packet.stream.type == "video":
                        seen.times.append(frame.time)
                        seen.images.append(frame.to_ndarray(format="rgb24"))
                    else:
                        seen.sound_start = frame.time if seen.sound_start is None else seen.sound_start
                        seen.sound += [part.to_ndarray()[0] for part in resample.resample(frame)]
        except OSError:  # The receiver hangs up when its publisher does.
            pass
    seen.sound = np.concatenate(seen.sound)
    return seen


def best_lag(signal, pattern):
    """The index in `signal` at which `pattern` fits best."""
    return correlate(signal - np.mean(signal), pattern - np.mean(pattern), "valid").argmax()


def test_it_reconnects_and_streams_speech_in_sync_at_a_constant_rate(examples, tmp_path):
    pytest.importorskip("piper")
    port, log = free_port(), tmp_path / "log"
    url = f"rtmp://127.0.0.1:{port}/live/{KEY}"
    PIL.Image.open(examples / "astronaut.png").crop((120, 20, 330, 230)).save(photo := tmp_path / "face.png")
    command = [*TALKFACE, "live", photo, "--size", "320x240", "--json"]
    with log.open("w") as errors:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
        with mediamtx(tmp_path, port):
            process = subprocess.Popen(command, env=os.environ | {"TALKFACE_TO": url}, **pipes)
            until(lambda: "Streaming" in log.read_text() or process.poll() is not None)
    try:
        until(lambda: "Reconnecting" in log.read_text() or process.poll() is not None)
        with mediamtx(tmp_path, port), ThreadPoolExecutor(1) as pool:
            until(lambda: "again" in log.read_text() or process.poll() is not None)
            text = b"[paws 2s]\xff\n\n" + f"[pause 500ms] {LINE}\n".encode()
            replies = []
            seen = watch(url, lambda: replies.append(pool.submit(process.communicate, text, PATIENCE)))
            printed, _ = replies[0].result()
    finally:
        process.kill()

    result = json.loads(printed)
    assert (process.returncode, result["spoken"], result["skipped"], result["reconnections"]) == (0, 1, 1, 1)
    assert "Line 1 was skipped" in log.read_text() and KEY not in log.read_text()
    assert np.diff(seen.times) == pytest.approx(1 / FPS, abs=0.002)
    assert seen.images[0].shape == (240, 320, 3)
    assert all(AI_TAG.encode() in key for key in seen.keys)

    [speech] = LiveVoice(VoiceOptions()).say(LINE, 16000)
    start = best_lag(seen.sound.astype(float), speech.astype(float))
    assert np.corrcoef(seen.sound[start : start + len(speech)], speech)[0, 1] > 0.9
    model = StreamingLipModel(low_latency=False)
    predicted = model.push(to_floats(speech)).then(model.flush()).lips.gap_cm[::2]
    first = round((seen.sound_start + start / 16000 - seen.times[0]) * FPS)
    margin = 6  # In frames.
    images = seen.images[first - margin : first + len(predicted) + margin]
    gaps = np.array([landmarks.measure(find_faces(image)[0].mesh)[landmarks.GAP] for image in images])
    # A repeated picture is late, so on a busy machine the lips may seem to lag.
    assert -1 <= best_lag(gaps, predicted) - margin <= (margin if result["repeated_frames"] else 1)


def test_a_refused_key_ends_the_stream_at_once_and_is_not_quoted(examples, tmp_path):
    pytest.importorskip("piper")
    port = free_port()
    with mediamtx(tmp_path, port), pytest.raises(OutputError, match=f"rtmp://127.0.0.1:{port}: ") as caught:
        stream(examples / "astronaut.png", f"rtmp://127.0.0.1:{port}/live/wrong-{KEY}", ["Hi."], max_size=200)
    assert KEY not in str(caught.value) and caught.value.__suppress_context__


def test_an_rtmps_receiver_must_have_a_trusted_certificate(tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    request = "req -x509 -newkey rsa:2048 -nodes -keyout server.key -out server.crt -subj /CN=localhost"
    subprocess.run(["openssl", *request.split()], cwd=tmp_path, check=True, capture_output=True)
    port = free_port()

    def send():
        connection = RtmpConnection(RtmpAddress(f"rtmps://localhost:{port}/live/{KEY}"), (64, 64), FPS)
        for _ in range(5):
            connection.send(np.zeros((64, 64, 3), np.uint8), np.zeros(SAMPLE_RATE // FPS, np.int16))
        connection.close()

    with mediamtx(tmp_path, port, rtmpEncryption="strict"):
        with pytest.raises(OutputError):
            send()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.crt"))
        send()


@pytest.mark.parametrize("url", [KEY, f"file:///{KEY}", f"rtmp://127.0.0.1:{KEY}/a", "rtmp://127.0.0.1"])
def test_a_bad_address_is_refused_without_being_quoted(url):
    with pytest.raises(OptionError, match="rtmp://HOST") as caught:
        stream("photo.jpg", url, [])
    assert KEY not in str(caught.value)


@pytest.mark.parametrize("arguments", [["photo.jpg", KEY], [f"rtmp://127.0.0.1/live/{KEY}"]])
def test_a_misplaced_key_is_refused_without_being_quoted(arguments):
    result = CliRunner().invoke(build(["live"]), ["live", *arguments, "--to", "rtmp://127.0.0.1/live"])
    assert result.exit_code == 2 and "rtmp://HOST" in result.output and KEY not in result.output


def test_an_address_shows_only_its_host():
    assert str(RtmpAddress(f"rtmps://ann:{KEY}@localhost:443/{KEY}?key={KEY}")) == "rtmps://localhost:443"
