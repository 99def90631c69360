"""The most that an input may be, and the most that it may ask for."""

from dataclasses import dataclass
from math import inf

from talkface.pipelines.errors import LimitError

# What a pixel of one frame adds to a file, in bytes, for a talking head that fills the picture.
BYTES_PER_PIXEL = {"mp4": 0.02, "webm": 0.02, "mov": 0.5}


@dataclass(frozen=True)
class Limits:
    pixels: int = 210_000_000  # of a picture; phones reach 200 million
    video_pixels: int = 36_000_000  # of a video's frame; 8K is 35 million
    seconds: float = 4 * 3600  # of audio, video or keypoints
    bytes: int = 32 * 2**30  # of an audio or video file
    image_bytes: int = 512 * 2**20  # of a picture or keypoint file
    decode_bytes: int = 3 * 2**30  # of memory, for all the pictures that a process has open at once
    output_bytes: float = inf  # of a video that is made, as estimated before it is rendered
    voice_bytes: float = inf  # of all the voices that have been downloaded to this machine

    def check_output(self, frames: int, size: tuple[int, int], format: str | None) -> None:
        """Refuses a video whose estimated size is over the limit. Without a format, it is an MP4."""
        estimate = frames * size[0] * size[1] * BYTES_PER_PIXEL[format or "mp4"]
        if estimate > self.output_bytes:
            advice = "a smaller size or fewer frames" + (", or for webm or mp4" if format == "mov" else "")
            raise LimitError(
                f"The video would take about {estimate / 1e9:,.3g} GB, and the limit is "
                f"{self.output_bytes / 1e9:g} GB. Ask for {advice}."
            )
