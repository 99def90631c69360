"""Plans and renders a dub, in which a person in footage says new speech."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import isqrt
from pathlib import Path
from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import true_spans
from talkface.pipelines.compose.composition import Composition
from talkface.pipelines.engines import load_dub_engine
from talkface.pipelines.engines.protocols import DubEngine
from talkface.pipelines.errors import OptionError
from talkface.pipelines.media.video.chapters import Chapter, fit_chapters
from talkface.pipelines.media.video.decode import Transparency, Video, with_transparency
from talkface.pipelines.media.video.timeline import Timeline, plan_timeline, read_timeline, slow_timeline
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.motion.timing import frame_count
from talkface.pipelines.options.video import DubOptions
from talkface.pipelines.render.background import film
from talkface.pipelines.render.clip import Clip
from talkface.pipelines.render.dubbing.audio import Separated, prepare_dub_audio, separate
from talkface.pipelines.render.dubbing.first_pass import FootageSource, probe_footage
from talkface.pipelines.render.dubbing.speakers import (
    SpeakerFace,
    Speakers,
    check_speakers,
    draw_speakers,
    find_speakers,
)
from talkface.pipelines.render.dubbing.speech import DubbedLines, probe_dub_speech, saved_translation
from talkface.pipelines.render.dubbing.window import dub_window
from talkface.pipelines.render.plan import Plan
from talkface.pipelines.render.request import Request
from talkface.pipelines.runtime.background import run_in_background
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.retake import Retake
from talkface.pipelines.speech.text.tags import refuse_expressions
from talkface.pipelines.speech.timing import TimeMap, UnfittedLine
from talkface.pipelines.tracking.footage import Footage
from talkface.pipelines.tracking.gaps import Gap

MIN_CUT_SECONDS = 0.1  # Less speech than this past the end is only the padding that audio codecs add.


@dataclass(frozen=True)
class FootageResult:
    """What the first pass found, for a video of a certain length."""

    output: Path
    frames: int
    seconds: float
    size: tuple[int, int]  # Width and height, in pixels.
    people: int  # How many people were found in the footage.
    unchanged: list[tuple[float, float]]  # The start and end, in seconds, of each span that is not dubbed.
    unchanged_reasons: list[Gap]  # The same spans, split by the reason for each.


@dataclass(frozen=True)
class DubResult(FootageResult):
    engine: str
    device: str
    speech_cut_seconds: float  # How much speech was left out because the video ends first.
    dropped: list[str]  # The footage's tracks, and its chapters, that the output does not have.
    transparency: Transparency | None  # What became of the footage's or the background video's alpha.
    sound_only: bool  # Whether no mouth was replaced, because nobody who speaks is on screen.
    unfitted: list[UnfittedLine]  # These lines were too long for their slots.
    slowed_seconds: float  # The picture was slowed by this much in all, to make room for them.
    speakers: list[SpeakerFace]  # The face that each speaker of timed lines was given.
    voices: dict[str, str]  # The voice of each speaker of timed lines. One with no name is "".
    translation: str | None  # This is the file in which a translation was saved.


class FootageExtent(NamedTuple):
    """What is known of footage before it is decoded, which is enough to estimate a dub's size."""

    start: float = 0  # The time of its first frame, in seconds.
    seconds: float = 0
    fps: float = 0
    size: tuple[int, int] = (0, 0)

    @classmethod
    def of(cls, video: Video) -> "FootageExtent":
        side = isqrt(video.pixels)  # An estimate of a file's size needs only the frame's area.
        return cls(video.start, video.seconds, 1 / video.frame_seconds, (side, side))


