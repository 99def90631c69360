"""One finished frame, with the speaker at rest, to show a video's framing before it is made."""

from contextlib import closing
from pathlib import Path

import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.scene import Scene
from talkface.pipelines.faces.footage import Footage
from talkface.pipelines.faces.portrait import Portrait
from talkface.pipelines.media.image import size_of
from talkface.pipelines.media.timeline import plan_timeline
from talkface.pipelines.media.video import Video
from talkface.pipelines.media.yuv import pixels


def portrait_still(scene: Scene, portrait: Portrait) -> Image:
    fitted = scene.fitted(portrait)
    with closing(scene.around_portrait([fitted.foreground], fitted, fps=1)) as frames:
        return pixels(next(frames))


def footage_still(scene: Scene, frame: Image, path: Path) -> Image:
    """The frame is arranged as footage of one second that holds nothing else."""
    width, height = size_of(frame)
    video = Video(path, seconds=1, frame_seconds=1, pixels=width * height, is_hdr=False, colours=None)
    footage = Footage(video, (width, height), np.zeros(1), cuts=[0, 1], runs=[], people=0)
    timeline = plan_timeline(footage.times, 0, frame.nbytes, video.frame_seconds, video.seconds)
    with closing(scene.around_footage([frame], footage, timeline)) as frames:
        return pixels(next(frames))
