"""Builds and inspects media files for tests."""

import subprocess
from pathlib import Path

import cv2
import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe
from pillow_heif import register_heif_opener

from talkface.pipelines.media.image.io import read_image

EXAMPLES = Path(__file__).parents[2] / "examples"
SPEECH = EXAMPLES / "speech.wav"
PORTRAIT = EXAMPLES / "astronaut.png"
ALPHA_CODECS = {
    "vp9.webm": "-c:v libvpx-vp9 -pix_fmt yuva420p -crf 8 -deadline realtime",
    "vp8.webm": "-c:v libvpx -pix_fmt yuva420p -auto-alt-ref 0",
    "prores.mov": "-c:v prores_ks -profile:v 4444 -pix_fmt yuva444p10le",
    "png.mov": "-c:v png",
}

register_heif_opener()  # so that tests can save HEIC with Pillow


def ffmpeg(*arguments, stdin=None):
    """Strings are split at spaces, and paths are not. Returns stdout."""
    words = [w for a in arguments for w in (a.split() if isinstance(a, str) else [f"file:{a}"])]
    command = [get_ffmpeg_exe(), "-v", "error", "-y", *words]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def describe(path):
    """What ffmpeg says of a file's streams and metadata."""
    command = [get_ffmpeg_exe(), "-hide_banner", "-i", f"file:{path}"]
    return subprocess.run(command, capture_output=True).stderr.decode(errors="replace")


def speech(path, seconds, options=""):
    ffmpeg("-i", SPEECH, f"-t {seconds} {options}", path)
    return path


def video(path, frames, fps=30, options="", audio=None):
    height, width, _ = frames[0].shape
    ffmpeg(
        f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i -",
        *(["-i", audio] if audio else []),
        f"-pix_fmt yuv420p -preset ultrafast {options}",
        path,
        stdin=b"".join(frame.tobytes() for frame in frames),
    )
    return path


def transparent_video(path, frames, fps=12):
    """The frames are RGBA that is not premultiplied, and the file's name is one of `ALPHA_CODECS`."""
    height, width, _ = frames[0].shape
    raw = f"-f rawvideo -pix_fmt rgba -s {width}x{height} -r {fps} -i -"
    ffmpeg(raw, ALPHA_CODECS[path.name], path, stdin=b"".join(frame.tobytes() for frame in frames))
    return path


def rgba_frames(path, size):
    """[frames, height, width, 4], of a video or a folder of PNGs. ffmpeg's own VP9 decoder drops alpha."""
    decoder = "-c:v libvpx-vp9" if path.suffix == ".webm" else ""
    exact = "-sws_flags accurate_rnd+full_chroma_int -fps_mode passthrough"
    data = ffmpeg(
        decoder, "-i", path / "%06d.png" if path.is_dir() else path, exact, "-f rawvideo -pix_fmt rgba -"
    )
    return np.frombuffer(data, np.uint8).reshape(-1, size[1], size[0], 4)


def as_hdr(transfer):
    """Filters from an ordinary picture to BT.2100, with white at its reference level."""
    return f"format=gbrp,setparams=color_primaries=bt709:color_trc=bt709,zscale=p=bt2020:t={transfer}:npl=203"


def samples(path, rate=16_000, channels=1):
    """[samples, channels]"""
    data = ffmpeg("-i", path, f"-f f32le -ar {rate} -ac {channels} -")
    return np.frombuffer(data, np.float32).reshape(-1, channels)


def frame_total(path):
    return len(ffmpeg("-i", path, "-an -s 2x2 -fps_mode passthrough -pix_fmt gray -f rawvideo -")) // 4


def cut_off(path, keep=0.5):
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * keep)])
    return path


def head():
    """The astronaut's head and shoulders, 224 px square: small, so that tests are quick."""
    return read_image(PORTRAIT)[10:234, 112:336].copy()


def sway(seconds):
    """How far to the right `swaying` has moved the head, in pixels."""
    return 12 * np.sin(np.asarray(seconds) * 3)


def swaying(times, picture=None):
    picture = head() if picture is None else picture
    shifts = (np.float32([[1, 0, shift], [0, 1, 0]]) for shift in sway(times))
    return [cv2.warpAffine(picture, s, picture.shape[1::-1], borderMode=cv2.BORDER_REFLECT) for s in shifts]
