"""Footage and new speech in; the same footage, saying that, out."""

from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np

from talkface.pipelines.arrays import true_spans
from talkface.pipelines.compose.layers import compose
from talkface.pipelines.compose.layout import Layout
from talkface.pipelines.context import Context
from talkface.pipelines.engines import load_engine
from talkface.pipelines.engines.protocols import RenderInput
from talkface.pipelines.errors import OptionError
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.faces.models.loading import load_recognizer
from talkface.pipelines.faces.portrait import read_portrait
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio import mixing
from talkface.pipelines.media.audio.decode import AudioTrack, NoAudioError, open_audio
from talkface.pipelines.media.video.chapters import fit_chapters
from talkface.pipelines.media.video.decode import Transparency, Video, open_video, with_transparency
from talkface.pipelines.media.video.encode import can_be_transparent, is_folder, write_video
from talkface.pipelines.media.video.timeline import Timeline, plan_timeline, read_timeline
from talkface.pipelines.motion.generator import lip_motion_at
from talkface.pipelines.motion.timing import frame_count
from talkface.pipelines.options.layout import TRANSPARENT
from talkface.pipelines.options.video import DubOptions
from talkface.pipelines.progress import OnProgress, ignore
from talkface.pipelines.render.output import open_finishing
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.runtime.files import StrPath, check_output, optional_path
from talkface.pipelines.runtime.prefetch import prefetch
from talkface.pipelines.speech.sources import SpeechSource, choose_speech, open_source
from talkface.pipelines.tracking.footage import Footage
from talkface.pipelines.tracking.footage import survey as survey_footage
from talkface.pipelines.tracking.gaps import Gap
from talkface.pipelines.tracking.people import SpeakerSelection, optional_recognizer
from talkface.pipelines.tracking.surveys import read_survey, write_survey

MIN_RUN_SECONDS = 0.3  # a shorter view of the mouth would be all fade
PHOTO_PIXELS = 1920
MIN_CUT_SECONDS = 0.1  # less speech past the end is only the padding that audio codecs add


@dataclass(frozen=True)
class Dub:
    output: Path
    frames: int
    seconds: float
    size: tuple[int, int]  # width, height
    engine: str
    device: str
    people: int  # found in the footage
    unchanged: list[tuple[float, float]]  # from and to, in seconds
    unchanged_reasons: list[Gap]  # the same times, split by the reason for each
    speech_cut_seconds: float  # of speech, left out because the video ends first
    dropped: list[str]  # the footage's tracks, and its chapters, that the output does not have
    transparency: Transparency | None  # of transparent footage, or of a transparent background video


@dataclass(frozen=True)
class Survey:
    """What the first pass found. The fields are those of a `Dub` of the footage's own length."""

    output: Path
    frames: int
    seconds: float
    size: tuple[int, int]
    people: int
    unchanged: list[tuple[float, float]]
    unchanged_reasons: list[Gap]


def dub(
    video: StrPath,
    audio: StrPath | None = None,
    output: StrPath = "out.mp4",
    *,
    person: StrPath | None = None,
    script: StrPath | None = None,
    font: StrPath | None = None,
    background: StrPath | None = None,
    captions: StrPath | None = None,
    overwrite: bool = False,
    survey: StrPath | None = None,
    models: StrPath | None = None,
    mark: bool = True,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore,
    **options: Any,
) -> Dub:
    """Makes the main speaker of `video`, or the `person` in a photo, say `audio`.

    The `text` option or a `script` file takes the place of `audio`. `captions` is an .srt or .vtt to write.
    A caption file that talkface did not write, or that has been edited, is replaced only with `overwrite`.
    `background` is "transparent", "blur", a colour, or a picture or video file.
    `options` are the fields of `DubOptions`. Bad input raises an `InputError` before any frame is rendered,
    and `output` is touched only once the video is complete.
    `survey` is a file that `prepare` made of this video and speaker, and saves doing that again.
    """
    files = video, audio, person, script
    chosen, captioner, scene = open_finishing(
        DubOptions,
        options,
        output,
        files,
        captions,
        font,
        background,
        Context(limits, models=models, on_progress=on_progress),
        overwrite,
    )
    spoken, folder, photo = _speech_source(audio, script, chosen), scene.models, optional_path(person)
    source = _open(video, photo, chosen, Context(limits, on_progress=on_progress))
    with open_source(spoken, chosen, Context(limits, models=folder, on_progress=on_progress)) as speech:
        assert speech.original
        captioner.check(speech)
        footage = read_footage(
            source,
            photo,
            optional_path(survey),
            chosen,
            Context(limits, models=folder, on_progress=on_progress),
        )
        engine = load_engine(chosen.engine, chosen.device, folder)
        timeline, seconds = _timeline(footage, speech.seconds, chosen)
        limits.check_output(len(timeline.frames), scene.size(footage.size), chosen.format)
        captioner.listen(speech, seconds, folder, on_progress)
        keep_alpha = scene.has_new_background or can_be_transparent(output)
        source = with_transparency(source, keep_alpha, Context(limits, on_progress=on_progress))
        transparency = _transparency(source, scene)
        if source.transparency == "kept":
            scene = _with_transparent_margins(scene, footage.size)
        size, fps = scene.size(footage.size), 1 / source.frame_seconds
        with (
            prefetch(lip_motion_at(timeline.times, speech.chunks())) as motion,
            closing(read_timeline(source, timeline, limits)) as shown,
        ):
            subject = engine.prepare_footage(footage, limits, on_progress)
            performance = RenderInput(len(timeline.frames), 0, motion, speech, footage=shown)
            layers = engine.render(subject, performance, chosen, on_progress)
            with (
                closing(layers),
                closing(compose(layers, subject.background)) as composed,
                closing(scene.around_footage(composed, footage.size, footage.shots(), timeline)) as arranged,
                captioner.added_to(arranged, timeline.times) as frames,
            ):
                sound = _sound(speech.original, source.path, seconds, chosen, limits)
                alpha = scene.is_transparent or transparency == "kept"
                chapters = fit_chapters(source.header.chapters, seconds)
                write_video(output, frames, size, fps, sound, mark, timeline.times, alpha, chapters)
    unchanged = _unchanged(footage, timeline, seconds)
    return Dub(
        Path(output),
        len(timeline.frames),
        seconds,
        size,
        chosen.engine,
        engine.device,
        footage.people,
        unchanged,
        footage.gaps(timeline, seconds),
        speech_cut_seconds=_speech_cut_seconds(speech.seconds, seconds),
        dropped=_dropped(source, output),
        transparency=transparency,
    )


