"""Sends live frames and their audio to an RTMP receiver."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from urllib.parse import urlsplit

import av
import certifi

from talkface.pipelines.arrays import Image, Pcm16
from talkface.pipelines.errors import OptionError, OutputError
from talkface.pipelines.media.video.encode import AI_TAG
from talkface.pipelines.media.video.live_codecs import H264Encoder

SAMPLE_RATE = 48000  # In hertz.
AUDIO_BITS_PER_SECOND = 128_000
KEY_FRAME_SECONDS = 2  # A viewer can join only at a key frame.
TIMEOUT_SECONDS = 5  # A receiver that neither answers nor reads for this long has dropped.
MAX_FPS_DENOMINATOR = 1001


class RtmpAddress:
    """An address whose path, query and password are secret. As text, it is only its scheme, host and port."""

    def __init__(self, url: str) -> None:
        self.secret_url, self._public = url.strip(), ""
        with suppress(ValueError):
            parts = urlsplit(self.secret_url)
            is_rtmp = self.secret_url.startswith(("rtmp://", "rtmps://")) and self.secret_url.isprintable()
            if is_rtmp and parts.hostname and parts.port != 0 and parts.path.strip("/"):
                self._public = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        if not self._public:
            raise OptionError(
                "Bad option: to: it must look like rtmp://HOST/APP/KEY, or start with rtmps://."
            )

    def __repr__(self) -> str:
        return self._public


class RtmpConnection:
    """One connection, which the first frame opens. A failure is an `OutputError`, and is final."""

    def __init__(self, address: RtmpAddress, size: tuple[int, int], fps: float) -> None:
        self._address, self._fps = address, Fraction(fps).limit_denominator(MAX_FPS_DENOMINATOR)
        options = {
            "rw_timeout": str(TIMEOUT_SECONDS * 10**6),
            "tcp_nodelay": "1",
            "tls_verify": "1",  # FFmpeg would otherwise give the key to anyone who answers.
            "ca_file": os.environ.get("SSL_CERT_FILE") or certifi.where(),
            "flvflags": "no_duration_filesize",
        }
        self._output = av.open(address.secret_url, "w", format="flv", container_options=options)
        self._output.metadata["comment"] = AI_TAG
        self._encode = H264Encoder(size, fps, KEY_FRAME_SECONDS)
        self._video = self._output.add_mux_stream("h264", rate=self._fps, width=size[0], height=size[1])
        self._audio = self._output.add_stream("aac", rate=SAMPLE_RATE, layout="stereo")
        self._audio.bit_rate = AUDIO_BITS_PER_SECOND
        self._frames_sent = self._samples_sent = 0

    def send(self, image: Image, audio: Pcm16) -> None:
        """Sends the next frame, with its mono audio at `SAMPLE_RATE`."""
        encoded = self._encode(image)
        picture = av.Packet(encoded.data)
        picture.stream, picture.is_keyframe, picture.time_base = self._video, encoded.is_key, 1 / self._fps
        picture.pts = picture.dts = self._frames_sent
        sound = av.AudioFrame.from_ndarray(audio.repeat(2)[None], "s16", "stereo")
        sound.sample_rate, sound.pts = SAMPLE_RATE, self._samples_sent
        self._frames_sent += 1
        self._samples_sent += len(audio)
        with self._without_the_key():
            self._output.mux([picture, *self._audio.encode(sound)])

    def close(self) -> None:
        with suppress(av.FFmpegError):  # The receiver may have gone already.
            self._output.close()

    @contextmanager
    def _without_the_key(self) -> Iterator[None]:
        """Replaces FFmpeg's error, which quotes the whole address."""
        try:
            yield
        except av.FFmpegError as error:
            raise OutputError(f"Cannot stream to {self._address}: {str(error.strerror).lower()}.") from None
