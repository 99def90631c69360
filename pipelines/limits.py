"""Defines the limits on the size of inputs and outputs."""

from dataclasses import dataclass
from math import inf

from talkface.pipelines.errors import LimitError

# Each pixel of each frame adds about so many bytes to a file, for a talking head that fills the picture.
BYTES_PER_PIXEL = {"mp4": 0.02, "webm": 0.02, "mov": 0.5}


@dataclass(frozen=True)
class Limits:
    """The largest inputs and outputs that a job accepts. Anything larger raises a `LimitError`."""

    pixels: int = 210_000_000  # A picture may have so many pixels. Phones reach 200 million.
    video_pixels: int = 36_000_000  # A video frame may have so many pixels. 8K has 35 million.
    seconds: float = 4 * 3600  # Audio, video or keypoints may last this long.
    bytes: int = 32 * 2**30  # An audio or video file may be this large.
    image_bytes: int = 512 * 2**20  # A picture or keypoint file may be this large.
    decode_bytes: int = 3 * 2**30  # All the pictures open in a process may take this much memory.
    output_bytes: float = inf  # A video may be this large, as estimated before it is rendered.
    voice_bytes: float = inf  # All the voices downloaded to this machine may take this much space.
    slides: int = 1000  # A presentation may have so many slides or scenes.
    deck_bytes: int = 2 * 2**30  # A PowerPoint file or a PDF may be this large.
    unpacked_bytes: int = 4 * 2**30  # A PowerPoint file, which is a ZIP archive, may unpack to this size.

    def check_output(self, frames: int, size: tuple[int, int], format: str | None) -> None:
        """Refuses a video whose estimated size is over the limit. Without a format, it is an MP4."""
        estimate = frames * size[0] * size[1] * BYTES_PER_PIXEL[format or "mp4"]
        if estimate > self.output_bytes:
            advice = "a smaller size or fewer frames" + (", or for webm or mp4" if format == "mov" else "")
            raise LimitError(
                f"The video would take about {estimate / 1e9:,.3g} GB, and the limit is "
                f"{self.output_bytes / 1e9:g} GB. Ask for {advice}."
            )
