"""Tone-maps HDR for an ordinary screen, on which it would otherwise look grey and washed out."""

from typing import Any

import ffmpeg
import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe

from talkface.pipelines.arrays import Image

# This maps H.273's numbers for PQ and HLG to ffmpeg's names.
HDR_TRANSFERS = {16: "smpte2084", 18: "arib-std-b67"}
WHITE_NITS = 203  # This is the brightness of white paper, in cd/m².
PEAK_NITS = 1000  # Anything brighter is clipped.


def is_hdr(description: str) -> bool:
    """Returns whether ffmpeg's description of a video stream names an HDR transfer function."""
    return any(f"bt2020nc/bt2020/{name}" in description for name in HDR_TRANSFERS.values())


def tone_map_stream(video: Any, alpha: bool = False) -> Any:
    """Converts an ffmpeg-python stream to BT.709. Skin keeps its level, and highlights roll off."""
    return (
        video.filter("crop")  # This crops to whole chroma samples, which zscale requires.
        .filter("zscale", transfer="linear", npl=WHITE_NITS)
        .filter("format", "gbrapf32le" if alpha else "gbrpf32le")
        .filter("zscale", primaries="bt709")
        .filter("tonemap", "mobius", param=0.6, peak=PEAK_NITS / WHITE_NITS, desat=0)
        .filter("zscale", transfer="bt709")
        .filter("format", "gbrap" if alpha else "gbrp")
    )


def tone_map_picture(image: Image, primaries: int, transfer: int) -> Image:
    """Converts an HDR picture to BT.709. `primaries` and `transfer` are H.273's numbers."""
    raw = {"format": "rawvideo", "pix_fmt": "rgb24"}
    stored = ffmpeg.input("pipe:", s="{}x{}".format(*image.shape[1::-1]), **raw)
    tagged = stored.filter("setparams", color_primaries=primaries, color_trc=transfer)
    job = tone_map_stream(tagged).output("pipe:", **raw)
    mapped, _ = job.run(get_ffmpeg_exe(), input=image.tobytes(), quiet=True)
    return np.frombuffer(mapped, np.uint8).reshape(image.shape)