def prepare(
    video: StrPath,
    output: StrPath,
    *,
    person: StrPath | None = None,
    models: StrPath | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore,
    **options: Any,
) -> Survey:
    """Tracks the speaker and collects their mouths, for `dub` to take as `survey` any number of times."""
    chosen, folder, photo = DubOptions.parse(options), optional_path(models), optional_path(person)
    check_output(Path(output), Path(video), photo)
    source = _open(video, photo, chosen, Context(limits, on_progress=on_progress))
    origin = _origin(source, photo, chosen)
    footage = read_footage(
        source, photo, None, chosen, Context(limits, models=folder, on_progress=on_progress)
    )
    engine = load_engine(chosen.engine, chosen.device, folder)
    prepared = engine.to_arrays(engine.prepare_footage(footage, limits, on_progress))
    write_survey(Path(output), replace(footage, prepared=prepared), origin)
    timeline, seconds = _timeline(footage, 0, DubOptions.parse({"length": "video"}))
    unchanged = _unchanged(footage, timeline, seconds)
    reasons = footage.gaps(timeline, seconds)
    return Survey(
        Path(output), len(timeline.frames), seconds, footage.size, footage.people, unchanged, reasons
    )


def check(
    video: StrPath | None,
    audio: StrPath | None = None,
    output: StrPath | None = None,
    *,
    person: StrPath | None = None,
    script: StrPath | None = None,
    font: StrPath | None = None,
    background: StrPath | None = None,
    captions: StrPath | None = None,
    overwrite: bool = False,
    prepared: Mapping[str, Any] | None = None,
    models: StrPath | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore,
    **options: Any,
) -> int:
    """Raises the `InputError` that `dub` would, or else says about how many frames it makes.

    It decodes no footage, so it cannot tell whether the speaker is in it.
    Without `video`, for footage that has been checked before, it checks the rest. `prepared` then holds the
    fields of that footage's `Survey`, if it has one.
    """
    files = video, audio, person, script
    chosen, captioner, scene = open_finishing(
        DubOptions,
        options,
        output,
        files,
        captions,
        font,
        background,
        Context(limits, models=models, on_progress=on_progress),
        overwrite,
    )
    spoken, folder, photo = _speech_source(audio, script, chosen), scene.models, optional_path(person)
    source = _check_footage(video, photo, chosen, Context(limits, on_progress=on_progress)) if video else None
    with open_source(
        spoken, chosen, Context(limits, models=folder, on_progress=on_progress), header_only=True
    ) as speech:
        captioner.check(speech)
        if source:
            seconds = _length(source.seconds, speech.seconds, chosen) - source.start
            side = isqrt(source.pixels)  # the estimate of the file's size needs only the area
            size, fps = (side, side), 1 / source.frame_seconds
        elif prepared:
            seconds = _length(prepared["seconds"], speech.seconds, chosen)
            size, fps = prepared["size"], prepared["frames"] / prepared["seconds"]
        else:
            return 0
        frames = frame_count(seconds, fps)
        limits.check_output(frames, scene.size(size), chosen.format)
        return frames


