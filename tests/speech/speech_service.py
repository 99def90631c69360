"""A speech service on loopback. It follows OpenAI's POST /audio/speech, and speaks with Piper."""

import io
import json
import wave
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import numpy as np

from talkface.pipelines.context import Context
from talkface.pipelines.options.speech import DEFAULT_VOICE
from talkface.pipelines.speech.tts.piper import PiperVoice

KEY = "sk-test-0123456789abcdef"
REQUIRED = {"model", "input", "voice"}
OPTIONAL = {"instructions", "response_format", "speed", "stream_format"}
VOICES = ("alloy", "nova")
LEADING_SECONDS = 0.4  # Hosted voices often start with silence.


def wav_bytes(samples, sample_rate, channels=1):
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((channels, 2, sample_rate, 0, "NONE", ""))
        file.writeframes(np.repeat(samples * 32767, channels).astype("<i2").tobytes())
    return content.getvalue()


def piper_wav(text, sample_rate=None, channels=1):
    """Another `sample_rate` than Piper's own changes the voice's pitch and pace."""
    samples, own_rate, _ = PiperVoice(DEFAULT_VOICE, "en").speak([text], Context())
    padded = np.pad(samples, (round(LEADING_SECONDS * own_rate), 0))
    return wav_bytes(0.5 * padded / np.abs(padded).max(), sample_rate or own_rate, channels)


def error(status, message, **headers):
    body = {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": None}}
    return status, json.dumps(body).encode(), headers


class SpeechService(ThreadingHTTPServer):
    """The next requests get `replies`, each a status, body and headers, or None for no answer at all."""

    def __init__(self, key=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.key, self.replies, self.requests, self.authorizations = key, [], [], []
        self.url, self.released = f"http://127.0.0.1:{self.server_port}/v1", Event()
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()

    def answer(self, path, authorization, request):
        self.requests.append(request)
        self.authorizations.append(authorization)
        if self.replies:
            return self.replies.pop(0)
        if path != "/v1/audio/speech":
            return error(404, "Unknown path")
        if self.key and authorization != f"Bearer {self.key}":
            return error(401, f"Incorrect API key provided: {authorization}")
        if not REQUIRED <= request.keys() <= REQUIRED | OPTIONAL or not 0 < len(request["input"]) <= 4096:
            return error(400, "Bad fields")
        if request["voice"] not in VOICES:
            return error(400, f"There is no voice {request['voice']}")
        return 200, piper_wav(request["input"]), {"Content-Type": "audio/wav"}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (reply := self.server.answer(self.path, self.headers["Authorization"], request)):
            self.server.released.wait()
            return
        status, body, headers = reply
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
