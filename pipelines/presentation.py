"""Makes one finished video from a deck, a Markdown script or a recorded conversation."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from talkface.pipelines.errors import OptionError
from talkface.pipelines.options.layout import DEFAULT_LONGEST_SIDE, split_background
from talkface.pipelines.options.presentation import (
    DEFAULT_CACHE_GIGABYTES,
    DEFAULT_FPS,
    PresentOptions,
    transcript_beside,
)
from talkface.pipelines.options.speech import VOICE_OPTIONS
from talkface.pipelines.render.destination import write
from talkface.pipelines.render.dubbing.first_pass import probe_footage
from talkface.pipelines.render.plan import Plan, render
from talkface.pipelines.render.portrait import read_speaking_portrait
from talkface.pipelines.render.presenting.recorded import RecordedScenes
from talkface.pipelines.render.presenting.scripted import ScriptedScenes, check_length
from talkface.pipelines.render.presenting.subject import PresentationSubject, PresentResult
from talkface.pipelines.render.presenting.voices import TurnPlanner
from talkface.pipelines.render.request import Request, parse_request
from talkface.pipelines.runtime.cache import FileCache
from talkface.pipelines.runtime.digests import file_digest
from talkface.pipelines.runtime.files import StrPath, check_output, optional_path
from talkface.pipelines.scenes.files import find_file
from talkface.pipelines.scenes.reading import read_presentation
from talkface.pipelines.scenes.scene import Presentation, Scene
from talkface.pipelines.speech.asr.transcription import check_language
from talkface.pipelines.speech.sources import SpeechSource

__all__ = ["PresentResult", "check", "plan", "present"]

CACHE_NAME = "presentations"


def present(source: StrPath, output: StrPath = "out.mp4", **arguments: Any) -> PresentResult:
    """Presents a PowerPoint file, a Markdown file or a recording, as an MP4, WebM or MOV, or as PNG frames.

    The other arguments are those of `plan`. Bad input raises an `InputError` before any frame is rendered,
    and `output` is touched only once the video is complete. Another call redoes only what has changed.
    """
    planned = plan(source, output, **arguments)
    with render(planned) as clip:
        write(clip, planned.request.destination)
    return clip.result


def plan(
    source: StrPath,
    output: StrPath | None = None,
    *,
    portrait: StrPath | None = None,
    video: StrPath | None = None,
    person: StrPath | None = None,
    survey: StrPath | None = None,
    slides: StrPath | None = None,
    script: StrPath | None = None,
    files: Mapping[str, StrPath] | None = None,
    transcript_file: StrPath | None = None,
    cache: StrPath | None = None,
    cache_gigabytes: float = DEFAULT_CACHE_GIGABYTES,
    **arguments: Any,
) -> Plan[PresentResult]:
    """Validates a presentation. One `InputError` lists all the problems in its source, by slide or line.

    Args:
        portrait: A photo of the presenter. `video` or the `speaker` option can take its place. All three
            may be left out if there is no output, because the presenter has been validated before.
        video: Footage of the presenter. `person` and `survey` go with it, as they do in `dub`.
        slides: A PDF, or a folder of pictures and videos, with a slide for each scene.
        script: An SRT or VTT transcript that says who speaks when in a recording.
        files: If given, the source and `speaker` may name only these files, and LibreOffice is never run.
        transcript_file: Where the lines that are found in a recording are saved, if not beside the output.
        cache: The folder in which finished parts are kept, if not the user's cache folder.
        cache_gigabytes: The size to which the cache is trimmed after the render.
        arguments: Those of `parse_request`, and the fields of `PresentOptions`.
    """
    if not cache_gigabytes >= 0:
        raise OptionError("Bad option: the cache's size must be 0 or more.")
    shown = {"video": video, "background": split_background(arguments.get("background"))[0]}
    shown |= {name: arguments.get(name) for name in ("logo", "font")}
    file_digests = {name: (Path(path), file_digest(Path(path))) for name, path in shown.items() if path}
    inputs = source, portrait, video, person, survey, slides, script
    request = parse_request(PresentOptions, inputs, None, output, **arguments)
    options, context = request.options, request.context
    _check_presenter(request, portrait, video, bool(person or survey))

    photos = (
        [Path(portrait)]
        if portrait
        else [_find_photo(name, files) for name in options.speaker_photos.values()]
    )
    portraits = [read_speaking_portrait(path, options, DEFAULT_LONGEST_SIDE, context) for path in photos]
    footage = probe_footage(Path(video), optional_path(person), options, context) if video else None
    with TurnPlanner(options, context, is_footage=bool(video)) as turns:
        presentation = read_presentation(
            Path(source),
            context,
            slides=optional_path(slides),
            transcript=optional_path(script),
            speakers=list(options.speaker_photos),
            check_turn=turns.plan,
            uploads=files,
        )
    request = _with_inputs(request, [*presentation.files, *photos])

    fps = options.fps or (max(1, round(1 / footage.video.frame_seconds)) if footage else DEFAULT_FPS)
    file_cache = FileCache(optional_path(cache), CACHE_NAME, cache_gigabytes * 1e9, context.models)
    speech: SpeechSource
    if presentation.recording:
        speech = _plan_recording(request, presentation, fps, file_cache, optional_path(transcript_file))
    else:
        speech = ScriptedScenes(presentation.scenes, turns.narrations, options.speed, fps, file_cache)
        check_length(speech.seconds, context)
    subject = PresentationSubject(
        request,
        presentation.scenes or [Scene("The recording")],
        portraits,
        footage,
        saved_survey=optional_path(survey),
        fps=fps,
        cache=file_cache,
        file_digests=file_digests,
        transcript_file=speech.transcript_file if isinstance(speech, RecordedScenes) else None,
    )
    return Plan(request, subject, speech)


def check(source: StrPath, output: StrPath | None = None, **arguments: Any) -> int:
    """Raises the `InputError` that `present` would, or else returns about how many frames it would make."""
    return plan(source, output, **arguments).decode_start()


def _check_presenter(
    request: Request[PresentOptions], portrait: StrPath | None, video: StrPath | None, needs_video: bool
) -> None:
    options = request.options
    choices = {"portrait": portrait, "video": video, "speaker": options.speaker}
    if len(given := [name for name, value in choices.items() if value]) > 1:
        raise OptionError(f"Give {given[0]} or {given[1]}, not both.")
    if not given and request.destination.output is not None:
        raise OptionError("Give a presenter: a portrait, a video, or a speaker for each name in the source.")
    if needs_video and not video:
        raise OptionError("A photo of the person, or a survey, is used only with a video of the presenter.")
    if video and (options.expression != "neutral" or options.liveliness != 1):
        raise OptionError("Bad option: footage keeps its own expression and liveliness.")
    if options.face is not None and len(options.speaker) > 1:
        raise OptionError("Bad option: face is for one presenter. Crop each speaker's photo to them.")


def _find_photo(name: str, files: Mapping[str, StrPath] | None) -> Path:
    """A shell does not expand the ~ of NAME=~/photo.jpg, so it is expanded here."""
    return Path(name).expanduser() if files is None else find_file(name, Path(), files)


def _with_inputs(request: Request[PresentOptions], paths: list[Path]) -> Request[PresentOptions]:
    """Adds files that were not known when the request was parsed, and refuses an output that is one."""
    for written in filter(None, (request.destination.output, request.destination.caption_file)):
        check_output(Path(written), *paths)
    return replace(request, inputs=[*request.inputs, *paths])


def _plan_recording(
    request: Request[PresentOptions],
    presentation: Presentation,
    fps: float,
    cache: FileCache,
    transcript_file: Path | None,
) -> RecordedScenes:
    assert presentation.recording
    options, output, lines = request.options, request.destination.output, presentation.lines
    for name in (*VOICE_OPTIONS, "speaker_voice"):
        if getattr(options, name) != PresentOptions.model_fields[name].get_default(call_default_factory=True):
            raise OptionError(f"Bad option: {name} is for a script, and a recording has its own voices.")
    # A lone presenter says everything, so then the words are needed only for captions.
    is_transcribed = lines is None and (len(options.speaker) > 1 or request.captions.are_wanted)
    if is_transcribed:
        check_language(options.language_code)
    if not is_transcribed or output is None:
        transcript_file = None
    else:
        transcript_file = transcript_file or transcript_beside(Path(output))
        request.check_editable_file(transcript_file, "transcript")
    return RecordedScenes(
        request, presentation.recording, () if is_transcribed else lines, fps, cache, transcript_file
    )
