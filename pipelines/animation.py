"""A portrait and speech, and perhaps a driving video, in; a talking video out."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

from talkface.pipelines.arrays import Image
from talkface.pipelines.engines import Scene, load_engine
from talkface.pipelines.errors import NoFaceError, OptionError
from talkface.pipelines.faces.builtin import find_faces
from talkface.pipelines.faces.face import Face
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio import NoSoundError, Speech, open_speech
from talkface.pipelines.media.encode import check_video_output, is_folder, write_mp4, write_pngs
from talkface.pipelines.media.image import read_image
from talkface.pipelines.media.video import video_seconds
from talkface.pipelines.motion.driving import track_video
from talkface.pipelines.motion.timing import SAME_LENGTH, fit_track, frame_count
from talkface.pipelines.motion.track import load_track
from talkface.pipelines.options import Options
from talkface.pipelines.progress import OnProgress, Progress, ignore

Name = str | Path

STARTING = "starting on "  # a stage of the progress, followed by the device


@dataclass(frozen=True)
class Result:
    output: Path
    frames: int
    fps: float
    size: tuple[int, int]  # width, height
    engine: str
    device: str
    seed: int
    faces: int  # found in the portrait
    face: int  # the one that speaks
    missing: int  # frames of the driving video that had no face, and were bridged


def animate(
    portrait: Name,
    audio: Name | None = None,
    output: Name = "out.mp4",
    *,
    driving: Name | None = None,
    keypoints: Name | None = None,
    models: Name | None = None,
    mark: bool = True,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore,
    **options: Any,
) -> Result:
    """Renders `portrait` speaking `audio` to an MP4, or to PNG frames if `output` is a folder.

    The head moves as in the `driving` video or `keypoints` file; without `audio`, the video's sound is used.
    `options` are the fields of `Options`. Bad input raises an `InputError` before any frame is rendered,
    and `output` is touched only once the video is complete.
    """
    chosen = Options.parse(options)
    inputs = _Inputs.checked(portrait, audio, driving, keypoints, output, chosen)
    with _scene(inputs, chosen, limits, on_progress) as (scene, faces):
        on_progress(Progress(f"loading the {chosen.engine} engine", 0, 0))
        engine = load_engine(chosen.engine, chosen.device, _path(models))
        on_progress(Progress(STARTING + engine.device, 0, 0))
        size = scene.portrait.shape[1], scene.portrait.shape[0]
        with closing(engine.render(scene, on_progress)) as frames:
            if is_folder(output):
                write_pngs(Path(output), frames)
            else:
                write_mp4(Path(output), frames, size, chosen.fps, scene.speech, mark)
    return Result(
        output=Path(output),
        frames=scene.frames,
        fps=chosen.fps,
        size=size,
        engine=chosen.engine,
        device=engine.device,
        seed=scene.seed,
        faces=faces,
        face=chosen.face,
        missing=scene.track.missing if scene.track else 0,
    )


def check(
    portrait: Name,
    audio: Name | None = None,
    output: Name | None = None,
    *,
    driving: Name | None = None,
    keypoints: Name | None = None,
    limits: Limits = Limits(),
    **options: Any,
) -> int:
    """Raises the `InputError` that `animate` would, or else says about how many frames it would make.

    It loads no engine, and tracks a driving video only as far as its first face.
    """
    chosen = Options.parse(options)
    inputs = _Inputs.checked(portrait, audio, driving, keypoints, output, chosen)
    with _scene(inputs, chosen, limits, ignore, track_seconds=0) as (scene, _):
        if inputs.driving and not scene.speech:
            return frame_count(video_seconds(inputs.driving, limits), chosen.fps)
        return scene.frames


@dataclass(frozen=True)
class _Inputs:
    portrait: Path
    audio: Path | None
    driving: Path | None
    keypoints: Path | None

    @classmethod
    def checked(
        cls,
        portrait: Name,
        audio: Name | None,
        driving: Name | None,
        keypoints: Name | None,
        output: Name | None,
        options: Options,
    ) -> "_Inputs":
        if driving and keypoints:
            raise OptionError("Give a driving video or a keypoint file, not both.")
        if not (driving or keypoints):
            if not audio:
                raise OptionError("Give audio, a driving video or a keypoint file.")
            if options.fit != "auto" or options.retarget not in (None, "fix_face"):
                raise OptionError("The retarget and fit options need a driving video or a keypoint file.")
        inputs = cls(Path(portrait), _path(audio), _path(driving), _path(keypoints))
        if output is not None:
            check_video_output(output, *vars(inputs).values())
        return inputs


@contextmanager
def _scene(
    inputs: _Inputs, options: Options, limits: Limits, on_progress: OnProgress, track_seconds: float = inf
) -> Iterator[tuple[Scene, int]]:
    """The scene, and how many faces the portrait has."""
    portrait, faces = _portrait(inputs.portrait, options, limits)
    with ExitStack() as stack:
        speech: Speech | None = None
        if inputs.audio:
            speech = stack.enter_context(open_speech(inputs.audio, limits, on_progress))
        elif inputs.driving:
            with suppress(NoSoundError):
                speech = stack.enter_context(open_speech(inputs.driving, limits, on_progress))
        track = load_track(inputs.keypoints, options.fps, limits) if inputs.keypoints else None
        if inputs.driving:
            if speech and options.fit != "stretch":  # enough to tell that the rest would be cut
                track_seconds = min(track_seconds, speech.seconds + SAME_LENGTH + 1)
            track = track_video(inputs.driving, limits, on_progress, seconds=track_seconds)
        timed = speech or track
        assert timed, "_Inputs.checked asks for one or the other"
        frames = frame_count(timed.seconds, options.fps)
        track = track and fit_track(track, frames, options.fps, options.fit)
        seed = secrets.randbits(31) if options.seed is None else options.seed
        yield Scene(portrait, faces[options.face], speech, track, frames, seed, options), len(faces)


def _portrait(path: Path, options: Options, limits: Limits) -> tuple[Image, list[Face]]:
    image = read_image(path, limits, options.max_size)
    # H.264 needs even sides, and losing a row is the only way there that stretches nothing.
    image = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2].copy()
    faces = find_faces(image) if image.size else []
    if not faces:
        raise NoFaceError(f"No face was found in {path.name}: use a picture with a clear view of one.")
    if options.face >= len(faces):
        raise OptionError(
            f"There is no face {options.face} in {path.name}: it has {len(faces)}, counted from 0."
        )
    return image, faces


def _path(name: Name | None) -> Path | None:
    return Path(name) if name else None
