"""Sets how each format is encoded, and converts frames to the raw planes that its encoder takes."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.media.video.formats import MOV, MP4, WEBM
from talkface.pipelines.media.video.yuv import Colours, Frame, YuvFrame, half_size, to_rgb, to_ycbcr

# This maps ffmpeg's raw pixel formats to the tags by which a container names them.
FOURCC = {"yuv420p": b"I420", "yuva420p": b"Y4\x0b\x08", "yuv444p": b"444P", "yuva444p": b"Y4\x00\x08"}


class Codec(NamedTuple):
    video_options: dict[str, Any]  # These are ffmpeg's output options for the frames.
    file_options: dict[str, Any]  # These are for the sound and the container.
    # These raise the quality, so that what a dub leaves alone loses nothing visible.
    footage_options: dict[str, Any]
    still_options: dict[str, Any]  # These suit frames in which most of the picture never changes.
    sample_rates: str  # The format's players accept these rates.
    half_chroma: bool = True

    def pixel_format(self, alpha: bool) -> str:
        return f"yuv{'a' * alpha}{420 if self.half_chroma else 444}p"

    def colours(self, frame: Frame) -> Colours:
        """Returns the colour tags of the samples that `planes` gives for this frame."""
        return frame.colours if isinstance(frame, YuvFrame) and self.half_chroma else Colours()

    def planes(self, frame: Frame) -> bytes | memoryview:
        """Returns the planes Y, Cb, Cr and any alpha, in less than half the time of ffmpeg's conversion."""
        even = 0, 0, frame.shape[1] // 2 * 2, frame.shape[0] // 2 * 2
        if isinstance(frame, YuvFrame) and self.half_chroma:
            if even[2:] == frame.size:
                return frame.samples.data  # This saves a copy.
            return b"".join(np.ascontiguousarray(plane).data for plane in frame.planes(even))
        frame = to_rgb(frame, even)
        has_alpha = frame.shape[2] == 4
        full = chroma = _ycbcr(frame)
        # Halving while colour is premultiplied keeps transparent pixels from tinting others.
        if self.half_chroma:
            chroma = _ycbcr(half_size(frame)) if has_alpha else half_size(full)
        planes = [(full, 0), (chroma, 1), (chroma, 2)] + [(frame, 3)] * has_alpha
        return b"".join(cv2.extractChannel(*plane).data for plane in planes)


CODECS = {
    MP4: Codec(
        {
            "vcodec": "libx264",
            "preset": "superfast",  # At 1080p, this takes two thirds of veryfast's time, for twice the size.
            "crf": 20,
            "bf": 0,
        },
        # At this bit rate the fast AAC coder is as good as the default, in less than half the time.
        {"acodec": "aac", "audio_bitrate": "192k", "aac_coder": "fast", "movflags": "+faststart"},
        {"crf": 17},
        # Without rate control, x264 does not analyse each frame first. That halves its time for a slide and
        # a presenter, and the slide comes out sharper.
        {"crf": -1, "qp": 19, "x264-params": "scenecut=0:weightp=0"},
        "48000|44100|32000|24000|22050|16000",
    ),
    WEBM: Codec(
        {
            "vcodec": "libvpx-vp9",
            "deadline": "realtime",  # With cpu-used, this takes a ninth of the default's time.
            "cpu-used": 8,
            "row-mt": 1,
            "lag-in-frames": 0,  # At this deadline, lookahead only takes memory.
            "crf": 22,
            "video_bitrate": 0,
        },
        {"acodec": "libopus", "audio_bitrate": "128k"},
        {"crf": 18},
        {},
        "48000",
    ),
    MOV: Codec(
        # A fixed quantiser saves the search for one, which is four fifths of the time.
        {"vcodec": "prores_ks", "profile:v": "4444", "q:v": 9, "alpha_bits": 8},
        {"acodec": "pcm_s16le"},
        {},
        {},
        "48000|44100",
        half_chroma=False,
    ),
}


def unpremultiply(frame: Image) -> Image:
    """Converts premultiplied RGBA to the straight alpha that files hold. RGB is returned as it is."""
    if frame.shape[2] == 3:
        return frame
    # Resampling can leave a colour above its alpha, which would wrap round.
    limit = cv2.cvtColor(cv2.extractChannel(frame, 3), cv2.COLOR_GRAY2RGBA)
    return cv2.cvtColor(cv2.min(frame, limit), cv2.COLOR_mRGBA2RGBA)


def _ycbcr(frame: Image) -> Image:
    colour = frame if frame.shape[2] == 3 else cv2.cvtColor(unpremultiply(frame), cv2.COLOR_RGBA2RGB)
    return cv2.transform(colour, to_ycbcr(Colours()))