@dataclass(frozen=True)
class FootageSubject:
    request: Request[DubOptions]
    source: FootageSource | None  # Without it, the rest of the request can be checked but not rendered.
    extent: FootageExtent
    saved_survey: Path | None
    translation: Path | None  # The speech saves its translation in this file.
    separates_early: bool  # Whether the old voices can be removed before the new speech is known.
    wait_for_separation: Callable[[], Separated | None] = lambda: None

    @property
    def frame_size(self) -> tuple[int, int]:
        return self.request.layout.frame_size(self.extent.size)

    def count_frames(self, speech_seconds: float | None) -> int:
        seconds = self._length(self.extent.seconds, speech_seconds or 0) - self.extent.start
        return frame_count(seconds, self.extent.fps) if self.extent.fps else 0

    def decode_start(self) -> None:
        """Decodes nothing, because only the whole first pass can tell whether the speaker is there."""

    def render(self, speech: Speech | None) -> Clip[DubResult]:
        assert self.source and speech
        options, context, destination = self.request.options, self.request.context, self.request.destination
        time_map = speech.timing.time_map if speech.timing else TimeMap()
        separated = self.wait_for_separation()
        # The sound is mixed on another thread while the speakers are found.
        with prepare_dub_audio(speech, self.source.video, options, context, separated) as finish_audio:
            speakers = find_speakers(self.source, self.saved_survey, speech, options)
            footage = speakers.footage
            engine = load_dub_engine(options.engine, options.device, context.models)
            seconds = self._length(float(time_map.to_output(footage.seconds)), speech.seconds)
            audio = finish_audio(seconds)
        timeline, layout = timeline_for(footage, seconds, time_map), self.request.layout
        keep_alpha = layout.has_new_background or destination.can_be_transparent
        video = with_transparency(self.source.video, keep_alpha, context)
        transparency = layout.rearmost_transparency(video.transparency)
        if video.transparency == "kept":
            layout = layout.with_transparent_margins(footage.size)
        size, excess_seconds = layout.frame_size(footage.size), speech.seconds - seconds
        chapters = [
            Chapter(time_map.to_output(chapter.start), time_map.to_output(chapter.end), chapter.title)
            for chapter in video.header.chapters
        ]
        loses_chapters = video.header.chapters and destination.format is None
        composition = Composition(layout, [film(footage, layout, context)])
        return Clip(
            frames=self._draw(speakers, video, timeline, speech, engine, composition),
            caption_boxes=composition.caption_boxes(timeline.frames),
            times=timeline.times,
            seconds=seconds,
            fps=1 / video.frame_seconds,
            size=size,
            audio=audio,
            chapters=fit_chapters(chapters, seconds),
            has_alpha=layout.is_transparent or transparency == "kept",
            is_footage=True,
            result=DubResult(
                **vars(summarize(footage, timeline, seconds, size, Path(destination.output or ""))),
                engine=options.engine,
                device=engine.device,
                speech_cut_seconds=round(excess_seconds, 3) if excess_seconds >= MIN_CUT_SECONDS else 0.0,
                dropped=video.header.other_tracks() + (["chapters"] if loses_chapters else []),
                transparency=transparency,
                sound_only=not speakers.dubbed,
                unfitted=list(speech.timing.unfitted) if speech.timing else [],
                slowed_seconds=round(time_map.added_seconds, 3),
                speakers=speakers.faces,
                voices=dict(speech.voices),
                translation=str(self.translation) if self.translation else None,
            ),
        )

    def _length(self, video_seconds: float, speech_seconds: float) -> float:
        lengths = {
            "longer": max(video_seconds, speech_seconds),
            "audio": speech_seconds,
            "video": video_seconds,
        }
        return lengths[self.request.options.length]

    def _draw(
        self,
        speakers: Speakers,
        video: Video,
        timeline: Timeline,
        speech: Speech,
        engine: DubEngine,
        composition: Composition,
    ) -> Generator[Frame]:
        assert self.source
        with (
            closing(read_timeline(video, timeline, self.request.context.limits)) as frames,
            closing(draw_speakers(speakers, frames, timeline, speech, engine, self.source)) as layers,
        ):
            times = timeline.times - timeline.times[0]
            yield from composition.frames([layers], times, footage_frames=timeline.frames)


def plan_dub(
    request: Request[DubOptions],
    video: Path | None,
    photo: Path | None,
    saved_survey: Path | None,
    extent: FootageExtent,
    speaker_photos: Mapping[str, Path],
) -> Plan[DubResult]:
    """`extent` is used only without `video`, for footage that has been validated before."""
    source = probe_footage(video, photo, request.options, request.context, speaker_photos) if video else None
    if not (speech := probe_dub_speech(request, source)):
        raise OptionError("Give the audio, text or script that is to be spoken.")
    refuse_expressions(speech.lines, "a dub keeps the expression that the footage has")
    check_speakers(source, speech, request.options)
    translation, separates_early = saved_translation(speech), False
    if source and isinstance(speech, DubbedLines):
        source = replace(source, cache=speech.cache)
        separates_early = not (request.options.is_retake or request.options.keep_sound)
    if request.options.is_retake:
        speech = Retake(speech, dub_window(request.options, source.video if source else None))
    extent = FootageExtent.of(source.video) if source else extent
    subject = FootageSubject(request, source, extent, saved_survey, translation, separates_early)
    return Plan(request, subject, speech)


@contextmanager
def start_analysis(plan: Plan[DubResult]) -> Iterator[Plan[DubResult]]:
    """Starts the first pass and the separation on other threads, and yields a plan that waits for them.

    Neither needs anything from the speech, so they run while it is transcribed, translated and spoken.
    """
    subject = plan.subject
    assert isinstance(subject, FootageSubject) and subject.source
    source = subject.source
    with ExitStack() as running:
        if not subject.saved_survey:
            subject = replace(subject, source=running.enter_context(source.surveying()))
        if subject.separates_early:
            work = partial(separate, source.video, source.cache)
            result = running.enter_context(run_in_background(work, plan.request.context))
            subject = replace(subject, wait_for_separation=result)
        yield replace(plan, subject=subject)


def timeline_for(footage: Footage, seconds: float, time_map: TimeMap | None = None) -> Timeline:
    """Plans a result that lasts `seconds`, in which the picture is slowed as `time_map` says."""
    time_map, frame_seconds = time_map or TimeMap(), footage.video.frame_seconds
    frame_bytes = 3 * footage.size[0] * footage.size[1]
    timeline = plan_timeline(
        footage.times, footage.loop, frame_bytes, frame_seconds, time_map.to_source(seconds)
    )
    return slow_timeline(timeline, lambda times: time_map.to_output(times) - times, frame_seconds)


def summarize(
    footage: Footage, timeline: Timeline, seconds: float, size: tuple[int, int], output: Path
) -> FootageResult:
    spans = true_spans(footage.observation_rows()[timeline.frames] < 0)
    unchanged = [(start, end) for start, end in np.append(timeline.times, seconds)[spans].round(3).tolist()]
    gaps = footage.gaps(timeline, seconds)
    return FootageResult(output, len(timeline.frames), seconds, size, footage.people, unchanged, gaps)
