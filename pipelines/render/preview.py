"""One finished frame, with the speaker at rest, to show a video's framing before it is made."""

from contextlib import closing

import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.layout import Layout
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.faces.portrait import Portrait
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.video.timeline import Timeline
from talkface.pipelines.media.video.yuv import to_rgb
from talkface.pipelines.tracking.shots import Shot


def portrait_still(scene: Layout, portrait: Portrait) -> Image:
    fitted = scene.fitted(portrait)
    with closing(scene.around_portrait([fitted.foreground], fitted, fps=1)) as frames:
        return to_rgb(next(frames))


def footage_still(scene: Layout, frame: Image, face: int | None) -> Image:
    """The frame is arranged as footage that holds nothing else. Its face number `face` is the speaker's."""
    faces = [] if face is None else find_faces(frame)[face:]
    shot = Shot(0, faces[0].box[None], has_faces=True) if faces else Shot(0)
    timeline = Timeline(frames=np.zeros(1, int), times=np.zeros(1))
    with closing(scene.around_footage([frame], size_of(frame), [shot], timeline)) as frames:
        return to_rgb(next(frames))
