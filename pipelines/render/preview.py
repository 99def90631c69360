"""Composes one frame with the speaker at rest, to show a video's layout before it is rendered."""

from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.compositor import Arrangement, compose_frame
from talkface.pipelines.compose.layers import paste
from talkface.pipelines.compose.shots import arrange_footage
from talkface.pipelines.context import Context
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.errors import NoFaceError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.media.image.io import is_picture, read_image, size_of
from talkface.pipelines.media.video.decode import Video, open_video, read_frames
from talkface.pipelines.media.video.timeline import Timeline
from talkface.pipelines.media.video.yuv import to_rgb
from talkface.pipelines.options.video import DubOptions, PortraitOptions, VideoOptions
from talkface.pipelines.render.portrait import read_speaking_portrait
from talkface.pipelines.render.request import Request
from talkface.pipelines.tracking.shots import Shot
from talkface.pipelines.tracking.tracks import MAX_FACES

SAMPLE_CAPTION = "Captions appear here"
SEARCH_FPS = 4  # Footage is searched for its first face at this rate.
SEARCH_SECONDS = 10  # The search gives up this far into the footage.


def preview_portrait(request: Request[PortraitOptions], photo: Path) -> Image:
    portrait = read_speaking_portrait(photo, request.options, request.options.max_size, request.context)
    portrait = request.layout.fit_portrait(portrait)
    with closing(request.layout.arrange_portrait(portrait, [0])) as arrangements:
        return _finish(request, [Layer(portrait.foreground)], next(arrangements))


def preview_footage(request: Request[DubOptions], path: Path) -> Image:
    """`path` is a video, or a picture that stands for one. The frame is laid out as a shot of its own."""
    if is_picture(path):
        frame = read_image(path, request.context)
        faces = find_faces(frame, request.context.on_progress)
    else:
        frame, faces = first_frame_with_faces(open_video(path, request.context), request.context)
    speakers = [] if request.options.face is None else faces[request.options.face :]
    shot = Shot(0, speakers[0].box[None] if speakers else None, bool(faces), faces)
    timeline = Timeline(frames=np.zeros(1, int), times=np.zeros(1))
    with closing(
        arrange_footage(request.layout, [[Layer(frame)]], size_of(frame), [shot], timeline)
    ) as arranged:
        return _finish(request, *next(arranged))


def first_frame_with_faces(video: Video, context: Context) -> tuple[Image, list[Face]]:
    """If long footage starts without a face, this returns the last frame that was searched, and no faces."""
    with closing(read_frames(video, context.limits, exact=True, fps=SEARCH_FPS)) as frames:
        for _, frame in islice(frames, SEARCH_FPS * SEARCH_SECONDS):
            if faces := find_faces(frame, context.on_progress):
                return frame, faces[:MAX_FACES]
    if video.seconds <= SEARCH_SECONDS:
        raise NoFaceError(f"No face was found in {video.path.name}: use a video with a clear view of one.")
    return frame, []


def _finish(request: Request[VideoOptions], layers: list[Layer], arrangement: Arrangement) -> Image:
    frame = to_rgb(compose_frame(layers, arrangement))
    if font := request.captions.font:
        paste(frame, font.draw(SAMPLE_CAPTION, *size_of(frame)))
    return frame
