"""Composes one frame with the speaker at rest, to show a video's layout before it is rendered."""

from contextlib import closing
from itertools import islice
from pathlib import Path

from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.composition import Composition
from talkface.pipelines.compose.layers import paste
from talkface.pipelines.compose.shots import FilmedPerson
from talkface.pipelines.context import Context
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.errors import NoFaceError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.media.image.io import is_picture, read_image, size_of
from talkface.pipelines.media.video.decode import Video, open_video, read_frames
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
    composition = Composition(request.layout, [portrait])
    return _compose(request, composition, composition.portraits[0].foreground)


def preview_footage(request: Request[DubOptions], path: Path) -> Image:
    """`path` is a video, or a picture that stands for one. The frame is laid out as a shot of its own."""
    if is_picture(path):
        frame = read_image(path, request.context)
        faces = find_faces(frame, request.context.on_progress)
    else:
        frame, faces = first_frame_with_faces(open_video(path, request.context), request.context)
    speakers = [] if request.options.face is None else faces[request.options.face :]
    shot = Shot(0, speakers[0].box[None] if speakers else None, bool(faces), faces)
    return _compose(request, Composition(request.layout, [FilmedPerson(size_of(frame), [shot])]), frame)


def first_frame_with_faces(video: Video, context: Context) -> tuple[Image, list[Face]]:
    """If long footage starts without a face, this returns the last frame that was searched, and no faces."""
    with closing(read_frames(video, context.limits, exact=True, fps=SEARCH_FPS)) as frames:
        for _, frame in islice(frames, SEARCH_FPS * SEARCH_SECONDS):
            if faces := find_faces(frame, context.on_progress):
                return frame, faces[:MAX_FACES]
    if video.seconds <= SEARCH_SECONDS:
        raise NoFaceError(f"No face was found in {video.path.name}: use a video with a clear view of one.")
    return frame, []


def _compose(request: Request[VideoOptions], composition: Composition, picture: Image) -> Image:
    with closing(composition.frames([[[Layer(picture)]]], [0])) as frames:
        frame = to_rgb(next(frames))
    if font := request.captions.font:
        paste(frame, font.draw(SAMPLE_CAPTION, next(composition.caption_boxes())))
    return frame
