"""Encodes live frames one by one in this process, because a pipe to ffmpeg would hold a frame back."""

from fractions import Fraction
from io import BytesIO
from typing import NamedTuple
from uuid import UUID

import av
import numpy as np
import PIL.Image

from talkface.pipelines.arrays import Image
from talkface.pipelines.media.video.codecs import CODECS
from talkface.pipelines.media.video.encode import AI_TAG
from talkface.pipelines.media.video.formats import MP4

KEY_FRAME_SECONDS = 4
# With a fixed quantiser, x264 does not analyse each frame first, which saves a fifth of its time.
X264_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "profile": "baseline", "qp": "23"}
X264_COLOURS = "colorprim=bt709:transfer=iec61966-2-1:colormatrix=bt709"
JPEG_QUALITY = 80

# The tag is an H.264 SEI message of the kind "user data, unregistered", which decoders ignore.
_TAG = UUID("6f1d3c52-8b7e-4a19-9c45-d2e87a61b3f4").bytes + AI_TAG.encode()
TAG_SEI = b"\0\0\0\1\x06\x05" + bytes([len(_TAG)]) + _TAG + b"\x80"


class EncodedFrame(NamedTuple):
    data: bytes
    is_key: bool  # A key frame can be decoded without those before it.


class H264Encoder:
    """Encodes each frame as one H.264 access unit, in Annex B format."""

    def __init__(
        self, size: tuple[int, int], fps: float, key_frame_seconds: float = KEY_FRAME_SECONDS
    ) -> None:
        self._x264 = x264 = av.CodecContext.create("libx264", "w")
        x264.width, x264.height = size
        x264.pix_fmt, x264.thread_count, x264.gop_size = "yuv420p", 1, round(key_frame_seconds * fps)
        x264.framerate, x264.time_base = Fraction(round(fps)), Fraction(1, round(fps))
        x264.options = X264_OPTIONS | {"x264-params": X264_COLOURS}
        self._frame_count = 0

    def __call__(self, image: Image) -> EncodedFrame:
        planes = np.frombuffer(CODECS[MP4].planes(image), np.uint8).reshape(-1, image.shape[1])
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        frame.pts, self._frame_count = self._frame_count, self._frame_count + 1
        [packet] = self._x264.encode(frame)
        return EncodedFrame(TAG_SEI * packet.is_keyframe + bytes(packet), packet.is_keyframe)


def encode_jpeg(image: Image) -> EncodedFrame:
    PIL.Image.fromarray(image).save(file := BytesIO(), "JPEG", quality=JPEG_QUALITY, comment=AI_TAG)
    return EncodedFrame(file.getvalue(), True)
