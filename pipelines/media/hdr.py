"""HDR as an ordinary screen shows it. Read as it is stored, it looks grey and washed out."""

from typing import Any

import ffmpeg
import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe

from talkface.pipelines.arrays import Image

HDR_TRANSFERS = {16: "smpte2084", 18: "arib-std-b67"}  # PQ and HLG: H.273's numbers, and ffmpeg's names
WHITE_NITS, PEAK_NITS = 203, 1000  # cd/m²: paper white, and the brightest that is not clipped


def is_hdr(description: str) -> bool:
    """Of a video stream, as ffmpeg describes it."""
    return any(f"bt2020nc/bt2020/{name}" in description for name in HDR_TRANSFERS.values())


def tone_map_stream(video: Any, alpha: bool = False) -> Any:
    """An ffmpeg-python stream in BT.709. Skin keeps its level, and highlights roll off."""
    return (
        video.filter("crop")  # to whole chroma samples, which zscale insists on
        .filter("zscale", transfer="linear", npl=WHITE_NITS)
        .filter("format", "gbrapf32le" if alpha else "gbrpf32le")
        .filter("zscale", primaries="bt709")
        .filter("tonemap", "mobius", param=0.6, peak=PEAK_NITS / WHITE_NITS, desat=0)
        .filter("zscale", transfer="bt709")
        .filter("format", "gbrap" if alpha else "gbrp")
    )


def tone_map_picture(image: Image, primaries: int, transfer: int) -> Image:
    raw = {"format": "rawvideo", "pix_fmt": "rgb24"}
    stored = ffmpeg.input("pipe:", s="{}x{}".format(*image.shape[1::-1]), **raw)
    tagged = stored.filter("setparams", color_primaries=primaries, color_trc=transfer)
    mapped, _ = (
        tone_map_stream(tagged)
        .output("pipe:", **raw)
        .run(get_ffmpeg_exe(), input=image.tobytes(), quiet=True)
    )
    return np.frombuffer(mapped, np.uint8).reshape(image.shape)
