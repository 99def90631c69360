"""A portrait and speech, and perhaps a driving video, in; a talking video out."""

import secrets
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from talkface.pipelines.compose.layers import compose
from talkface.pipelines.context import Context
from talkface.pipelines.engines import ENGINES, load_engine
from talkface.pipelines.engines.protocols import RenderInput
from talkface.pipelines.faces.portrait import Portrait, read_portrait
from talkface.pipelines.faces.validation import validate_portrait
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.video.decode import Transparency
from talkface.pipelines.media.video.encode import write_video
from talkface.pipelines.motion.driving.driver import transfer_motion
from talkface.pipelines.motion.generator import MotionGenerator
from talkface.pipelines.options.video import AnimateOptions
from talkface.pipelines.progress import OnProgress, Progress, Stage, ignore
from talkface.pipelines.render.inputs import open_inputs
from talkface.pipelines.render.output import open_finishing
from talkface.pipelines.runtime.files import StrPath, optional_path
from talkface.pipelines.runtime.prefetch import prefetch
from talkface.pipelines.speech.sources import choose_speech

SEED_BITS = 31  # of a random seed, so that it is exact in any language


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
    transparency: Transparency | None  # of a transparent background video


def animate(
    portrait: StrPath,
    audio: StrPath | None = None,
    output: StrPath = "out.mp4",
    *,
    driving: StrPath | None = None,
    keypoints: StrPath | None = None,
    script: StrPath | None = None,
    font: StrPath | None = None,
    background: StrPath | None = None,
    captions: StrPath | None = None,
    overwrite: bool = False,
    models: StrPath | None = None,
    mark: bool = True,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore,
    **options: Any,
) -> Result:
    """Renders `portrait` speaking `audio` to an MP4, WebM or MOV, or to PNG frames if `output` is a folder.

    The `text` option or a `script` file takes the place of `audio`. `captions` is an .srt or .vtt to write.
    A caption file that talkface did not write, or that has been edited, is replaced only with `overwrite`.
    `background` is "transparent", "blur", a colour, or a picture or video file.
    The head moves as in the `driving` video or `keypoints` file; without speech, the video's sound is used.
    `options` are the fields of `AnimateOptions`. Bad input raises an `InputError` before any frame is rendered,
    and `output` is touched only once the video is complete.
    """
    files = portrait, audio, driving, keypoints, script
    chosen, captioner, scene = open_finishing(
        AnimateOptions,
        options,
        output,
        files,
        captions,
        font,
        background,
        Context(limits, models=models, on_progress=on_progress),
        overwrite,
    )
    source, folder = choose_speech(audio, script, chosen), scene.models
    sources = source, optional_path(driving), optional_path(keypoints)
    picture = read_speaker(Path(portrait), chosen, Context(limits, on_progress=on_progress))
    seed = choose_seed(chosen.seed)
    with open_inputs(*sources, chosen, limits, on_progress, models=folder) as (speech, track, frames):
        limits.check_output(frames, scene.size(picture.size), chosen.format)
        captioner.listen(speech, frames / chosen.fps, folder, on_progress)
        on_progress(Progress(Stage.LOADING, 0, 0))
        engine = load_engine(chosen.engine, chosen.device, folder)
        size, picture = scene.size(picture.size), scene.fitted(picture)
        driver = (
            transfer_motion(track, picture, chosen.retarget, chosen.liveliness, lips=not source)
            if track
            else None
        )
        performer = MotionGenerator(chosen.fps, seed, chosen.liveliness, driver)
        with prefetch(performer.perform(speech.chunks() if speech else (), frames)) as motion:
            subject, performance = engine.prepare(picture), RenderInput(frames, seed, motion, speech, track)
            with (
                closing(engine.render(subject, performance, chosen, on_progress)) as layers,
                closing(compose(layers, subject.background)) as composed,
                closing(scene.around_portrait(composed, picture, chosen.fps)) as arranged,
                captioner.added_to(arranged, count(0, 1 / chosen.fps)) as video,
            ):
                sound = speech.original if speech else None
                write_video(output, video, size, chosen.fps, sound, mark, alpha=scene.is_transparent)
    return Result(
        output=Path(output),
        frames=frames,
        fps=chosen.fps,
        size=size,
        engine=chosen.engine,
        device=engine.device,
        seed=seed,
        faces=len(picture.faces),
        face=chosen.face,
        missing=track.missing if track else 0,
        transparency=scene.video.transparency if scene.video else None,
    )


def check(
    portrait: StrPath | None,
    audio: StrPath | None = None,
    output: StrPath | None = None,
    *,
    driving: StrPath | None = None,
    keypoints: StrPath | None = None,
    script: StrPath | None = None,
    font: StrPath | None = None,
    background: StrPath | None = None,
    captions: StrPath | None = None,
    overwrite: bool = False,
    models: StrPath | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore,
    **options: Any,
) -> int:
    """Raises the `InputError` that `animate` would, or else says about how many frames it would make.

    It loads no engine or voice, and decodes only the start of the sound and of a driving video.
    Without `portrait`, for one that has been checked before, it checks the rest.
    """
    files = portrait, audio, driving, keypoints, script
    chosen, captioner, scene = open_finishing(
        AnimateOptions,
        options,
        output,
        files,
        captions,
        font,
        background,
        Context(limits, models=models, on_progress=on_progress),
        overwrite,
    )
    sources = choose_speech(audio, script, chosen), optional_path(driving), optional_path(keypoints)
    size = (
        read_speaker(Path(portrait), chosen, Context(limits, on_progress=on_progress)).size
        if portrait
        else None
    )
    with open_inputs(*sources, chosen, limits, on_progress, header_only=True, models=scene.models) as inputs:
        captioner.check(inputs.speech)
        limits.check_output(inputs.frames, scene.size(size or (chosen.max_size,) * 2), chosen.format)
        return inputs.frames


def check_speaker(portrait: Path, *, limits: Limits, on_progress: OnProgress, **options: Any) -> None:
    """As `check`, for a photo that comes without speech."""
    read_speaker(portrait, AnimateOptions.parse(options), Context(limits, on_progress=on_progress))


def choose_seed(seed: int | None) -> int:
    return secrets.randbits(SEED_BITS) if seed is None else seed


def read_speaker(path: Path, options: AnimateOptions, context: Context) -> Portrait:
    portrait = read_portrait(path, context, options.max_size, options.face)
    validate_portrait(
        portrait.image, portrait.face, portrait.faces, ENGINES[options.engine].face_limits, path.name
    )
    return portrait