def check_speaker(
    video: StrPath,
    *,
    person: StrPath | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore,
    **options: Any,
) -> Video:
    """As `check`, for `prepare`."""
    return _check_footage(
        video, optional_path(person), DubOptions.parse(options), Context(limits, on_progress=on_progress)
    )


def _check_footage(video: StrPath, photo: Path | None, options: DubOptions, context: Context) -> Video:
    source = _open(video, photo, options, context)
    if photo:
        read_portrait(photo, context, PHOTO_PIXELS)
    return source


def _open(video: StrPath, photo: Path | None, options: DubOptions, context: Context) -> Video:
    if photo and options.face is not None:
        raise OptionError("Give a face's number or a photo of the person, not both.")
    return open_video(Path(video), context)


def read_footage(
    video: Video,
    photo: Path | None,
    survey: Path | None,
    options: DubOptions,
    context: Context,
) -> Footage:
    """Makes the first pass, unless `survey` holds it."""
    if survey:
        return read_survey(survey, video, _origin(video, photo, options))
    return survey_footage(
        video, _casting(photo, options, context), MIN_RUN_SECONDS, context.limits, context.on_progress
    )


def _origin(video: Video, photo: Path | None, options: DubOptions) -> str:
    """Stored in a survey: the same files and speaker must give the same one in every release."""
    return f"{file_digest(video.path)} {photo and file_digest(photo)} {options.face}"


def _speech_source(audio: StrPath | None, script: StrPath | None, options: DubOptions) -> SpeechSource:
    if source := choose_speech(audio, script, options):
        return source
    raise OptionError("Give the audio, text or script that is to be spoken.")


def _length(video_seconds: float, speech_seconds: float, options: DubOptions) -> float:
    lengths = {"longer": max(video_seconds, speech_seconds), "audio": speech_seconds, "video": video_seconds}
    return lengths[options.length]


def _casting(photo: Path | None, options: DubOptions, context: Context) -> SpeakerSelection:
    if not photo:
        return SpeakerSelection(
            options.face,
            None,
            lambda: optional_recognizer(options.recognizer, builtin_pack(), context.models),
        )
    portrait = read_portrait(photo, context, PHOTO_PIXELS)
    recognizer = load_recognizer(options.recognizer, builtin_pack(), context.models)
    return SpeakerSelection(None, recognizer.embed(portrait.image, portrait.face), lambda: recognizer)


def _timeline(footage: Footage, speech_seconds: float, options: DubOptions) -> tuple[Timeline, float]:
    frame_seconds = footage.video.frame_seconds
    seconds = _length(float(footage.times[-1]) + frame_seconds, speech_seconds, options)
    frame_bytes = 3 * footage.size[0] * footage.size[1]
    return plan_timeline(footage.times, footage.loop, frame_bytes, frame_seconds, seconds), seconds


def _sound(
    speech: AudioTrack, video: Path, seconds: float, options: DubOptions, limits: Limits
) -> AudioTrack:
    speech = mixing.pad_or_trim(speech, seconds)
    if options.keep_sound and not video.samefile(speech.path):
        with suppress(NoAudioError):
            return mixing.duck_under(speech, mixing.pad_or_trim(open_audio(video, Context(limits)), seconds))
    return speech


def _transparency(source: Video, scene: Layout) -> Transparency | None:
    """Tells what becomes of the transparency of the rearmost layer: a background video, or the footage."""
    if scene.video:
        return scene.video.transparency
    return None if scene.has_new_background and not scene.is_transparent else source.transparency


def _with_transparent_margins(scene: Layout, footage_size: tuple[int, int]) -> Layout:
    """Where a size or scale leaves room around transparent footage, makes it transparent and not a blur."""
    is_resized = scene.size(footage_size) != footage_size or scene.options.scale != 1
    if scene.has_new_background or not is_resized:
        return scene
    return replace(scene, options=scene.options.model_copy(update={"background": TRANSPARENT}))


def _speech_cut_seconds(speech_seconds: float, seconds: float) -> float:
    excess = speech_seconds - seconds
    return round(excess, 3) if excess >= MIN_CUT_SECONDS else 0.0


def _dropped(source: Video, output: StrPath) -> list[str]:
    """Names what the footage holds and its dub does not, apart from the audio track that was replaced."""
    loses_chapters = source.header.chapters and is_folder(output)
    return source.header.other_tracks() + (["chapters"] if loses_chapters else [])


def _unchanged(footage: Footage, timeline: Timeline, seconds: float) -> list[tuple[float, float]]:
    spans = true_spans(footage.places()[timeline.frames] < 0)
    return [(start, stop) for start, stop in np.append(timeline.times, seconds)[spans].round(3).tolist()]
